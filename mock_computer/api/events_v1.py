"""Converts logged facts, results and usage to their `/v1` format."""

from typing import Any, Literal, NotRequired, cast

from typing_extensions import TypedDict

from mock_computer.api.turns import Authored, FileRef, LlmUsage, StoredFileRef, file_refs, llm_usage
from mock_computer.domain import results
from mock_computer.domain.events import Controller, Fact, Source
from mock_computer.domain.times import rfc3339

_TYPES = {"question": "needs_input", "usage_finalized": "usage.finalized", "visit": "step"}


class Duration(TypedDict):
    total_ms: int
    active_ms: int


class Cost(TypedDict):
    currency: Literal["USD"]
    total: float | None
    llm: float | None
    compute: float | None


class Usage(TypedDict):
    llm: LlmUsage
    duration: Duration
    cost: Cost


class ResultFinding(TypedDict):
    key: str
    value: Any


class Result(TypedDict):
    status: results.Status
    terminal_reason: str
    summary: str
    artifacts: list[FileRef | StoredFileRef]
    findings: list[ResultFinding]
    usage: Usage
    author: NotRequired[Authored]


class Event(TypedDict):
    schema_version: int
    event_id: int
    task_id: str
    session: str
    computer_id: str
    thread_id: str
    turn_id: str
    turn_attempt: int
    ts: str
    type: str
    source: Literal["agent", "control", "files", "system"]
    visibility: Literal["user"]
    controller: Controller
    mode_epoch: int
    terminal: bool
    payload: Any
    task_state: NotRequired[str]
    reason: NotRequired[str]
    redactions: NotRequired[list[str]]


def usage(used: results.WorkUsage) -> Usage:
    total, llm = used.tokens.total_cost, used.tokens.cost
    return {
        "llm": llm_usage(used.tokens),
        "duration": {"total_ms": used.total_ms, "active_ms": used.active_ms},
        "cost": {"currency": "USD", "total": total, "llm": llm, "compute": None},
    }


def result(finished: results.WorkResult) -> Result:
    ending = finished.ending
    shown = Result(
        status=ending.status,
        terminal_reason="budget" if ending.reason == "timeout" else ending.reason,
        summary=ending.summary,
        artifacts=file_refs(finished),
        findings=[ResultFinding(key=key, value=value) for key, value in ending.findings],
        usage=usage(finished.usage),
    )
    if finished.author:
        shown["author"] = cast(Authored, finished.author)
    return shown


def event(source: Source, fact: Fact) -> Event:
    shown: Event = {
        "schema_version": 1,
        "event_id": fact.id,
        "task_id": source.task_id,
        "session": source.session,
        "computer_id": source.computer_id,
        "thread_id": fact.thread_id,
        "turn_id": fact.turn_id,
        "turn_attempt": 1,
        "ts": rfc3339(fact.at),
        "type": fact.data["type"] if fact.kind == "emitted" else _TYPES.get(fact.kind, fact.kind),
        "source": "control" if fact.kind == "controller_changed" else "agent",
        "visibility": "user",
        "controller": fact.controller,
        "mode_epoch": fact.mode_epoch,
        "terminal": fact.kind == "result",
        "payload": payload(source, fact),
    }
    if fact.task_state:
        shown["task_state"] = fact.task_state
    if fact.reason:
        shown["reason"] = fact.reason
    if fact.redactions:
        shown["redactions"] = list(fact.redactions)
    return shown


def payload(_: Source, fact: Fact) -> object:
    if fact.result:
        return result(fact.result)
    if fact.usage:
        return {"usage": usage(fact.usage)}
    match fact.kind:
        case "emitted":
            return fact.data["payload"]
        case "visit":
            return {"text": f"Opened {fact.data['url']}"}
        case "command":
            return {key: value for key, value in fact.data.items() if key != "activity_id"}
    return fact.data
