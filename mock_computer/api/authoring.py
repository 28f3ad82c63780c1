"""Routes that draft a skill: learn, teach and refine. They are served under `/v1` and `/v2`."""

from typing import Any, NotRequired

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api import events_v1, events_v2, streams
from mock_computer.api.access import COMPUTER, EITHER
from mock_computer.api.frames import encoder
from mock_computer.domain.author import AuthorRun
from mock_computer.domain.events import Source
from mock_computer.domain.problems import Problem
from mock_computer.domain.results import CANCELED
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import EVENT_STREAM

routes_v1 = Routes("/v1/sessions/{name}", COMPUTER)
routes_v2 = Routes("/v2/sessions/{name}", COMPUTER)


class Learn(Body):
    scaffold: str | None = None


class Teach(Learn):
    goal: Text
    handoff_id: str | None = None
    clarifications: Any = None


class Refine(Body):
    name: Text
    version: int
    guidance: Text


class Authoring(TypedDict):
    author_session: str
    author_id: str
    task_id: str
    handoff_id: NotRequired[str]


def _describe(run: AuthorRun) -> Authoring:
    shown = Authoring(author_session=run.id, author_id=run.id, task_id=run.task_id)
    if run.handoff_id:
        shown["handoff_id"] = run.handoff_id
    return shown


def _run(call: Call, author_id: str) -> AuthorRun:
    if run := call.agent_session.author_runs.get(author_id):
        return run
    detail = (
        "This session has no author run with this id. "
        "Use the `author_session` from the response that started the run."
    )
    raise Problem("author-not-found", detail)


async def learn(call: Call, body: Learn) -> Authoring:
    return _describe(AuthorRun.learn(call.agent_session))


async def teach(call: Call, body: Teach) -> Authoring:
    return _describe(AuthorRun.teach(call.agent_session, body.goal, body.handoff_id))


async def refine(call: Call, body: Refine) -> Authoring:
    return _describe(AuthorRun.refine(call.agent_session, body.name, body.version, body.guidance))


async def events(
    call: Call, author_id: str, header: streams.CursorHeader = "", last_event_id: str = ""
) -> Response:
    """Streams the author run's events. The stream closes after the result."""
    assert call.operation
    cursor, run = streams.parse_cursor(header or last_event_id), _run(call, author_id)
    generation = call.operation.generation
    spelling = events_v2 if generation == 2 else events_v1
    encode = encoder(Source.of(run), spelling.event, spelling.payload)
    return streams.follow(
        call, run.log, cursor, generation, encode, is_last=lambda _: True, is_over=lambda: run.over
    )


async def cancel(call: Call, author_id: str) -> Authoring:
    run = _run(call, author_id)
    run.end(CANCELED)
    return _describe(run)


for _routes, _event in ((routes_v1, events_v1.Event), (routes_v2, events_v2.TurnEvent)):
    _routes.add("POST /learn", "author.learn", status=202)(learn)
    _routes.add("POST /teach", "author.teach", status=202)(teach)
    _routes.add("POST /refine", "author.refine", status=202)(refine)
    _routes.add("POST /skills/author/{author_id}/cancel", "author.cancel", status=202)(cancel)
    _routes.add(
        "GET /skills/author/{author_id}/events",
        "author.events",
        EITHER,
        produces=EVENT_STREAM,
        shape=_event,
    )(events)
