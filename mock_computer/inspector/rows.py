"""Events and requests in a line each. A payload is fetched only when somebody opens it."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from mock_computer.domain.events import Fact
from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.domain.secrets import Redaction
from mock_computer.history.entries import SessionEntry
from mock_computer.history.journal import journaled
from mock_computer.history.requests import RequestEntry

Row = dict[str, Any]

PAGES_USER_AGENT = "mock-computer-inspector"
_WIDTH = 200
_GISTS = ("summary", "question", "text", "title", "command", "state")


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
    """Once more, since a text may have been logged before a client called it a secret."""
    if fact.kind == "screenshot":
        return dict(event)
    return {**event, "payload": redaction.strings(event["payload"])}


def event_row(fact: Fact, event: Mapping[str, Any]) -> Row:
    payload = event["payload"]
    label, gist = _in_brief(fact, payload)
    row: Row = {"id": fact.id, "at": fact.at, "type": event["type"], "gist": _one_line(gist)}
    if label:
        row["label"] = label
    if is_picture(payload):
        row["picture"] = True
    if fact.result:
        row["status"] = fact.result.ending.status
    return row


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


def request_row(entry: RequestEntry) -> Row:
    row: Row = {**journaled(entry), "at": entry.at, "moment": entry.began}
    del row["request"]
    if entry.raw and entry.raw.headers.get(b"user-agent") == PAGES_USER_AGENT.encode():
        row["by_page"] = True
    if entry.operation in RESUMABLE_STREAMS and entry.status == 200:
        cursor = entry.handling.cursor  # as text, since it may be too large for JavaScript
        shown = None if cursor is None else str(cursor)
        row["stream"] = {"cursor": shown, "events": entry.delivery.event_count}
    return row


def request_row_in(session: SessionEntry, entry: RequestEntry) -> Row:
    """With its place among the session's events. One that found no session comes after them all."""
    before = entry.events_before if entry.session else len(session.facts)
    row = request_row(entry) | {"after_event": event_id_before(session, before)}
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
