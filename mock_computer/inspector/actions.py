"""The routes behind the page's buttons.

They change the state directly, so they aren't journaled. The exception is a scenario with faults,
which `http_client` runs over HTTP.
"""

import asyncio
from typing import Literal

from mock_computer.admin.controls import AdminBody
from mock_computer.domain import calls_v1, calls_v2
from mock_computer.domain.events import Controller
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.domain.work import Work
from mock_computer.faults.armed import ArmedFault
from mock_computer.history.requests import RequestEntry
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    named_observer,
    required_project,
    required_session,
)
from mock_computer.inspector.overview import usable_sandboxes
from mock_computer.inspector.places import Place, place_of
from mock_computer.scenario.language.goals import TAG
from mock_computer.scenario.language.loader import Scenario
from mock_computer.web.bodies import Text
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)


class RunAction(AdminBody):
    text: str
    generation: Literal[1, 2]
    scenario: str = ""

    def tagged(self) -> str:
        tag = TAG.search(self.text)
        if tag and self.scenario not in ("", tag[1].strip()):
            detail = f"The goal has `{tag[0]}`, and `{self.scenario}` is picked. Remove one."
            raise Problem("invalid-field", detail)
        picked = f" [scenario:{self.scenario}]" if self.scenario and not tag else ""
        if not (goal := f"{self.text}{picked}".strip()):
            raise invalid("text", "must not be empty.")
        return goal


class FollowAction(AdminBody):
    after: int


class CreateSessionAction(AdminBody):
    sandbox_id: str | None = None  # used if it is still running


class TurnAction(AdminBody):
    """Names the turn, because the page may lag and must not act on a later one."""

    turn_id: Text


class SteerAction(TurnAction):
    text: Text


class AnswerAction(SteerAction):
    question_id: Text


class ControlAction(AdminBody):
    controller: Controller


def _running_session(call: Call) -> Session:
    session = required_session(call)
    if (state := session.parent.state) != "running":
        raise Problem("computer-stopped", f"This Computer's sandbox is {state}.")
    return session


def _named_work(session: Session, turn_id: str) -> Work:
    if session.work is None or session.work.turn_id != turn_id:
        raise Problem("stale-turn", "That turn has already ended.")
    return session.work


def _on_v2(session: Session) -> bool:
    return session.task is not None and session.task.generation == 2


@routes.add(f"POST {HISTORY}/sessions", "admin.internal.create", status=201, documented=False)
async def create_session(call: Call, body: CreateSessionAction) -> Place:
    observer, usable = named_observer(call), usable_sandboxes(required_project(call))
    if not usable:
        raise Problem("computer-stopped", "No Computer is running. Reset the project to get one.")
    sandbox = next((box for box in usable if box.id == body.sandbox_id), usable[0])
    session = Session.open(sandbox, None)
    return place_of(observer, observer.recorder.sessions[session])


@routes.add(
    f"DELETE {HISTORY}/faults/{{fault}}", "admin.internal.disarm", status=204, documented=False
)
async def remove_fault(call: Call, fault: int) -> None:
    named_observer(call).history.faults.remove(lambda armed: armed.number == fault)


@routes.add(f"POST {SESSION}/run", "admin.internal.run", documented=False)
async def run(call: Call, body: RunAction) -> dict[str, int | None]:
    """Says after which event to `follow`, if the scenario has faults for the stream."""
    session, wanted = _running_session(call), Run(body.generation, body.tagged())
    selection = await call.services.library.admissible(session, wanted)
    if not (faults := selection.scenario.faults):
        call.services.player.start(session, wanted, selection)
        return {"follow_after": None}
    latest = session.task.log.latest_id if session.task else 0
    await _run_as_a_client(call, session, wanted, selection.scenario)
    return {"follow_after": latest if any(rule.covers("agent.events") for rule in faults) else None}


