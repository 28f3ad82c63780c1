"""One request, event or turn in full. JSON leaves as text, since JavaScript rounds big integers."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from mock_computer.admin.turns import scenario_of
from mock_computer.domain.problems import Problem
from mock_computer.history.masking import Masking
from mock_computer.history.requests import RawRequest, RequestEntry
from mock_computer.inspector import rows
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    named_entry,
    named_observer,
    redaction_in,
    secrets_in,
)
from mock_computer.inspector.curl import Fields, curl_command, has_body
from mock_computer.inspector.explanations import explain
from mock_computer.inspector.findings import findings_of, linked
from mock_computer.inspector.places import place_of
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
_EVENTS_LISTED = 200


def _pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _masked(masking: Masking, fields: Iterable[tuple[str, str]]) -> Fields:
    """One by one, since a name may come twice."""
    return [pair for field in fields for pair in masking.fields([field]).items()]


def _headers(masking: Masking, headers: Iterable[tuple[bytes, bytes]]) -> Fields:
    decoded = ((name.decode(), value.decode(errors="replace")) for name, value in headers)
    return _masked(masking, decoded)


def _sent(call: Call, entry: RequestEntry, raw: RawRequest, masking: Masking) -> dict[str, Any]:
    # By segment, since an object's name in the store holds encoded slashes.
    segments = (masking.text(unquote(part)) for part in raw.path.decode().split("/"))
    path = "/".join(quote(segment, safe="*:@$") for segment in segments)
    pairs = parse_qsl(raw.query.decode(errors="replace"), keep_blank_values=True)
    query, headers = _masked(masking, pairs), _headers(masking, raw.headers.items())
    is_json = raw.payload is not None and has_body(entry)
    body = masking.body(raw.payload or {})
    compact = json.dumps(body, ensure_ascii=False) if is_json else None
    return {
        "query": query,
        "headers": headers,
        "body": _pretty(body) if is_json else None,
        "body_is_missing": has_body(entry) and not is_json,
        "curl": curl_command(entry, call.origin, path, query, headers, compact),
    }


def _response_text(body: bytes, masking: Masking) -> tuple[str | None, bool]:
    """The text, if it is one, and whether it is JSON."""
    if b"\0" in body or not body:
        return None, False
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return _pretty(masking.body(value)), True
    return masking.text(text), False


def _response(entry: RequestEntry, masking: Masking) -> dict[str, Any] | None:
    delivery, session = entry.delivery, entry.session
    if delivery.status is None:
        return None
    text, is_json = _response_text(delivery.body, masking)
    events = None
    if entry.operation == "agent.events" and session and session.facts:
        sent = (session.facts[at] for at in islice(delivery.events(), _EVENTS_LISTED))
        events = [{"id": fact.id, "type": session.spell(fact)["type"]} for fact in sent]
    return {
        "status": delivery.status,
        "headers": _headers(masking, delivery.headers),
        "body": text,
        "is_json": is_json,
        "size": delivery.size,
        "kept": len(delivery.body),
        "events": events,
        "event_count": delivery.event_count,
    }


@routes.add(f"GET {HISTORY}/requests/{{seq}}", "admin.internal.request", documented=False)
async def request(call: Call, seq: int) -> dict[str, Any]:
    observer = named_observer(call)
    if (entry := observer.history.request(seq)) is None:
        raise Problem("not-found", "The journal doesn't hold this request any more.")
    raw = entry.raw
    secrets = {**(raw.names_by_secret if raw else {}), **secrets_in(observer, entry.session)}
    masking = Masking(secrets, call.world.api_key, clips=False)
    brief = {"body": _pretty(masking.body(entry.body)) if entry.body else None}
    findings = (finding for finding in findings_of(observer) if seq in finding["requests"])
    rule = entry.rule and entry.rule.model_dump(exclude_unset=True)
    return rows.request_row(entry) | {
        "place": place_of(observer, entry.session),
        "duration": entry.ended and round((entry.ended - entry.began) * 1000, 1),
        "explanation": list(explain(entry, masking)),
        "fault_rule": rule and _pretty(rule),
        "findings": [linked(observer, finding) for finding in findings],
        "is_whole": raw is not None,
        "request": _sent(call, entry, raw, masking) if raw else brief,
        "response": _response(entry, masking),
    }


@routes.add(f"GET {SESSION}/events/{{event_id}}", "admin.internal.event", documented=False)
async def event(call: Call, event_id: int) -> dict[str, str | None]:
    observer = named_observer(call)
    session = named_entry(call, observer)
    facts = rows.facts_after(session, event_id - 1, 1)
    if not facts or facts[0].id != event_id:
        raise Problem("not-found", "This session has no such event.")
    shown = rows.redacted(facts[0], session.spell(facts[0]), redaction_in(observer, session))
    payload, picture = shown["payload"], None
    if rows.is_picture(payload):
        picture = f"data:{payload['media_type']};base64,{payload['data']}"
        shown["payload"] = {**payload, "data": f"({len(payload['data']):,} characters of base64)"}
    return {"json": _pretty(shown), "picture": picture}


@routes.add(f"GET {SESSION}/turns/{{turn}}", "admin.internal.turn", documented=False)
async def turn(call: Call, turn: int) -> dict[str, str]:
    """As a scenario."""
    observer = named_observer(call)
    session = named_entry(call, observer)
    if not 1 <= turn <= len(session.works):
        raise Problem("turn-not-found", "This session has no such turn.")
    return {
        "yaml": redaction_in(observer, session).text(await scenario_of(session.works[turn - 1]))
    }
