"""A project's requests and events as lines of text, in the order in which they happened."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from mock_computer.domain.events import Fact
from mock_computer.domain.project import ProjectState
from mock_computer.history.entries import SessionEntry
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry

_LINES = 200
_WIDTH = 110
_GISTS = ("summary", "question", "text", "title", "command", "state", "trigger", "media_type")


def request_line(entry: RequestEntry) -> str:
    path = entry.path.encode("unicode_escape").decode()
    parts = [entry.method, path, str(entry.status or "-"), entry.problem]
    parts += [f"[fault: {entry.fault.effect}]"] if entry.fault else []
    parts += [f"({entry.outcome})"] if entry.outcome != "answered" else []
    return " ".join(part for part in parts if part)


def timeline_lines(history: History, latest: int | None = None) -> list[str]:
    """With `latest`, only so many are spelled."""
    entries = history.requests
    addressed = {entry.session for entry in entries}
    sessions = [s for s in history.sessions.values() if s.ended is None or s in addressed]
    shown = dict.fromkeys(sessions, 0)  # how many of its events have their line
    incidents = deque(history.incidents)

    def events(session: SessionEntry, stop: int) -> Iterator[Callable[[], str]]:
        start, shown[session] = shown[session], max(shown[session], stop)
        for fact in session.facts[max(start, stop - _LINES) : stop]:
            yield partial(_event_line, session, fact)

    def incidents_before(seq: float) -> Iterator[Callable[[], str]]:
        while incidents and incidents[0].after_request < seq:
            yield partial("       incident {}".format, incidents.popleft().kind)

    lines: deque[Callable[[], str]] = deque(maxlen=latest)
    for entry in entries:
        lines += incidents_before(entry.seq)
        if entry.session and entry.session in shown:
            lines += events(entry.session, entry.events_before)
        lines.append(partial(_numbered_line, entry))
    lines += incidents_before(math.inf)
    for session in sessions:
        lines += events(session, len(session.facts))
    return [line() for line in lines]


def timeline_text(project: ProjectState, history: History) -> str:
    """The latest lines, and what each turn is waiting for now."""
    lines = timeline_lines(history, _LINES + 1)
    if len(lines) > _LINES:
        lines[:-_LINES] = ["(earlier lines are left out)"]
    for sandbox in project.sandboxes.values():
        for session in sandbox.sessions.values():
            if work := session.work:
                lines.append(
                    f"Session {session.name}: turn {work.turn_id} plays `{work.scenario}` "
                    f"and is waiting for {work.waiting_for or 'nothing'}."
                )
    return "\n".join(lines or ["No request reached this project."])


def event_gist(event: Mapping[str, Any]) -> str:
    payload = event["payload"] if isinstance(event["payload"], dict) else {}
    with suppress(KeyError, TypeError):  # a scenario can emit any payload
        if event["type"].startswith("usage"):
            return f"{payload['usage']['llm']['total_tokens']} tokens"
    gist = next((payload[key] for key in _GISTS if key in payload), None)
    text = "" if gist is None else json.dumps(gist, ensure_ascii=False)
    return f"{payload['terminal_reason']} {text}" if "terminal_reason" in payload else text


def _numbered_line(entry: RequestEntry) -> str:
    return f"#{entry.seq:<4}{request_line(entry)}"


def _event_line(session: SessionEntry, fact: Fact) -> str:
    event = session.spell(fact)
    line = (
        f"       {event['session']} event {event['event_id']} {event['type']} {event_gist(event)}"
    )
    return line.rstrip() if len(line) <= _WIDTH else f"{line[: _WIDTH - 1]}…"