async def _run_as_a_client(call: Call, session: Session, run: Run, scenario: Scenario) -> None:
    from mock_computer.inspector import http_client  # it brings httpx

    if not call.reply.on_own_socket:
        detail = "Under another ASGI server, only your own client can run a scenario with faults."
        raise Problem("action-not-implemented", detail)
    observer = named_observer(call)
    earlier = observer.recorder.sessions[session].requests_by_operation.get("agent.run")
    last = earlier[-1] if earlier else None
    faults = observer.history.faults
    own = [each for each in faults.all if (each.owner, each.scenario) == (session, scenario.name)]
    if not any(_spans_runs(armed, last) for armed in own):  # then this run gets its faults afresh
        faults.remove(own.__contains__)
        session.armed_scenarios.discard(scenario.name)
    look = last is not None and last.is_indefinite
    await http_client.run(call, session, run, scenario.name, look=look)


def _spans_runs(armed: ArmedFault, last_run: RequestEntry | None) -> bool:
    """Whether the fault lost the last `run`, which is now resent, or waits for a later one."""
    if last_run and last_run.fault is armed.rule and not last_run.took_effect:
        return True
    return armed.rule.covers("agent.run") and not (armed.is_spent or armed.struck)


@routes.add(f"POST {SESSION}/follow", "admin.internal.follow", status=204, documented=False)
async def follow(call: Call, body: FollowAction) -> None:
    """Reads the event stream as a client, for as long as the page waits."""
    from mock_computer.inspector import http_client

    session = _running_session(call)
    if not ((task := session.task) and task.works and call.reply.on_own_socket):
        raise Problem("task-not-found", "This session has no run to follow.")
    reading = http_client.follow(
        call, session, task.generation, task.works[-1].scenario, body.after
    )
    tasks = [asyncio.create_task(reading), asyncio.create_task(call.reply.linger())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in tasks:
            each.cancel()
        await asyncio.wait(tasks)


@routes.add(f"POST {SESSION}/steer", "admin.internal.steer", status=204, documented=False)
async def steer(call: Call, body: SteerAction) -> None:
    session = _running_session(call)
    if _on_v2(session):
        calls_v2.steer(session, body.turn_id, body.text, {})
    else:
        calls_v1.steer(session, body.text, {}, body.turn_id)


@routes.add(f"POST {SESSION}/answer", "admin.internal.answer", status=204, documented=False)
async def answer(call: Call, body: AnswerAction) -> None:
    session = _running_session(call)
    if _on_v2(session):
        calls_v2.answer(session, body.turn_id, body.text, {})
    else:
        calls_v1.answer(session, body.question_id, body.text, {}, body.turn_id)


@routes.add(f"POST {SESSION}/cancel", "admin.internal.cancel", status=204, documented=False)
async def cancel(call: Call, body: TurnAction) -> None:
    session = _running_session(call)
    _named_work(session, body.turn_id)
    if _on_v2(session):
        calls_v2.cancel(session, body.turn_id)
    else:
        calls_v1.cancel(session)


@routes.add(f"POST {SESSION}/skip", "admin.internal.skip", status=204, documented=False)
async def skip_wait(call: Call, body: TurnAction) -> None:
    """Advances the project's clock until the turn's wait ends, or until the turn does."""
    session = required_session(call)
    work, clock = _named_work(session, body.turn_id), session.clock
    driver, wait_ends = call.machine.clock_driver(session.project), work.awaited_moment
    # One deadline at a time, because any of them may end the turn.
    while wait_ends is not None and work.awaited_moment == wait_ends and not work.ending:
        if (deadline := clock.next_deadline()) is None or deadline > wait_ends:
            break
        await driver.advance(max(deadline - clock.now(), 0))


@routes.add(f"POST {SESSION}/control", "admin.internal.control", status=204, documented=False)
async def control(call: Call, body: ControlAction) -> None:
    _running_session(call).control.update("user_click", body.controller)
