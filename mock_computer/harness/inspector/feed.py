"""Timelines, read from a cursor: what is new, and what became of requests that were open."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

from fastapi import Depends, Query

from mock_computer.domain.problems import Problem
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.session import Session
from mock_computer.domain.task import Task
from mock_computer.harness.bench import Harness, bench_of
from mock_computer.harness.guards import ADMIN
from mock_computer.harness.inspector import rows
from mock_computer.harness.inspector.addressing import PROJECT, SESSION, session_of
from mock_computer.harness.inspector.overview import session_status
from mock_computer.harness.journal import Entry, Journal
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


def _epoch(call: Call, session: Session | None) -> str:
    return f"{bench_of(call).journal.id}.{call.project.life}.{session.id if session else ''}"


def _entry(journal: Journal, seq: int) -> Entry | None:
    return (
        journal.entries[seq - journal.dropped - 1]
        if journal.dropped < seq <= journal.count
        else None
    )


def _news(journal: Journal, cursor: Cursor) -> list[Entry]:
    watched = filter(None, (_entry(journal, seq) for seq in cursor.open))
    new = list(islice(reversed(journal.entries), max(journal.count - cursor.request, 0)))
    return [entry.refresh() for entry in (*watched, *reversed(new))]


def _progress(journal: Journal, news: list[Entry], epoch: str, event: int = 0) -> dict[str, Any]:
    still_open = [entry.seq for entry in news if entry.outcome == "open"]
    cursor = {"epoch": epoch, "event": event, "request": journal.count, "open": still_open}
    return {"cursor": cursor, "dropped": journal.dropped}


def _event_rows(call: Call, task: Task, after: int) -> list[rows.Row]:
    facts = task.log.page(after, PAGE)
    render, redaction = Harness.of(call).renderers[task.generation], task.parent.secrets.redaction()
    openings = {work.legs[0].first_event_id: work for work in task.works} if facts else {}
    shown = []
    for fact in facts:
        row = rows.event_row(fact, rows.redacted(fact, render(task.log, fact), redaction))
        if work := openings.get(fact.id):
            row["turn"] = {"number": work.number, "scenario": work.scenario}
        shown.append(row)
    return shown


def _redaction(call: Call, entry: Entry) -> Redaction:
    for sandbox in call.project.sandboxes.values():
        if (
            session := sandbox.sessions.get(entry.session or "")
        ) and session.id == entry.session_id:
            return session.secrets.redaction()
    return Redaction({})


@routes.add(f"GET {PROJECT}/feed", "admin.internal.project_feed", documented=False)
async def project_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    """All of a project's requests, with or without a session."""
    journal, epoch = bench_of(call).journal, _epoch(call, None)
    news = _news(journal, cursor if cursor.epoch == epoch else Cursor())
    requests = [rows.request_row(entry, None) for entry in news]
    return _progress(journal, news, epoch) | {"events": [], "requests": requests, "more": False}


@routes.add(f"GET {SESSION}/feed", "admin.internal.session_feed", documented=False)
async def session_feed(call: Call, cursor: Annotated[Cursor, Depends(_cursor)]) -> dict[str, Any]:
    session, journal = session_of(call), bench_of(call).journal
    task, epoch = session.task, _epoch(call, session)
    if cursor.epoch != epoch:
        cursor = Cursor()
    events = _event_rows(call, task, cursor.event) if task else []
    latest = events[-1]["id"] if events else cursor.event
    # An open request may yet turn out to be this session's, so all of them stay in the cursor.
    news = _news(journal, cursor)
    own = (e for e in news if e.session_id == session.id and e.life == call.project.life)
    return _progress(journal, news, epoch, latest) | {
        "events": events,
        "requests": [rows.request_row(entry, task.log if task else None) for entry in own],
        "more": bool(task and latest < task.log.latest_id),
        "session": session_status(session),
    }


@routes.add(f"GET {SESSION}/events/{{event_id}}", "admin.internal.event", documented=False)
async def event(call: Call, event_id: int) -> dict[str, Any]:
    session = session_of(call)
    if task := session.task:
        for fact in task.log.page(event_id - 1, 1):
            if fact.id == event_id:
                spelled = Harness.of(call).renderers[task.generation](task.log, fact)
                return rows.redacted(fact, spelled, session.secrets.redaction())
    raise Problem("not-found", "This session has no such event.")


@routes.add(f"GET {PROJECT}/requests/{{seq}}", "admin.internal.request", documented=False)
async def request(call: Call, seq: int) -> dict[str, Any]:
    if (entry := _entry(bench_of(call).journal, seq)) is None:
        raise Problem("not-found", "The journal doesn't hold this request any more.")
    shown = {**entry.describe(), "request": _redaction(call, entry).everything(entry.request)}
    if entry.fault:
        shown["fault_rule"] = entry.fault.model_dump(exclude_unset=True)
    return shown
