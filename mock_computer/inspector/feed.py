"""The timeline feeds. Each returns the rows that are new or changed since the page's cursor."""

from dataclasses import dataclass
from itertools import islice
from time import monotonic
from typing import Annotated, Any

from mock_computer.history.entries import CommandEntry, SessionEntry
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry
from mock_computer.inspector import rows
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    masking_for,
    named_entry,
    named_observer,
    redaction_in,
)
from mock_computer.inspector.marks import project_marks, session_marks
from mock_computer.inspector.overview import session_status
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.parameters import Query
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
PAGE = 2500  # events, and requests; a larger response would stall the server's other work
_Requests = dict[RequestEntry, CommandEntry | None]
_Seen = Annotated[int, Query(ge=0)]
_Open = Annotated[tuple[int, ...], Query(alias="open")]


@dataclass(frozen=True, slots=True)
class FeedCursor:
    event: int
    request: int
    moment: float  # for marks
    open: tuple[int, ...]  # the requests whose outcome isn't known yet


def _with_commands(requests: list[RequestEntry]) -> _Requests:
    sessions = {entry.session for entry in requests if entry.operation == "exec"}
    commands = {each.request: each for session in sessions if session for each in session.commands}
    return {entry: commands.get(entry) for entry in requests}


def _request_row(call: Call, entry: RequestEntry, command: CommandEntry | None) -> rows.Row:
    subject = rows.subject_of(entry)
    return rows.request_row(entry, subject and masking_for(call, entry).text(subject), command)


def _news(history: History, cursor: FeedCursor) -> tuple[_Requests, dict[str, Any]]:
    """The new and the open requests, and the fields that every feed has."""
    start = min(max(cursor.request - history.dropped_requests, 0), len(history.requests))
    new = list(islice(history.requests, start, start + PAGE))
    news = _with_commands([*filter(None, map(history.request, cursor.open)), *new])
    latest = new[-1].seq if new else history.request_count
    still_open = [
        entry.seq
        for entry, command in news.items()
        if entry.outcome == "open" or entry.ended is None or (command and command.exit_code is None)
    ]
    return news, {
        "cursor": {"event": 0, "request": latest, "moment": monotonic(), "open": still_open},
        "dropped": history.dropped_requests,
        "more": latest < history.request_count,
    }


def _event_rows(session: SessionEntry, after: int) -> list[rows.Row]:
    facts, redaction = rows.facts_after(session, after, PAGE), redaction_in(session)
    openings = {session.facts[work.first_event].id: work for work in session.works if facts}
    shown = []
    for fact in facts:
        row = rows.event_row(fact, session.spell(fact), redaction)
        if work := openings.get(fact.id):
            row["turn"] = {"number": work.number, "scenario": work.scenario}
        shown.append(row)
    return shown


def _was_meant_for(history: History, request: RequestEntry, session: SessionEntry) -> bool:
    """Whether a request that reached no session names this one.

    It may have come after the session ended, or had a mistyped route or the wrong kind of key.
    """
    may_yet_make_one = request.operation == "sessions.create" and request.ended is None
    if request.session or may_yet_make_one or not _names(request, session.name):
        return False
    latest_by_sandbox = {
        other.sandbox.id: other
        for other in history.sessions.values()
        if other.name == session.name
        and other.began < request.began
        and request.sandbox_id in (None, other.sandbox.id)
    }
    candidates = list(latest_by_sandbox.values())
    if len(candidates) > 1:  # several Computers have had a session of this name
        by_token = [
            other
            for other in candidates
            if any(own.credential == request.credential for own in other.requests)
        ]
        live = [each for each in candidates if each.ended is None or each.ended > request.began]
        candidates = by_token or live or [max(candidates, key=lambda each: each.began)]
    return session in candidates


def _names(request: RequestEntry, name: str) -> bool:
    if request.operation:
        return request.session_name == name
    segments = request.path.split("/")
    if "sessions" in segments:
        segments = segments[segments.index("sessions") + 1 :][:1]
    return name in segments


@routes.add(f"GET {HISTORY}/feed", "admin.internal.project_feed", documented=False)
async def project_feed(
    call: Call, event: _Seen = 0, request: _Seen = 0, moment: float = 0, still_open: _Open = ()
) -> dict[str, Any]:
    """All of a project's requests, with or without a session."""
    cursor = FeedCursor(event, request, moment, still_open)
    history = named_observer(call).history
    news, page = _news(history, cursor)
    return page | {
        "events": [],
        "requests": [_request_row(call, entry, command) for entry, command in news.items()],
        "marks": list(project_marks(history, cursor.moment)),
    }


@routes.add(f"GET {SESSION}/feed", "admin.internal.session_feed", documented=False)
async def session_feed(
    call: Call, event: _Seen = 0, request: _Seen = 0, moment: float = 0, still_open: _Open = ()
) -> dict[str, Any]:
    cursor = FeedCursor(event, request, moment, still_open)
    observer = named_observer(call)
    history, session = observer.history, named_entry(call, observer)
    events = _event_rows(session, cursor.event)
    # An open request may yet turn out to be this session's, so all of them stay in the cursor.
    news, page = _news(history, cursor)
    latest = page["cursor"]["event"] = events[-1]["id"] if events else cursor.event
    return page | {
        "events": events,
        "requests": [
            rows.in_session(_request_row(call, entry, command), entry, session)
            for entry, command in news.items()
            if entry.session is session or _was_meant_for(history, entry, session)
        ],
        "marks": list(session_marks(history, session, cursor.moment)),
        "more": page["more"] or bool(rows.facts_after(session, latest, 1)),
        "session": session_status(observer, session),
    }
