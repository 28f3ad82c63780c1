"""Summarizes an event or a request as one row of the timeline."""

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import parse_qsl

from mock_computer.domain.events import Fact
from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.domain.secrets import Redaction
from mock_computer.history.entries import CommandEntry, SessionEntry
from mock_computer.history.journal import journaled
from mock_computer.history.requests import RequestEntry
from mock_computer.web.call import INSPECTOR_HEADER

Row = dict[str, Any]

_WIDTH = 200
_GISTS = ("summary", "question", "text", "title", "command", "state")
_FILE_OPERATIONS = ("artifacts.", "drive.upload_file", "files.", "orphans.", "store.")
_FILE_FIELDS = ("path", "filename", "name")
_GOOD_ENDINGS = (("completed", "ok"), ("needs_input", "partial"))
_BAD_STATES = ("failed", "declined", "interrupted")


def facts_after(session: SessionEntry, event_id: int, limit: int) -> Sequence[Fact]:
    start = bisect_right(session.facts, event_id, key=lambda fact: fact.id)
    return session.facts[start : start + limit]


def event_id_before(session: SessionEntry, position: int) -> int:
    return session.facts[position - 1].id if position else 0


def is_picture(payload: Any) -> bool:
    return (
        isinstance(payload, dict)
        and str(payload.get("media_type")).startswith("image/")
        and isinstance(payload.get("data"), str)
    )


def redacted(fact: Fact, event: Mapping[str, Any], redaction: Redaction) -> dict[str, Any]:
    """Redacts again, because a value may have become a secret after the event was logged."""
    if fact.kind == "screenshot":
        return dict(event)
    return {**event, "payload": redaction.strings(event["payload"])}


def event_row(fact: Fact, event: Mapping[str, Any], redaction: Redaction) -> Row:
    event = redacted(fact, event, redaction)
    payload = event["payload"]
    label, gist = _in_brief(fact, payload)
    row: Row = {"id": fact.id, "at": fact.at, "type": event["type"], "gist": _one_line(gist)}
    if label:
        row["label"] = label
    if is_picture(payload):
        row["picture"] = True
    if fact.result:
        row["status"] = fact.result.ending.status
        row["files"] = [redaction.text(file.path) for file in fact.result.files]
    if _went_wrong(fact, event):
        row["trouble"] = True
    return row


def _went_wrong(fact: Fact, event: Mapping[str, Any]) -> bool:
    if fact.result:
        ending = fact.result.ending
        return (ending.reason, ending.status) not in _GOOD_ENDINGS
    payload = event["payload"] if isinstance(event["payload"], dict) else {}
    failed = payload.get("exit_code") or payload.get("state") in _BAD_STATES
    return bool(failed) or event["type"] == "error"


def _in_brief(fact: Fact, payload: Any) -> tuple[str | None, str]:
    """A word that qualifies the event's type, and what the event says."""
    if is_picture(payload):
        return None, payload["media_type"]
    if fact.kind == "emitted":
        known = (payload.get(key) for key in _GISTS) if isinstance(payload, dict) else ()
        text = next((text for text in known if isinstance(text, str)), None)
        return None, text or json.dumps(payload, ensure_ascii=False)
    if fact.usage:
        return None, f"{fact.usage.tokens.total:,} tokens"
    if fact.kind == "controller_changed":
        return fact.controller, fact.data["trigger"]
    gist = next((payload[key] for key in _GISTS if key in payload), "")
    if fact.result:
        return payload["terminal_reason"], gist
    if fact.kind == "input":
        return fact.data["kind"], gist
    if "exit_code" in payload:
        return f"exit {payload['exit_code']}", gist
    if "activity_id" in payload and payload["state"] != "completed":
        return payload["state"], gist
    return None, gist


def _one_line(text: str) -> str:
    line = " ".join(text[: 2 * _WIDTH].split())
    return line if len(line) <= _WIDTH else f"{line[:_WIDTH]}…"


def subject_of(entry: RequestEntry) -> str:
    """The command that a request runs, or the file that it names outside its path. Not masked."""
    artifacts = entry.session.artifacts if entry.session else {}
    if entry.operation == "artifacts.read" and (found := artifacts.get(entry.path.split("/")[-1])):
        return found.filename
    fields = entry.body or {}
    if raw := entry.raw:
        fields = raw.payload or dict(parse_qsl(raw.query.decode(errors="replace")))
    if entry.operation == "exec":
        return str(fields.get("command", ""))
    if (entry.operation or "").startswith(_FILE_OPERATIONS):
        return next((str(fields[name]) for name in _FILE_FIELDS if name in fields), "")
    return ""


def request_row(entry: RequestEntry, subject: str = "", command: CommandEntry | None = None) -> Row:
    """`subject` is masked already."""
    row: Row = {**journaled(entry), "at": entry.at, "moment": entry.began}
    del row["request"]
    row["size"] = entry.delivery.size  # the page reloads an open request's details when this grows
    if subject:
        row["subject"] = _one_line(subject)
    if command and command.exit_code is not None:
        row["exit"] = "killed" if command.killed else f"exit {command.exit_code}"
    failed = command and (command.killed or command.exit_code)
    if failed or entry.fault or entry.was_cut or (entry.status or 0) >= 400:
        row["trouble"] = True
    if entry.raw and INSPECTOR_HEADER.encode() in entry.raw.headers:
        row["by_page"] = True
    if entry.operation in RESUMABLE_STREAMS and entry.status == 200:
        cursor = entry.handling.cursor  # as text, since it may be too large for JavaScript
        shown = None if cursor is None else str(cursor)
        row["stream"] = {"cursor": shown, "events": entry.delivery.event_count}
    return row


def in_session(row: Row, entry: RequestEntry, session: SessionEntry) -> Row:
    """Adds a request's position among the session's events to its row."""
    if entry.session:
        before = entry.events_before
    elif session.ended is not None and session.ended < entry.began:
        before = len(session.facts)
    else:  # it was refused before it reached the session, so only its time is known
        before = bisect_left(session.facts, entry.at, key=lambda fact: fact.at)
    row["after_event"] = event_id_before(session, before)
    if "stream" in row and entry.operation == "agent.events":
        row["repeats"] = _repeats(entry, session.facts)
    return row


def _repeats(entry: RequestEntry, facts: Sequence[Fact]) -> list[Row]:
    """The runs of events that reached this stream's client more than once."""
    effect = entry.fault.effect if entry.fault else None
    first_new = entry.handling.first_new_event
    again = dict.fromkeys(takewhile(lambda at: at < first_new, entry.delivery.events()))
    doubled = Counter(entry.delivery.events()) if effect == "duplicate_events" else {}
    runs = {
        "rewound" if effect == "rewind_stream" else "redelivered": list(again),
        "duplicated": [at for at, count in doubled.items() if count > 1],
    }
    return [
        {
            "why": why,
            "first": facts[positions[0]].id,
            "last": facts[positions[-1]].id,
            "count": len(positions),
            "pictures": any(facts[at].kind == "screenshot" for at in positions),
        }
        for why, positions in runs.items()
        if positions
    ]
