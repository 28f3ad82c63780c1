"""The admin routes for the journal, the audit and the timeline."""

from typing import Annotated

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.domain.operations import checked_pattern
from mock_computer.domain.problems import invalid
from mock_computer.domain.times import parse_duration
from mock_computer.findings import FindingJson
from mock_computer.history.journal import JournaledRequest, journaled, journaled_in_full, matching
from mock_computer.history.timeline import timeline_text
from mock_computer.observers import history_of, observer_of
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.long_lists import long_list
from mock_computer.web.parameters import Query
from mock_computer.web.routing import Routes

routes = Routes("/__mock", ADMIN)


class JournalPage(TypedDict):
    requests: list[JournaledRequest]
    dropped: int


class Verdict(TypedDict):
    findings: list[FindingJson]


class Timeline(TypedDict):
    text: str


def seconds_of(timeout: str) -> float:
    try:
        return parse_duration(timeout) / 1000
    except ValueError as error:
        raise invalid("timeout", f"{error}.") from None


@routes.add("GET /projects/{id}/journal", "admin.journal", shape=JournalPage)
async def journal(
    call: Call,
    operation: str = "",
    session: str = "",
    count: Annotated[int, Query(ge=0)] = 0,
    timeout: str = "5s",
    full: bool = False,
) -> Response:
    """Oldest first. With `count` it waits for that many matches, or answers with fewer."""
    try:
        checked_pattern(operation or "*")
    except ValueError as error:
        raise invalid("operation", str(error)) from None
    history = history_of(call)

    def enough() -> bool:
        return call.project.removed or len(matching(history, operation, session)) >= count

    await call.reply.wait_until(enough, history.changed, seconds=seconds_of(timeout))
    requests = (
        journaled_in_full(entry, call.world.api_key) if full else journaled(entry)
        for entry in matching(history, operation, session)
    )
    return await long_list("requests", requests, dropped=history.dropped_requests)


@routes.add("GET /projects/{id}/audit", "admin.audit")
async def audit(call: Call) -> Verdict:
    return {"findings": [found.as_json() for found in observer_of(call).audit.findings()]}


@routes.add("GET /projects/{id}/timeline", "admin.timeline")
async def timeline(call: Call) -> Timeline:
    """The latest requests and events as lines of text, and what each turn is waiting for."""
    return {"text": timeline_text(call.project, history_of(call))}
