"""The admin routes for turns: list them, hand steps to one, and save one as a scenario."""

import asyncio
from functools import partial
from typing import Annotated, Literal

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.admin.reports import seconds_of
from mock_computer.domain.problems import Problem
from mock_computer.domain.results import Status
from mock_computer.history.entries import WorkEntry
from mock_computer.observers import history_of, observer_of
from mock_computer.runtime.clock_driver import SHELL_PATIENCE
from mock_computer.runtime.sharing import aside_if
from mock_computer.scenario.language import loader
from mock_computer.web.bodies import small_body
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.parameters import Query
from mock_computer.web.routing import Routes

routes = Routes("/__mock/projects/{id}/turns", ADMIN)
_READ_AT_ONCE = 8192  # bytes; a larger list of steps is parsed in a thread
Count = Annotated[int, Query(ge=0)]


class TurnMessage(TypedDict):
    kind: Literal["answer", "steer"]
    text: str


class TurnEnding(TypedDict):
    terminal_reason: str
    status: Status
    summary: str
    artifacts: list[str]


class TurnProgress(TypedDict):
    state: Literal["running", "asking", "ended"]
    waiting_for: str | None
    result: TurnEnding | None


class AgentTurn(TurnProgress):
    id: str
    seq: int
    session: str
    sandbox_id: str
    computer_id: str
    scenario: str
    goal: str
    context: str
    skills: list[str]
    attachments: list[str]
    messages: list[TurnMessage]


class AgentTurns(TypedDict):
    turns: list[AgentTurn]


def _progress(call: Call, entry: WorkEntry) -> TurnProgress:
    playback = None if entry.state == "ended" else observer_of(call).recorder.playbacks.get(entry)
    result = None
    if ending := entry.ending:
        result = TurnEnding(
            terminal_reason=ending.reason,
            status=ending.status,
            summary=ending.summary,
            artifacts=list(entry.delivered),
        )
    waiting_for = (playback and playback.work.waiting_for) or None
    return TurnProgress(state=entry.state, waiting_for=waiting_for, result=result)


def _describe(call: Call, entry: WorkEntry) -> AgentTurn:
    return {
        "id": entry.id,
        "seq": entry.seq,
        "session": entry.session.name,
        "sandbox_id": entry.session.sandbox.id,
        "computer_id": entry.session.sandbox.computer_id,
        "scenario": entry.scenario,
        "goal": entry.goal,
        "context": entry.context,
        "skills": list(entry.skills),
        "attachments": [name for sent in entry.inputs for name in sent["attachments"]],
        "messages": [{"kind": sent["kind"], "text": sent["text"]} for sent in entry.inputs[1:]],
        **_progress(call, entry),
    }


def _named(call: Call) -> WorkEntry:
    if entry := history_of(call).turns.get(call.path_params["turn_id"]):
        return entry
    raise Problem("turn-not-found", "This project has no such turn. `GET /turns` lists them.")


@routes.add("GET", "admin.turns.list")
async def list_turns(
    call: Call, session: str = "", after: Count = 0, count: Count = 0, timeout: str = "5s"
) -> AgentTurns:
    """Lists one turn for each accepted run, oldest first. `count` waits for that many."""
    history = history_of(call)

    def matching() -> list[WorkEntry]:
        later = history.works_after(after)
        return [entry for entry in later if session in ("", entry.session.name)]

    def enough() -> bool:
        return call.project.removed or len(matching()) >= count

    await call.reply.wait_until(enough, history.changed, seconds=seconds_of(timeout))
    return {"turns": [] if call.project.removed else [_describe(call, e) for e in matching()]}


@routes.add("GET /{turn_id}", "admin.turns.get")
async def get_turn(
    call: Call, messages: Count = 0, ended: bool = False, timeout: str = "5s"
) -> AgentTurn:
    """Returns a turn. It can wait for a number of `messages`, or until the turn has `ended`."""
    entry = _named(call)

    def ready() -> bool:
        return entry.state == "ended" or (not ended and len(entry.inputs) > messages)

    await call.reply.wait_until(ready, history_of(call).changed, seconds=seconds_of(timeout))
    return _describe(call, entry)


@routes.add("POST /{turn_id}/steps", "admin.turns.play", accepts="application/yaml")
async def play_steps(call: Call) -> TurnProgress:
    """Takes a list of steps, as JSON or YAML. Responds when they have played or have to wait."""
    from mock_computer.scenario.playing import live_steps  # slow to import

    body = await _steps_body(call)
    entry = _named(call)
    playback = observer_of(call).recorder.playbacks.get(entry)
    if playback is None:
        raise live_steps.turn_ended(entry.ending)
    playback.check_takes_steps()
    large = len(body) > _READ_AT_ONCE
    steps = await aside_if(large, partial(live_steps.read_steps, body))
    slow = large or live_steps.are_slow_to_check(steps)
    await aside_if(slow, partial(live_steps.check_playable, playback.context, steps))
    playback.hand(steps)

    signals = playback.work.changed, playback.waiter.began_waiting, playback.queue_emptied
    await call.reply.wait_until(lambda: playback.at_rest, *signals, seconds=SHELL_PATIENCE)
    if playback.live_step_failed and entry.ending:
        raise Problem("invalid-transition", f"The turn has failed. {entry.ending.summary}")
    return _progress(call, entry)


async def _steps_body(call: Call) -> bytes:
    try:
        return await small_body(call, loader.MAX_BYTES)
    except Problem as refusal:
        if refusal.slug != "payload-too-large":
            raise
        detail = (
            "The steps of one request must fit in 16 MiB. Base64 makes a file a third larger, so "
            "a file can have at most 12.5 MB. Use a `shell` step to make a larger one."
        )
        raise Problem(refusal.slug, detail) from None


@routes.add("GET /{turn_id}/scenario", "admin.turns.scenario", produces="application/yaml")
async def save_turn(call: Call) -> Response:
    """Returns a scenario that replays this turn."""
    return Response(await scenario_of(_named(call)), media_type="application/yaml")


async def scenario_of(entry: WorkEntry) -> str:
    if entry.transcript is None or entry.transcript.steps is None:
        detail = "This turn's steps are gone. The server restarted, or dropped them to save memory."
        raise Problem("history-expired", detail)
    return await asyncio.to_thread(entry.transcript.copy().as_scenario, entry.goal, entry.ending)
