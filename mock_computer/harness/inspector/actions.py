"""What a person does from the inspector. None of it is a client's request, so none is journaled."""

from typing import Literal

from mock_computer.domain import calls_v1, calls_v2
from mock_computer.domain.events import Controller
from mock_computer.domain.problems import Problem
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.harness.causing import AdminBody
from mock_computer.harness.guards import ADMIN
from mock_computer.harness.inspector.addressing import PROJECT, SESSION, session_of
from mock_computer.web.bodies import Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)


class Goal(AdminBody):
    text: Text
    generation: Literal[1, 2]


class Pinned(AdminBody):
    """The page may lag, and must not act on a turn that its reader hasn't seen."""

    turn_id: Text


class Steer(Pinned):
    text: Text


class Answer(Steer):
    question_id: Text


class Handover(AdminBody):
    controller: Controller


def _check_running(sandbox: Sandbox) -> None:
    if sandbox.state != "running":
        raise Problem("computer-stopped", f"This Computer's sandbox is {sandbox.state}.")


def _running_session(call: Call) -> Session:
    session = session_of(call)
    _check_running(session.parent)
    return session


def _on_v2(session: Session) -> bool:
    return session.task is not None and session.task.generation == 2


@routes.add(f"POST {PROJECT}/sessions", "admin.internal.create", status=201, documented=False)
async def create_session(call: Call) -> dict[str, str]:
    sandbox = call.project.first_sandbox()
    _check_running(sandbox)
    return {"sandbox_id": sandbox.id, "name": Session.open(sandbox, None).name}


@routes.add(f"POST {SESSION}/run", "admin.internal.run", status=204, documented=False)
async def run(call: Call, body: Goal) -> None:
    session, wanted = _running_session(call), Run(body.generation, body.text)
    selection = call.services.library.admissible(session, wanted)
    call.services.player.start(session, wanted, selection)


@routes.add(f"POST {SESSION}/steer", "admin.internal.steer", status=204, documented=False)
async def steer(call: Call, body: Steer) -> None:
    session = _running_session(call)
    if _on_v2(session):
        calls_v2.steer(session, body.turn_id, body.text, {})
    else:
        calls_v1.steer(session, body.text, {}, body.turn_id)


@routes.add(f"POST {SESSION}/answer", "admin.internal.answer", status=204, documented=False)
async def answer(call: Call, body: Answer) -> None:
    session = _running_session(call)
    if _on_v2(session):
        calls_v2.answer(session, body.turn_id, body.text, {})
    else:
        calls_v1.answer(session, body.question_id, body.text, {}, body.turn_id)


@routes.add(f"POST {SESSION}/cancel", "admin.internal.cancel", status=204, documented=False)
async def cancel(call: Call, body: Pinned) -> None:
    session = _running_session(call)
    if session.work is None or session.work.turn_id != body.turn_id:
        raise Problem("stale-turn", "That turn has ended already.")
    if _on_v2(session):
        calls_v2.cancel(session, body.turn_id)
    else:
        calls_v1.cancel(session)


@routes.add(f"POST {SESSION}/control", "admin.internal.control", status=204, documented=False)
async def control(call: Call, body: Handover) -> None:
    _running_session(call).control.update("user_click", body.controller)
