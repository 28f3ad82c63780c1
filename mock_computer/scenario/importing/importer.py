"""Writes a scenario that replays one captured turn. Nothing that was captured is ever run."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, FiniteFloat

from mock_computer.domain.results import STATUS_OF_REASON
from mock_computer.domain.times import format_duration
from mock_computer.scenario.importing.capture import pick_turn, read_capture
from mock_computer.scenario.importing.events import CapturedEvent, CaptureError
from mock_computer.scenario.language.goals import match_for
from mock_computer.scenario.language.templates import escape
from mock_computer.scenario.language.writer import UnwritableError, as_yaml, escaped

__all__ = ["CaptureError", "import_capture"]

SHORTEST_WAIT = 100  # shorter gaps add up until they are worth a step
PLACEHOLDER = "A stand-in for a file that the captured turn delivered.\n"
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_NARRATION = {"reasoning": "reasoning", "progress": "reasoning", "step": "step"}


class _Question(BaseModel):
    question: str
    options: list[Any] | None = None
    context: Any = None


class _Charge(BaseModel):
    description: str = ""
    amount: FiniteFloat | None = None


class _Cost(BaseModel):
    total: FiniteFloat | None = None
    llm: FiniteFloat | None = None
    additional: FiniteFloat | None = None
    additional_details: list[_Charge] | None = None

    @property
    def charges(self) -> list[_Charge]:
        """If the cost doesn't list its charges, they are the total minus the model's share."""
        rest = self.additional
        if rest is None and self.total is not None and self.llm is not None:
            rest = round(self.total - self.llm, 10)
        unlisted = [_Charge(description="Additional charges", amount=rest)] if rest else []
        return self.additional_details or unlisted


class _Tokens(BaseModel):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(BaseModel):
    llm: _Tokens | None = None
    cost: _Cost | None = None


class _Spent(_Usage):
    """Pine doesn't document whether a `usage` event wraps its totals."""

    usage: _Usage | None = None


class _File(BaseModel):
    root: str = "workdir"
    relative_path: str


class _Finding(BaseModel):
    key: str
    value: Any = None


class _Result(BaseModel):
    status: str | None = None
    terminal_reason: str | None = None
    summary: str | None = None
    artifacts: list[_File] | None = None
    findings: list[_Finding] | None = None
    usage: _Usage | None = None


def import_capture(data: bytes, turn_id: str | None = None, folder: Path | None = None) -> str:
    """`folder` is where the capture's file is. A HAR file may keep its bodies there."""
    events, notes = read_capture(data, folder)
    try:
        return _Replay(pick_turn(events, turn_id), notes).as_yaml()
    except RecursionError:
        raise CaptureError("An event of this turn is nested too deeply.") from None
    except (CaptureError, UnwritableError) as error:
        raise CaptureError("\n".join([str(error), *notes])) from None


