"""A project's requests and events as lines of text, in the order in which they happened."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from mock_computer.domain.project import Project
from mock_computer.domain.session import Session
from mock_computer.harness.bench import Bench, Renderers
from mock_computer.harness.journal import Entry

_LINES = 200
_WIDTH = 110
_GISTS = ("summary", "question", "text", "title", "command", "state", "trigger", "media_type")


def request_line(entry: Entry) -> str:
    path = entry.refresh().path.encode("unicode_escape").decode()
    parts = [entry.method, path, str(entry.status or "-"), entry.problem]
    parts += [f"[fault: {entry.fault.effect}]"] if entry.fault else []
    parts += [f"({entry.outcome})"] if entry.outcome != "answered" else []
    return " ".join(part for part in parts if part)


def timeline_text(project: Project, bench: Bench, renderers: Renderers, after: int) -> str:
    entries = [entry for entry in bench.journal.entries if entry.seq > after]
    addressed = {entry.session_id for entry in entries}
    ended = [s for s in bench.ended_sessions if s.project is project and s.id in addressed]
    live = [s for sandbox in project.sandboxes.values() for s in sandbox.sessions.values()]
    sessions = ended + live
    shown = dict.fromkeys(sessions, 0)  # the latest event id that has its line

    def events(session: Session, until: int | None = None) -> Iterator[str]:
        if task := session.task:
            start, log = task.log.position_after(shown[session]), task.log
            stop = len(log.facts) if until is None else log.position_after(until)
            for fact in log.facts[max(start, stop - _LINES) : stop]:
                shown[session] = fact.id
                yield _event_line(renderers[task.generation](log, fact))

    by_id = {session.id: session for session in sessions}
    lines: list[str] = []
    for entry in entries:
        if session := by_id.get(entry.session_id):
            lines += events(session, entry.after_event)
        lines.append(f"#{entry.seq:<4}{request_line(entry)}")
    for session in sessions:
        lines += events(session)
    if len(lines) > _LINES:
        lines[:-_LINES] = ["(earlier lines are left out)"]
    for session in live:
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


def _event_line(event: Mapping[str, Any]) -> str:
    line = (
        f"       {event['session']} event {event['event_id']} {event['type']} {event_gist(event)}"
    )
    return line.rstrip() if len(line) <= _WIDTH else f"{line[: _WIDTH - 1]}…"
