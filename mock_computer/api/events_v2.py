"""Converts logged facts, results and usage to their `/v2` format."""

from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from mock_computer.api.turns import Authored, FileRef, LlmUsage, StoredFileRef, file_refs, llm_usage
from mock_computer.domain import results
from mock_computer.domain.browser import page_of
from mock_computer.domain.events import Controller, Fact, Source, activity_id
from mock_computer.domain.times import rfc3339

_ACTIVITIES = (
    "activity",
    "step",
    "visit",
    "write",
    "command_started",
    "command",
    "command_interrupted",
)
_TYPES = {"reasoning": "progress", "screenshot": "frame"} | dict.fromkeys(_ACTIVITIES, "activity")


class TurnDuration(TypedDict):
    total_ms: int


class AdditionalCharge(TypedDict):
    description: str
    amount: float | None


class TurnCost(TypedDict):
    currency: Literal["USD"]
    total: float | None
    llm: float | None
    compute: float | None
    additional: float | None
    additional_details: NotRequired[list[AdditionalCharge]]


class TurnUsage(TypedDict):
    llm: LlmUsage
    duration: TurnDuration
    cost: TurnCost


class TurnResult(TypedDict):
    terminal_reason: str
    summary: str
    artifacts: list[FileRef | StoredFileRef]
    usage: TurnUsage
    author: NotRequired[Authored]


class TurnEvent(TypedDict):
    schema_version: int
    event_id: int
    task_id: str
    session: str
    computer_id: str
    turn_id: str
    ts: str
    type: str
    controller: Controller
    mode_epoch: int
    payload: Any
    redactions: NotRequired[list[str]]


def usage(used: results.WorkUsage) -> TurnUsage:
    tokens = used.tokens
    cost = TurnCost(
        currency="USD",
        total=tokens.total_cost,
        llm=tokens.cost,
        compute=None,
        additional=tokens.additional_cost,
    )
    if tokens.charges:
        cost["additional_details"] = [
            {"description": each.description, "amount": each.amount} for each in tokens.charges
        ]
    return {"llm": llm_usage(tokens), "duration": {"total_ms": used.total_ms}, "cost": cost}


def result(finished: results.WorkResult) -> TurnResult:
    shown = TurnResult(
        terminal_reason=finished.ending.reason,
        summary=finished.ending.summary,
        artifacts=file_refs(finished),
        usage=usage(finished.usage),
    )
    if finished.author:
        shown["author"] = cast(Authored, finished.author)
    return shown


def event(source: Source, fact: Fact) -> TurnEvent:
    shown: TurnEvent = {
        "schema_version": 2,
        "event_id": fact.id,
        "task_id": source.task_id,
        "session": source.session,
        "computer_id": source.computer_id,
        "turn_id": fact.turn_id,
        "ts": rfc3339(fact.at),
        "type": _type(fact),
        "controller": fact.controller,
        "mode_epoch": fact.mode_epoch,
        "payload": payload(source, fact),
    }
    if fact.redactions:
        shown["redactions"] = list(fact.redactions)
    return shown


def _type(fact: Fact) -> str:
    return str(fact.data["type"]) if fact.kind == "emitted" else _TYPES.get(fact.kind, fact.kind)


def _frame(source: Source, fact: Fact) -> dict[str, Any]:
    """A frame includes the browser step directly before it, if there is one."""
    frame = {**fact.data, "observed_at": rfc3339(fact.at)}
    before = source.before(fact)
    step = payload(source, before) if _type(before) == "activity" else None
    if isinstance(step, dict) and step.get("kind") == "browser":
        frame["activity"] = step
    return frame


def payload(source: Source, fact: Fact) -> object:
    if fact.result:
        return result(fact.result)
    if fact.usage:
        return {"usage": usage(fact.usage)}
    if fact.kind in _ACTIVITIES:
        activity = _activity(fact.kind, fact.data)
        return {"activity_id": activity_id(fact), "state": "completed", **activity}
    match fact.kind:
        case "screenshot":
            return _frame(source, fact)
        case "emitted":
            return fact.data["payload"]
        case "input" if not fact.data["attachments"]:
            return {key: value for key, value in fact.data.items() if key != "attachments"}
    return fact.data


def _activity(kind: str, data: dict[str, Any]) -> dict[str, Any]:
    match kind:
        case "activity":
            return data
        case "step":
            return {"kind": "tool", "title": data["text"]}
        case "visit":
            page = page_of(data["url"])
            return {"kind": "browser", "title": f"Open {page['title']}", "facts": {"page": page}}
        case "write":
            facts = {"files": [{"path": data["path"], "change": data["change"]}]}
            return {"kind": "file", "title": f"Write {data['path']}", "facts": facts}
        case "command_started":
            state = "running"
        case "command_interrupted":
            state = "interrupted"
        case _:
            state = "failed" if data["exit_code"] else "completed"
    return {"state": state, "kind": "command", "title": f"Run {data['command'].strip()}"}
