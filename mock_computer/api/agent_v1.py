"""The `/v1` agent routes. A turn lasts from the run to its result, and a question pauses it."""

from functools import partial
from typing import Literal, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api import events_v1, streams, turns
from mock_computer.api.access import COMPUTER, EITHER, check_again
from mock_computer.api.events_v1 import Event, Result, Usage
from mock_computer.api.frames import encoder
from mock_computer.domain import calls_v1
from mock_computer.domain.events import Fact, Source
from mock_computer.domain.task import State, Task
from mock_computer.domain.times import rfc3339
from mock_computer.domain.work import Work
from mock_computer.web.bodies import Text
from mock_computer.web.call import Call
from mock_computer.web.long_lists import long_list
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import EVENT_STREAM

routes = Routes("/v1/sessions/{name}/agent", EITHER)


class PinnedBody(turns.WithSecrets):
    expected_turn_id: str | None = None
    turn_attempt: int | None = None


class SteerBody(PinnedBody):
    text: Text


class AnswerBody(PinnedBody):
    request_id: Text
    answer: Text


class Limits(TypedDict):
    max_wall_ms: int
    max_tokens: NotRequired[int]


class TaskStatus(TypedDict):
    task_id: str
    session: str
    computer_id: str
    state: State
    reason: NotRequired[str]
    goal: str
    context: str
    constraints: Limits
    thread_id: str
    current_turn_id: NotRequired[str]
    turn_attempt: int
    usage: Usage
    created_at: str
    updated_at: str


class TurnSummary(TypedDict):
    turn_id: str
    goal: str
    state: Literal["running", "paused", "completed", "failed", "canceled"]
    started_at: str
    ended_at: NotRequired[str]
    first_event_id: int
    last_event_id: int
    result: NotRequired[Result]


class TurnIndex(TypedDict):
    turns: list[TurnSummary]


class EventPage(TypedDict):
    events: list[Event]
    next_after: int
    latest_event_id: int


def _status(task: Task) -> TaskStatus:
    session, work = task.parent, task.works[-1]
    state, reason = task.state
    status: TaskStatus = {
        "task_id": task.id,
        "session": session.name,
        "computer_id": session.parent.computer.id,
        "state": state,
        "goal": work.goal,
        "context": work.context,
        "constraints": {"max_wall_ms": work.max_wall_ms},
        "thread_id": task.thread_id,
        "turn_attempt": 1,
        "usage": events_v1.usage(work.usage),
        "created_at": rfc3339(task.created_at),
        "updated_at": rfc3339(task.updated_at),
    }
    if reason:
        status["reason"] = reason
    if work.max_tokens is not None:
        status["constraints"]["max_tokens"] = work.max_tokens
    if work.under_way:
        status["current_turn_id"] = work.id
    return status


def _summary(work: Work) -> TurnSummary:
    first, last = work.legs[0], work.leg
    summary = TurnSummary(
        turn_id=work.id,
        goal=work.goal,
        state="paused" if work.parent.state[0] == "paused" else "running",
        started_at=rfc3339(first.started_at),
        first_event_id=first.first_event_id,
        last_event_id=last.last_event_id,
    )
    if last.result and last.ended_at is not None:
        summary["state"] = last.result.ending.turn_state
        summary["ended_at"] = rfc3339(last.ended_at)
        summary["result"] = events_v1.result(last.result)
    return summary


@routes.add(
    "POST /run", "agent.run", COMPUTER, status=202, arms=turns.scenario_faults(turns.RunBody)
)
async def run(call: Call, body: turns.RunBody) -> TaskStatus:
    """Starts a turn. Repeated requests are not deduplicated."""
    start = await turns.prepare(call, body)
    return _status(start().parent)


@routes.add("POST /steer", "agent.steer", COMPUTER)
async def steer(call: Call, body: SteerBody) -> TaskStatus:
    session, pin = call.agent_session, (body.expected_turn_id, body.turn_attempt)
    calls_v1.steer(session, body.text, body.secrets or {}, *pin)
    return _status(Task.required(session, 1))


@routes.add("POST /answer", "agent.answer", COMPUTER)
async def answer(call: Call, body: AnswerBody) -> TaskStatus:
    session, pin = call.agent_session, (body.expected_turn_id, body.turn_attempt)
    calls_v1.answer(session, body.request_id, body.answer, body.secrets or {}, *pin)
    return _status(Task.required(session, 1))


@routes.add("POST /cancel", "agent.cancel", COMPUTER)
async def cancel(call: Call) -> TaskStatus:
    """Cancels the turn, and responds once it has ended."""
    work = calls_v1.cancel(call.agent_session)
    await call.reply.wait_until(lambda: work.over, work.changed)
    check_again(call)
    return _status(work.parent)


@routes.add("POST /reset", "agent.reset", COMPUTER)
async def reset(call: Call) -> TaskStatus:
    task = Task.required(call.agent_session, 1)
    task.reset()
    return _status(task)


@routes.add("GET", "agent.status")
async def status(call: Call) -> TaskStatus:
    return _status(Task.required(call.agent_session, 1))


@routes.add("GET /result", "agent.result")
async def result(call: Call) -> Result:
    return events_v1.result(calls_v1.result(call.agent_session))


@routes.add("GET /events", "agent.events", produces=EVENT_STREAM, shape=Event)
async def events(
    call: Call, header: streams.CursorHeader = "", last_event_id: str = ""
) -> Response:
    """Streams the session's events. The stream closes after the latest turn's result."""
    cursor = streams.parse_cursor(header or last_event_id)
    task = Task.required(call.agent_session, 1)

    def is_last(fact: Fact) -> bool:
        work = task.works[-1]
        return work.over and work.leg.last_event_id == fact.id > (cursor or 0)

    encode = encoder(Source.of(task), events_v1.event, events_v1.payload)
    return streams.follow(call, task.log, cursor, 1, encode, is_last=is_last)


@routes.add("GET /turns", "agent.turns")
async def index(call: Call) -> TurnIndex:
    task = Task.of(call.agent_session, 1)
    return {
        "turns": [_summary(work) for work in task.works if task.retains(work.leg)] if task else []
    }


@routes.add("GET /events/page", "agent.events_page", shape=EventPage)
async def page(
    call: Call, after: streams.After = None, limit: streams.Limit = streams.PAGE
) -> Response:
    task = Task.of(call.agent_session, 1)
    facts, next_after, latest = streams.page_of(task.log if task else None, after, limit)
    shown = map(partial(events_v1.event, Source.of(task)), facts) if task else ()
    return await long_list("events", shown, next_after=next_after, latest_event_id=latest)
