"""One request, event or turn in full. JSON is sent as text, because JavaScript rounds numbers."""

import json
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from mock_computer.admin.controls import AdminBody
from mock_computer.admin.turns import scenario_of
from mock_computer.domain.problems import Problem, invalid
from mock_computer.history.entries import WorkEntry
from mock_computer.history.masking import Masking
from mock_computer.history.requests import RawRequest, RequestEntry
from mock_computer.inspector import rows
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    masking_for,
    named_entry,
    named_observer,
    redaction_in,
    required_project,
)
from mock_computer.inspector.bodies import masked_object, masked_text
from mock_computer.inspector.curl import Fields, curl_command, has_body
from mock_computer.inspector.explanations import explain
from mock_computer.inspector.findings import finding_view, findings_of
from mock_computer.inspector.places import place_of
from mock_computer.runtime.sharing import aside_if
from mock_computer.scenario.language.goals import TAG
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)
_EVENTS_LISTED = 200
_LARGE_BODY = 64 * 1024
_FILE_READS = ("artifacts.read", "files.read", "store.read", "store.read_link")


class SaveTurnAction(AdminBody):
    name: str
    replace: bool = False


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
    sent = raw.body.decode(errors="replace")
    body = masked_object(sent, masking) if sent else None
    return {
        "query": query,
        "headers": headers,
        "body": body,
        "masked": bool(sent) and body != sent,
        "body_is_missing": has_body(entry) and not sent,
        "curl": curl_command(entry, call.origin, path, query, headers, body),
    }


def _response_body(entry: RequestEntry, masking: Masking) -> dict[str, Any]:
    delivery = entry.delivery
    if b"\0" in delivery.body or not delivery.body:
        return {"body": None}
    sent = delivery.body.decode(errors="replace")
    is_file = entry.operation in _FILE_READS and (delivery.status or 0) < 400
    is_json = not is_file and sent.startswith("{")
    body = (masked_object if is_json else masked_text)(sent, masking)
    return {"body": body, "is_json": is_json, "masked": body != sent}


def _response(entry: RequestEntry, masking: Masking) -> dict[str, Any] | None:
    delivery, session = entry.delivery, entry.session
    if delivery.status is None:
        return None
    events = None
    if entry.operation == "agent.events" and session and session.facts:
        sent = (session.facts[at] for at in islice(delivery.events(), _EVENTS_LISTED))
        events = [{"id": fact.id, "type": session.spell(fact)["type"]} for fact in sent]
    return {
        "status": delivery.status,
        "headers": _headers(masking, delivery.headers),
        **_response_body(entry, masking),
        "size": delivery.size,
        "kept": len(delivery.body),
        "events": events,
        "event_count": delivery.event_count,
    }


@routes.add(f"GET {HISTORY}/requests/{{seq}}", "admin.internal.request", documented=False)
async def request(call: Call, seq: int) -> dict[str, Any]:
    observer = named_observer(call)
    if (entry := observer.history.request(seq)) is None:
        raise Problem("not-found", "The journal no longer holds this request.")
    raw, masking = entry.raw, masking_for(call, entry)
    if raw:
        sent = await aside_if(
            len(raw.body) > _LARGE_BODY, partial(_sent, call, entry, raw, masking)
        )
    else:
        sent = {"body": _pretty(masking.body(entry.body)) if entry.body else None}
    findings = (finding for finding in findings_of(observer) if seq in finding.requests)
    rule = entry.rule and entry.rule.model_dump(exclude_unset=True)
    return rows.request_row(entry) | {
        "place": place_of(observer, entry.session),
        "duration": entry.ended and round((entry.ended - entry.began) * 1000, 1),
        "explanation": list(explain(entry, masking)),
        "fault_rule": rule and _pretty(rule),
        "findings": [finding_view(observer, finding) for finding in findings],
        "is_whole": raw is not None,
        "request": sent,
        "response": _response(entry, masking),
    }


@routes.add(f"GET {SESSION}/events/{{event_id}}", "admin.internal.event", documented=False)
async def event(call: Call, event_id: int) -> dict[str, Any]:
    session = named_entry(call, named_observer(call))
    facts = rows.facts_after(session, event_id - 1, 1)
    if not facts or facts[0].id != event_id:
        raise Problem("not-found", "This session has no such event.")
    sent = session.spell(facts[0])
    shown = rows.redacted(facts[0], sent, redaction_in(session))
    payload, picture = shown["payload"], None
    masked = _pretty(payload) != _pretty(sent["payload"])
    if rows.is_picture(payload):
        picture = f"data:{payload['media_type']};base64,{payload['data']}"
        shown["payload"] = {**payload, "data": f"({len(payload['data']):,} characters of base64)"}
    return {"json": _pretty(shown), "picture": picture, "masked": masked}


def _named_turn(call: Call, number: int) -> WorkEntry:
    works = named_entry(call, named_observer(call)).works
    if not 1 <= number <= len(works):
        raise Problem("turn-not-found", "This session has no such turn.")
    return works[number - 1]


async def _as_yaml(work: WorkEntry) -> str:
    return redaction_in(work.session).text(await scenario_of(work))


@routes.add(f"GET {SESSION}/turns/{{turn}}", "admin.internal.turn", documented=False)
async def turn_as_scenario(call: Call, turn: int) -> dict[str, str]:
    return {"yaml": await _as_yaml(_named_turn(call, turn))}


@routes.add(f"POST {SESSION}/turns/{{turn}}/save", "admin.internal.save_turn", documented=False)
async def save_turn(call: Call, turn: int, body: SaveTurnAction) -> dict[str, str]:
    """Adds the turn to the project as a scenario, and says which runs will play it."""
    project, library, work = required_project(call), call.services.library, _named_turn(call, turn)
    text = await _as_yaml(work)
    await library.load(project)
    taken = any(scenario.name == body.name for scenario in library.listing(project))
    if taken and not body.replace:
        raise invalid("name", "is taken by another scenario. Change it, or tick `replace`.")
    added = await library.add(project, body.name, text.encode())

    done = f"{'Replaced' if taken else 'Added'} `{added.name}` until the project is reset."
    by_tag = f"a goal that contains `[scenario:{added.name}]`"
    has_late_secret = redaction_in(work.session).text(work.goal) != work.goal
    if project.options.agent == "live":
        when = f"The project's agent is live, so the scenario plays only for {by_tag}."
    elif TAG.search(work.goal) or has_late_secret or not added.script.match:
        when = f"It plays for {by_tag}, but not for this turn's goal as it was sent."
    elif library.listing(project)[0] is added:
        when = f"It plays for this turn's goal, and for {by_tag}."
    else:
        when = f"It plays for {by_tag}. For this turn's goal, a higher priority may win."
    return {"message": f"{done} {when}"}
