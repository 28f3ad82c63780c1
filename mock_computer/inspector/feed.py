"""Timelines, read from a cursor: what is new, and what became of requests that were open."""

from dataclasses import dataclass
from itertools import islice
from time import monotonic
from typing import Annotated, Any

from fastapi import Depends, Query

from mock_computer.domain.secrets import Redaction
from mock_computer.history.entries import SessionEntry
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry
from mock_computer.inspector import rows
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    named_entry,
    named_observer,
    redaction_in,
)
from mock_computer.inspector.marks import project_marks, session_marks
from mock_computer.inspector.overview import session_status
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
PAGE = 2500  # events, and requests; a larger answer would hold up the server's other work


@dataclass(frozen=True, slots=True)
class Cursor:
    event: int
    request: int
    moment: float  # for marks
    open: tuple[int, ...]  # the requests whose outcome isn't known yet


async def _cursor(
    event: Annotated[int, Query(ge=0)] = 0,
    request: Annotated[int, Query(ge=0)] = 0,
    moment: float = 0,
    still_open: Annotated[tuple[int, ...], Query(alias="open")] = (),
) -> Cursor:
    return Cursor(event, request, moment, still_open)


def _news(history: History, cursor: Cursor) -> tuple[list[RequestEntry], dict[str, Any]]:
    """The requests, and the fields that every feed has."""
    start = min(max(cursor.request - history.dropped_requests, 0), len(history.requests))
    new = list(islice(history.requests, start, start + PAGE))
    news = [*filter(None, map(history.request, cursor.open)), *new]
    latest = new[-1].seq if new else history.request_count
    still_open = [entry.seq for entry in news if entry.outcome == "open" or entry.ended is None]
    return news, {
        "cursor": {"event": 0, "request": latest, "moment": monotonic(), "open": still_open},
        "dropped": history.dropped_requests,
        "more": latest < history.request_count,
    }


def _event_rows(session: SessionEntry, after: int, redaction: Redaction) -> list[rows.Row]:
    facts = rows.facts_after(session, after, PAGE)
    openings = {session.facts[work.first_event].id: work for work in session.works if facts}
    shown = []
    for fact in facts:
        row = rows.event_row(fact, rows.redacted(fact, session.spell(fact), redaction))
        if work := openings.get(fact.id):
            row["turn"] = {"number": work.number, "scenario": work.scenario}
        shown.append(row)
    return shown


def _came_too_late(history: History, request: RequestEntry, session: SessionEntry) -> bool:
    """Whether it asked for this session after its end."""
    place = session.name, session.sandbox.id
    if request.session or (request.session_name, request.sandbox_id) != place:
        return False
    earlier = (
        other
        for other in reversed(history.sessions.values())
        if (other.name, other.sandbox.id) == place and other.began < request.began
    )
    return session.ended is not None and next(earlier, None) is session


@routes.add(f"GET {HISTORY}/feed", "admin.internal.project_feed", documented=False)
async def project_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    """All of a project's requests, with or without a session."""
    history = named_observer(call).history
    news, page = _news(history, cursor)
    return page | {
        "events": [],
        "requests": [rows.request_row(entry) for entry in news],
        "marks": list(project_marks(history, cursor.moment)),
    }


@routes.add(f"GET {SESSION}/feed", "admin.internal.session_feed", documented=False)
async def session_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    observer = named_observer(call)
    history, session = observer.history, named_entry(call, observer)
    events = _event_rows(session, cursor.event, redaction_in(observer, session))
    # An open request may yet turn out to be this session's, so all of them stay in the cursor.
    news, page = _news(history, cursor)
    latest = page["cursor"]["event"] = events[-1]["id"] if events else cursor.event
    return page | {
        "events": events,
        "requests": [
            rows.request_row_in(session, entry)
            for entry in news
            if entry.session is session or _came_too_late(history, entry, session)
        ],
        "marks": list(session_marks(history, session, cursor.moment)),
        "more": page["more"] or bool(rows.facts_after(session, latest, 1)),
        "session": session_status(observer, session),
    }