class _Replay:
    def __init__(self, events: list[CapturedEvent], notes: list[str]) -> None:
        self._top: dict[str, Any] = {"description": "Replays a captured turn."}
        self._steps: list[dict[str, Any]] = []
        self._result: dict[str, Any] | None = None
        self._notes = dict.fromkeys(notes)
        self._written: set[str] = set()
        self._spent: dict[str, float] = {}
        self._charged: dict[str, float] = {}
        self._ended: CapturedEvent | None = None  # the latest turn's result
        self._begun = self._asking = False
        self._takeover: dict[str, Any] | None = None
        self._unplayed = 0  # milliseconds that no `wait` step covers yet

        if events[0].field("kind") != "run":
            self._note("The capture begins in the middle of the turn.")
        latest = None
        for event in events:
            if self._ended and event.type == "usage":
                self._settle(event, self._ended)
                continue
            if event.ts:
                now = round(event.ts.timestamp() * 1000)
                if latest is not None and not self._asking:
                    self._unplayed += max(now - latest, 0)
                latest = now if latest is None else max(now, latest)
            self._take(event)
        if self._result is None:
            if not self._asking:
                raise CaptureError(
                    f"The capture ends at line {events[-1].line}, before the turn's `result`. "
                    "Capture it to its end, or add the later pages to the file."
                )
            self._note("The capture ends at a question, so the turn completes once it is answered.")

    def as_yaml(self) -> str:
        scenario = {**self._top, "steps": self._steps}
        if self._result:
            scenario["result"] = self._result
        return as_yaml(scenario, self._notes)

    def _take(self, event: CapturedEvent) -> None:
        text = event.field("text")
        match event.type:
            case "input":
                self._input(event.field("kind"), text)
            case "status":
                if not self._begun and not self._steps and self._unplayed >= SHORTEST_WAIT:
                    self._top["start_after"] = self._take_time()
                self._begun = True
            case "controller_changed":
                self._change_control(event.controller == "human")
            case "needs_input":
                self._ask(event.payload_as(_Question))
            case "usage" | "usage.finalized":
                spent = event.payload_as(_Spent)
                self._spend(spent.usage or spent, always=event.type == "usage")
            case "result":
                self._end(event.payload_as(_Result))
                self._ended = event
            case "screenshot" | "frame":
                self._note("Screenshots are drawn anew. `screenshot: {from: FILE}` shows your own.")
                self._add("screenshot", {})
            case kind if kind in _NARRATION and isinstance(text, str) and len(event.payload) == 1:
                self._add(_NARRATION[kind], escape(text))
            case kind:
                payload = {} if event.payload is None else escaped(event.payload)
                self._add("emit", {"type": kind, "payload": payload})

    def _input(self, kind: object, text: object) -> None:
        if kind == "run" and isinstance(text, str):
            if match := match_for(text):
                self._top["match"] = match
        elif kind == "steer":
            self._unplayed = 0  # waiting for the steer takes the place of this time
            self._add("wait_for_steer", {})
        elif kind == "answer":
            self._asking = False
            if self._ended:  # on /v2 each turn counts from zero
                self._spent, self._charged, self._ended = {}, {}, None

    def _change_control(self, human: bool) -> None:
        if human and not self._takeover:
            self._add("takeover", None)
            self._takeover = self._steps[-1]
        elif not human and self._takeover:
            self._takeover["takeover"] = self._take_time()
            self._takeover = None

    def _ask(self, asked: _Question) -> None:
        ask: dict[str, Any] = {"question": escape(asked.question)}
        if asked.options is not None:
            ask["options"] = [escape(_as_text(option)) for option in asked.options]
        if asked.context is not None:
            ask["context"] = escape(_as_text(asked.context))
        self._add("ask", ask if len(ask) > 1 else ask["question"])
        self._asking = True

    def _spend(self, usage: _Usage, *, always: bool = False) -> None:
        if (added := self._added(usage)) or always:
            self._add("usage", added)

    def _settle(self, event: CapturedEvent, ended: CapturedEvent) -> None:
        spent = event.payload_as(_Spent)
        delay = round((event.ts - ended.ts).total_seconds() * 1000) if event.ts and ended.ts else 0
        late = self._added(spent.usage or spent) | {"after": format_duration(max(delay, 1))}
        self._steps.insert(len(self._steps) - self._asking, {"usage": late})

    def _added(self, usage: _Usage) -> dict[str, Any]:
        """An event has running totals, but a `usage` step has the increase."""
        totals = {key: getattr(usage.llm, key, None) for key in _TOKENS}
        if usage.cost:
            totals["cost"] = usage.cost.total if usage.cost.llm is None else usage.cost.llm
        added: dict[str, Any] = {
            key: round(total - self._spent.get(key, 0), 10)
            for key, total in totals.items()
            if total is not None and total > self._spent.get(key, -1 if key == "cost" else 0)
        }
        self._spent |= {key: totals[key] or 0 for key in added}
        for charge in usage.cost.charges if usage.cost else ():
            step: dict[str, Any] = {"description": escape(charge.description)}
            if charge.amount is not None:
                if charge.amount <= (before := self._charged.get(charge.description, 0)):
                    continue
                self._charged[charge.description] = charge.amount
                step["amount"] = round(charge.amount - before, 10)
            added.setdefault("additional", []).append(step)
        return added

    def _end(self, result: _Result) -> None:
        self._spend(result.usage or _Usage())
        paths = [path for file in result.artifacts or () if (path := self._stand_in(file))]
        if result.terminal_reason == "needs_input":
            self._ask(_Question(question=result.summary or ""))
            return
        if self._takeover:  # the turn was canceled meanwhile
            self._change_control(human=False)
        self._catch_up()
        self._result = {"summary": escape(result.summary or "")}
        reason = result.terminal_reason or None
        if reason and reason != "completed":
            self._result["terminal_reason"] = reason
        if result.status and result.status != STATUS_OF_REASON.get(reason or "completed"):
            self._result["status"] = result.status
            if reason:
                self._result["terminal_reason"] = reason
        if paths:
            self._result["artifacts"] = paths
        if findings := {found.key: escaped(found.value) for found in result.findings or ()}:
            self._result["findings"] = findings
            if len(findings) < len(result.findings or ()):
                self._note("Of findings that share a key, the last is kept.")

    def _stand_in(self, file: _File) -> str | None:
        path = PurePosixPath(file.relative_path)
        outside = not path.parts or path.is_absolute() or ".." in path.parts
        if file.root != "workdir" or outside or path.parts[0] == "attachments":
            self._note("Files from outside the working directory are left out.")
            return None
        self._note("A capture doesn't hold the files that were delivered: these are stand-ins.")
        name = escape(file.relative_path)
        if name not in self._written:
            self._written.add(name)
            self._add("write", {"path": name, "text": PLACEHOLDER})
        return name

    def _add(self, verb: str, value: Any) -> None:
        if not self._takeover:
            self._catch_up()
        self._steps.append({verb: value})

    def _catch_up(self) -> None:
        if self._unplayed >= SHORTEST_WAIT:
            self._steps.append({"wait": self._take_time()})

    def _take_time(self) -> str:
        duration, self._unplayed = self._unplayed, 0
        return format_duration(duration)

    def _note(self, note: str) -> None:
        self._notes[note] = None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
