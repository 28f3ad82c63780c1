"""The `/v2` agent routes. A question ends the turn, and its answer starts the next one."""

from functools import partial
from typing import Annotated, Literal, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api import events_v2, streams, turns
from mock_computer.api.access import COMPUTER, EITHER, check_again
from mock_computer.api.events_v2 import TurnEvent, TurnResult
from mock_computer.api.frames import encoder
from mock_computer.domain import calls_v2
from mock_computer.domain.events import Source
from mock_computer.domain.problems import history_expired
from mock_computer.domain.task import Task
from mock_computer.domain.times import rfc3339
from mock_computer.domain.work import Leg
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.long_lists import long_list
from mock_computer.web.parameters import Header, Query
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import EVENT_STREAM

routes = Routes("/v2/sessions/{name}/agent", EITHER)
Frames = Literal["all", "none"]


class NewTurn(turns.RunBody):
    context: str | None = None


class TurnCall(Body):
    turn_id: Text


class TurnSteer(TurnCall, turns.WithSecrets):
    text: Text


class TurnAnswer(TurnCall, turns.WithSecrets):
    answer: Text


class TurnResponse(TypedDict):
    turn_id: str
    state: calls_v2.TurnState
    next_turn_id: NotRequired[str]
    result: NotRequired[TurnResult]
    started_at: str
    ended_at: NotRequired[str]
    first_event_id: int
    last_event_id: int


class TaskWithTurn(TypedDict):
    task_id: str
    session: str
    computer_id: str
    turn: TurnResponse
    created_at: str
    updated_at: str


class Turns(TypedDict):
    turns: list[TurnResponse]


class TurnEventPage(TypedDict):
    events: list[TurnEvent]
    next_after: int
    latest_event_id: int


def _turn(leg: Leg) -> TurnResponse:
    turn = TurnResponse(
        turn_id=leg.id,
        state=calls_v2.state_of(leg),
        started_at=rfc3339(leg.started_at),
        first_event_id=leg.first_event_id,
        last_event_id=leg.last_event_id,
    )
    if leg.result and leg.ended_at is not None:
        turn["result"] = events_v2.result(leg.result)
        turn["ended_at"] = rfc3339(leg.ended_at)
    if leg.question and leg.question.next_leg_id:
        turn["next_turn_id"] = leg.question.next_leg_id
    return turn


def _task(call: Call, expected_id: str) -> Task:
    session = call.agent_session
    return calls_v2.guarded_task(session, expected_id) or Task.required(session, 2)


def _describe(task: Task) -> TaskWithTurn:
    return TaskWithTurn(
        task_id=task.id,
        session=task.parent.name,
        computer_id=task.parent.parent.computer.id,
        turn=_turn(task.works[-1].leg),
        created_at=rfc3339(task.created_at),
        updated_at=rfc3339(task.updated_at),
    )


@routes.add("POST /run", "agent.run", COMPUTER, status=202, arms=turns.scenario_faults(NewTurn))
async def run(
    call: Call, body: NewTurn, idempotency_key: Annotated[str, Header()] = ""
) -> TurnResponse:
    """Starts a turn. A repeated `Idempotency-Key` returns the first turn, whatever the body."""
    start = await turns.prepare(call, body)
    if admitted := calls_v2.admitted_under(call.agent_session, idempotency_key):
        call.handling.made = admitted.parent.id
    return _turn(admitted or start().leg)


@routes.add("POST /answer", "agent.answer", COMPUTER, status=202)
async def answer(call: Call, body: TurnAnswer) -> TurnResponse:
    """Answers a question and starts the next turn. Repeating the answer returns the same turn."""
    session = call.agent_session
    return _turn(calls_v2.answer(session, body.turn_id, body.answer, body.secrets or {}))


@routes.add("POST /steer", "agent.steer", COMPUTER)
async def steer(call: Call, body: TurnSteer) -> TurnResponse:
    return _turn(calls_v2.steer(call.agent_session, body.turn_id, body.text, body.secrets or {}))


@routes.add("POST /cancel", "agent.cancel", COMPUTER)
async def cancel(call: Call, body: TurnCall) -> TurnResponse:
    return _turn(calls_v2.cancel(call.agent_session, body.turn_id))


@routes.add("POST /reset", "agent.reset", COMPUTER)
async def reset(call: Call, expected_task_id: str = "") -> TaskWithTurn:
    task = _task(call, expected_task_id)
    task.reset()
    return _describe(task)


@routes.add("GET", "agent.status")
async def status(call: Call, expected_task_id: str = "") -> TaskWithTurn:
    return _describe(_task(call, expected_task_id))


@routes.add("GET /turns", "agent.turns")
async def index(call: Call, expected_task_id: str = "") -> Turns:
    task = calls_v2.guarded_task(call.agent_session, expected_task_id)
    return {
        "turns": [_turn(leg) for leg in task.legs.values() if task.retains(leg)] if task else []
    }


@routes.add("GET /turns/{turn_id}", "agent.wait")
async def wait(
    call: Call, turn_id: str, wait_seconds: Annotated[int, Query(ge=0, le=25)] = 0
) -> TurnResponse:
    """Returns a turn. Waits up to `wait_seconds` of real time for it to end."""
    leg = calls_v2.turn(call.agent_session, turn_id)
    sandbox, task = call.sandbox, leg.parent.parent
    await call.reply.wait_until(
        lambda: leg.result or sandbox.state != "running",
        leg.parent.changed,
        sandbox.changed,
        seconds=wait_seconds,
    )
    check_again(call)
    if not task.retains(leg):
        raise history_expired(task.log.pruned_through)
    return _turn(leg)


@routes.add("GET /events", "agent.events", produces=EVENT_STREAM, shape=TurnEvent)
async def events(
    call: Call,
    header: streams.CursorHeader = "",
    last_event_id: str = "",
    frames: Frames = "all",
    expected_task_id: str = "",
) -> Response:
    """Streams the session's events. The stream stays open across turns."""
    cursor = streams.parse_cursor(header or last_event_id)
    task = _task(call, expected_task_id)
    encode = encoder(Source.of(task), events_v2.event, events_v2.payload)
    skip = "screenshot" if frames == "none" else None
    return streams.follow(call, task.log, cursor, 2, encode, skip=skip)


@routes.add("GET /events/page", "agent.events_page", shape=TurnEventPage)
async def page(
    call: Call,
    after: streams.After = None,
    limit: streams.Limit = streams.PAGE,
    frames: Frames = "all",
    expected_task_id: str = "",
) -> Response:
    task = calls_v2.guarded_task(call.agent_session, expected_task_id)
    facts, next_after, latest = streams.page_of(task.log if task else None, after, limit)
    wanted = (fact for fact in facts if frames == "all" or fact.kind != "screenshot")
    shown = map(partial(events_v2.event, Source.of(task)), wanted) if task else ()
    return await long_list("events", shown, next_after=next_after, latest_event_id=latest)
