"""Facts, results and usage as `/v2` spells them."""

from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from mock_computer.api.turns import Authored, FileRef, LlmUsage, file_refs, llm_usage
from mock_computer.domain import ids, results
from mock_computer.domain.browser import page_of
from mock_computer.domain.control import Control
from mock_computer.domain.events import Controller, EventLog, Fact
from mock_computer.domain.times import rfc3339

_ACTIVITIES = ("step", "visit", "write", "command_started", "command", "command_interrupted")
_TYPES = {"reasoning": "progress", "screenshot": "frame"} | dict.fromkeys(_ACTIVITIES, "activity")


class TurnDuration(TypedDict):
    total_ms: int


class TurnCost(TypedDict):
    currency: Literal["USD"]
    total: float | None
    llm: float | None
    compute: float | None
    additional: float | None


class TurnUsage(TypedDict):
    llm: LlmUsage
    duration: TurnDuration
    cost: TurnCost


class TurnResult(TypedDict):
    terminal_reason: str
    summary: str
    artifacts: list[FileRef]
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


def usage(used: results.Usage) -> TurnUsage:
    cost = used.tokens.cost
    return {
        "llm": llm_usage(used.tokens),
        "duration": {"total_ms": used.total_ms},
        "cost": {"currency": "USD", "total": cost, "llm": cost, "compute": None, "additional": 0},
    }


def result(finished: results.Result) -> TurnResult:
    shown = TurnResult(
        terminal_reason=finished.ending.reason,
        summary=finished.ending.summary,
        artifacts=file_refs(finished),
        usage=usage(finished.usage),
    )
    if finished.author:
        shown["author"] = cast(Authored, finished.author)
    return shown


def event(log: EventLog, fact: Fact) -> TurnEvent:
    owner = log.parent
    assert not isinstance(owner, Control)  # whose log has a spelling of its own
    session = owner.parent
    shown: TurnEvent = {
        "schema_version": 2,
        "event_id": fact.id,
        "task_id": owner.task_id,
        "session": session.name,
        "computer_id": session.parent.computer.id,
        "turn_id": fact.turn_id,
        "ts": rfc3339(fact.at),
        "type": fact.data["type"] if fact.kind == "emitted" else _TYPES.get(fact.kind, fact.kind),
        "controller": fact.controller,
        "mode_epoch": fact.mode_epoch,
        "payload": _payload(fact),
    }
    if fact.redactions:
        shown["redactions"] = list(fact.redactions)
    return shown


def _payload(fact: Fact) -> object:
    if fact.result:
        return result(fact.result)
    if fact.usage:
        return {"usage": usage(fact.usage)}
    if fact.kind in _ACTIVITIES:
        activity_id = fact.data.get("activity_id") or ids.of_activity(fact.turn_id, fact.id)
        return {"activity_id": activity_id, "state": "completed", **_activity(fact.kind, fact.data)}
    match fact.kind:
        case "emitted":
            return fact.data["payload"]
        case "screenshot":
            return {**fact.data, "observed_at": rfc3339(fact.at)}
        case "input" if not fact.data["attachments"]:
            return {key: value for key, value in fact.data.items() if key != "attachments"}
    return fact.data


def _activity(kind: str, data: dict[str, Any]) -> dict[str, Any]:
    match kind:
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
