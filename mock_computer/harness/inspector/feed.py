"""Timelines, read from a cursor: what is new, and what became of requests that were open."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import Depends, Query

from mock_computer.domain.events import Fact
from mock_computer.domain.problems import Problem
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.session import Session
from mock_computer.harness.guards import ADMIN
from mock_computer.harness.history.entries import SessionEntry
from mock_computer.harness.history.project import History
from mock_computer.harness.history.requests import RequestEntry
from mock_computer.harness.inspector import rows
from mock_computer.harness.inspector.addressing import PROJECT, SESSION, session_of
from mock_computer.harness.inspector.overview import session_status
from mock_computer.harness.journal import journaled
from mock_computer.harness.observing import history_of, observer_of
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
PAGE = 2500  # events; a larger answer would hold up the server's other work


@dataclass(frozen=True, slots=True)
class Cursor:
    """It counts only within its `epoch`, which a reset, a restart or a new session changes."""

    epoch: str = ""
    event: int = 0
    request: int = 0
    open: tuple[int, ...] = ()  # the requests whose outcome isn't known yet


async def _cursor(
    epoch: str = "",
    event: Annotated[int, Query(ge=0)] = 0,
    request: Annotated[int, Query(ge=0)] = 0,
    still_open: Annotated[tuple[int, ...], Query(alias="open")] = (),
) -> Cursor:
    return Cursor(epoch, event, request, still_open)


def _epoch(call: Call, session: SessionEntry | None) -> str:
    return f"{history_of(call).id}.{call.project.life}.{session.number if session else ''}"


def _entry_of(call: Call, session: Session) -> SessionEntry:
    return observer_of(call).recorder.sessions[session]


def _facts_after(session: SessionEntry, event_id: int, limit: int) -> Sequence[Fact]:
    start = bisect_right(session.facts, event_id, key=lambda fact: fact.id)
    return session.facts[start : start + limit]


def _news(history: History, cursor: Cursor) -> list[RequestEntry]:
    new = islice(reversed(history.requests), max(history.request_count - cursor.request, 0))
    return [*filter(None, map(history.request, cursor.open)), *reversed(list(new))]


def _progress(
    history: History, news: list[RequestEntry], epoch: str, event: int = 0
) -> dict[str, Any]:
    still_open = [entry.seq for entry in news if entry.outcome == "open"]
    cursor = {"epoch": epoch, "event": event, "request": history.request_count, "open": still_open}
    return {"cursor": cursor, "dropped": history.dropped_requests}


def _event_rows(session: SessionEntry, after: int, redaction: Redaction) -> list[rows.Row]:
    facts = _facts_after(session, after, PAGE)
    openings = {session.facts[work.first_event].id: work for work in session.works if facts}
    shown = []
    for fact in facts:
        row = rows.event_row(fact, rows.redacted(fact, session.spell(fact), redaction))
        if work := openings.get(fact.id):
            row["turn"] = {"number": work.number, "scenario": work.scenario}
        shown.append(row)
    return shown


def _redaction(call: Call, request: RequestEntry) -> Redaction:
    for session, entry in observer_of(call).recorder.sessions.items():
        if entry is request.session:
            return session.secrets.redaction()
    return Redaction({})


@routes.add(f"GET {PROJECT}/feed", "admin.internal.project_feed", documented=False)
async def project_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    """All of a project's requests, with or without a session."""
    history, epoch = history_of(call), _epoch(call, None)
    news = _news(history, cursor if cursor.epoch == epoch else Cursor())
    requests = [rows.request_row(entry, with_repeats=False) for entry in news]
    return _progress(history, news, epoch) | {"events": [], "requests": requests, "more": False}


@routes.add(f"GET {SESSION}/feed", "admin.internal.session_feed", documented=False)
async def session_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    live, history = session_of(call), history_of(call)
    session = _entry_of(call, live)
    epoch = _epoch(call, session)
    if cursor.epoch != epoch:
        cursor = Cursor()
    events = _event_rows(session, cursor.event, live.secrets.redaction())
    latest = events[-1]["id"] if events else cursor.event
    # An open request may yet turn out to be this session's, so all of them stay in the cursor.
    news = _news(history, cursor)
    own = (entry for entry in news if entry.session is session)
    return _progress(history, news, epoch, latest) | {
        "events": events,
        "requests": [rows.request_row(entry, with_repeats=True) for entry in own],
        "more": bool(_facts_after(session, latest, 1)),
        "session": session_status(live),
    }


@routes.add(f"GET {SESSION}/events/{{event_id}}", "admin.internal.event", documented=False)
async def event(call: Call, event_id: int) -> dict[str, Any]:
    live = session_of(call)
    session = _entry_of(call, live)
    for fact in _facts_after(session, event_id - 1, 1):
        if fact.id == event_id:
            return rows.redacted(fact, session.spell(fact), live.secrets.redaction())
    raise Problem("not-found", "This session has no such event.")


@routes.add(f"GET {PROJECT}/requests/{{seq}}", "admin.internal.request", documented=False)
async def request(call: Call, seq: int) -> dict[str, Any]:
    if (entry := history_of(call).request(seq)) is None:
        raise Problem("not-found", "The journal doesn't hold this request any more.")
    shown = {**journaled(entry), "request": _redaction(call, entry).everything(entry.body)}
    if entry.fault:
        shown["fault_rule"] = entry.fault.model_dump(exclude_unset=True)
    return shown
