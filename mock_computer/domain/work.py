"""All that the agent does for one run. Each question splits the work into another leg.

A `/v1` turn is the whole work, and a `/v2` turn is one leg. Work ends in two steps. First, `stop`
marks it as ending. Then its player collects the files and calls `finish`.

Each transition is checked against `work_states` first, so an illegal one changes nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from mock_computer.domain import ids
from mock_computer.domain.author import Lesson
from mock_computer.domain.clock import Timer
from mock_computer.domain.events import ActionKind, Fact, interruptions
from mock_computer.domain.records import Record
from mock_computer.domain.results import DeliveredFile, Ending, Tokens, WorkResult, WorkUsage
from mock_computer.domain.secrets import Redaction, Secrets
from mock_computer.domain.signals import Signal
from mock_computer.domain.times import format_duration
from mock_computer.domain.work_states import WorkState, state_after

if TYPE_CHECKING:
    from mock_computer.domain.task import Task


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    status: Literal["open", "answered", "canceled", "dropped"] = "open"
    answer: str | None = None
    next_leg_id: str | None = None


class Leg(Record):
    id: str
    parent: Work
    started_at: int
    ended_at: int | None = None
    first_event_id: int = 0
    last_event_id: int = 0
    tokens: Tokens = Tokens()
    question: Question | None = None
    result: WorkResult | None = None

    def attach(self) -> None:
        self.parent.legs.append(self)
        self.parent.parent.legs[self.id] = self

    def cover(self, fact: Fact) -> None:
        if not self.first_event_id:
            self.first_event_id = fact.id
        self.last_event_id = fact.id


class Work(Record):
    id: str
    parent: Task
    goal: str
    context: str
    max_tokens: int | None
    max_wall_ms: int
    key: str | None
    scenario: str
    state: WorkState = "starting"
    ending: Ending | None = None  # that it was stopped with
    tokens: Tokens = Tokens()
    active_ms: int = 0
    active_since: int | None = None
    named_files: tuple[str, ...] = ()  # what to deliver if the server dies meanwhile
    lesson: Lesson = Lesson()

    def attach(self) -> None:
        task = self.parent
        task.works.append(self)
        if self.key:
            task.works_by_key[self.key] = self
        self.number = len(task.works)
        self.session = task.parent
        self.clock = self.session.clock
        self.legs: list[Leg] = []
        self.changed: Signal[[]] = Signal()
        self.waiting_for = ""  # in words, for people
        self.awaited_gate: str | None = None
        self.awaited_moment: int | None = None  # at which a timed wait will end
        # As the caller sent them, so never stored.
        self.steers: list[str] = []
        self.latest_answer: str | None = None
        self._last_secrets: Secrets | None = None
        self._budget = Timer(self.clock, self._run_out_of_time)

    @property
    def leg(self) -> Leg:
        return self.legs[-1]

    @property
    def turn_id(self) -> str:
        return self.leg.id if self.parent.questions_end_turns else self.id

    @property
    def question(self) -> Question | None:
        asking = self.state in ("paused_at_question", "ended_at_question")
        return self.leg.question if asking else None

    @property
    def stopping(self) -> Ending | None:
        """The ending that was requested, while the work is still stopping."""
        return self.ending if self.state in ("stopping", "stopping_before_start") else None

    @property
    def over(self) -> bool:
        return self.state == "over"

    @property
    def under_way(self) -> bool:
        """Whether a turn has started and is still in progress."""
        return self.state in ("running", "paused_at_question", "stopping")

    @property
    def in_progress(self) -> bool:
        """Whether its latest turn has yet to get a result."""
        return self.state not in ("ended_at_question", "over")

    @property
    def usage(self) -> WorkUsage:
        """The usage of the current turn so far."""
        if self.leg.result:
            return self.leg.result.usage
        now = self.clock.now()
        if self.parent.questions_end_turns:
            tokens, started_at = self.leg.tokens, self.leg.started_at
        else:
            tokens, started_at = self.tokens, self.legs[0].started_at
        return WorkUsage(tokens, now - started_at, self._active_until(now))

    def open_leg(self, message: dict[str, Any], redaction: Redaction) -> None:
        Leg(id=self.parent.next_turn_id(), parent=self, started_at=self.clock.now())
        attachments = redaction.strings(self.parent.take_new_attachments())
        self._log_input(message | {"attachments": attachments}, redaction)

    def begin(self) -> None:
        self.state = state_after(self.state, "begin")
        self._log_running()

    def steer(self, text: str, secrets: Mapping[str, str]) -> None:
        self.state = state_after(self.state, "steer")
        self.session.add_secrets(secrets)
        self.steers.append(text)
        redaction = self.session.secrets.redaction()
        message = {"kind": "steer", "text": redaction.text(text), "attachments": []}
        self._log_input(message, redaction)
        self.changed.emit()

    def answer(self, text: str, secrets: Mapping[str, str]) -> None:
        state, question = state_after(self.state, "answer"), self.question
        assert question
        self.session.add_secrets(secrets)
        self.state = state
        self.latest_answer = text
        redaction = self.session.secrets.redaction()
        shown = redaction.text(text)
        self.leg.question = replace(
            question, status="answered", answer=shown, next_leg_id=self.parent.next_turn_id()
        )
        self.open_leg({"kind": "answer", "text": shown}, redaction)
        self._log_running()

    def report(self, kind: ActionKind, texts: dict[str, Any], /, **structure: object) -> None:
        """Logs an action of the agent. Secrets are redacted only from `texts`."""
        self.state = state_after(self.state, "act")
        redaction = None
        if (secrets := self.session.secrets).names_by_value:
            texts = (redaction := secrets.redaction()).strings(texts)
        self.parent.append(Fact(kind, self.clock.now(), texts | structure), redaction)

    def spend(self, tokens: Tokens) -> None:
        self.state = state_after(self.state, "act")
        self.settle(tokens, self.leg)

    def settle(self, tokens: Tokens, leg: Leg) -> None:
        """Adds what was spent during `leg`, even if its turn has ended since."""
        self.tokens += tokens
        leg.tokens += tokens
        last, turn_id = (leg, leg.id) if self.parent.questions_end_turns else (self.leg, self.id)
        if last.result:
            usage = replace(last.result.usage, tokens=last.result.usage.tokens + tokens)
            last.result = replace(last.result, usage=usage)
            self.parent.append(Fact("usage", self.clock.now(), {}, turn_id=turn_id, usage=usage))
        else:
            self.parent.append(Fact("usage", self.clock.now(), {}, usage=self.usage))
        if self.in_progress and self.max_tokens is not None and self.tokens.total > self.max_tokens:
            summary = f"The turn used more than its budget of {self.max_tokens} tokens."
            self.stop(Ending.because("budget", summary))

    def ask(self, text: str, details: dict[str, Any], files: tuple[DeliveredFile, ...]) -> None:
        ends_turn = self.parent.questions_end_turns
        state = state_after(self.state, "ask_and_end_turn" if ends_turn else "ask")
        redaction = self.session.secrets.redaction()
        question = Question(ids.derived("ask", self.leg.id), redaction.text(text))
        self.leg.question = question
        if ends_turn:
            self._end_leg(Ending("needs_input", "partial", question.text), files, redaction)
            self.state = state
        else:
            self.state = state
            data = {"request_id": question.id, "question": question.text}
            fact = Fact("question", self.clock.now(), data | redaction.strings(details))
            fact.task_state, fact.reason = self.parent.state
            self.parent.append(fact, redaction)
        self.session.note_activity()
        self.update()

    def stop(self, ending: Ending) -> None:
        if (state := state_after(self.state, "stop")) == self.state:
            return
        self.ending = ending
        # Secrets may be gone by the time of `finish`, and a file's name can hold one.
        self._last_secrets = self.session.secrets
        if self.question and self.question.status == "open":
            self.leg.question = replace(self.question, status="dropped")
        self.state = state
        self.update()

    def finish(self, ending: Ending, files: tuple[DeliveredFile, ...] = ()) -> None:
        state = state_after(self.state, "finish")
        redaction = self.redaction()
        findings = tuple(
            (redaction.text(k), redaction.strings(v, keys=True)) for k, v in ending.findings
        )
        ending = replace(ending, summary=redaction.text(ending.summary), findings=findings)
        self._end_leg(ending, files, redaction)
        self.state = state
        self.steers, self.latest_answer, self._last_secrets = [], None, None
        self.session.note_activity()
        self.update()

    def redaction(self) -> Redaction:
        return (self._last_secrets or self.session.secrets).redaction()

    def update(self) -> None:
        """Starts or stops the time budget to match the state, and notifies waiters."""
        now = self.clock.now()
        self.active_ms = self._active_until(now)
        if self.state == "running" and not self.session.control.human:
            self.active_since = now
            self._budget.set(now + self.max_wall_ms - self.active_ms)
        else:
            self.active_since = None
            self._budget.cancel()
        self.changed.emit()

    def _active_until(self, now: int) -> int:
        return self.active_ms + (0 if self.active_since is None else now - self.active_since)

    def _run_out_of_time(self) -> None:
        summary = f"The turn ran out of its {format_duration(self.max_wall_ms)} of working time."
        self.stop(Ending.because("timeout", summary))

    def _log_input(self, message: dict[str, Any], redaction: Redaction) -> None:
        self.parent.append(Fact("input", self.clock.now(), message), redaction)
        self.session.note_activity()

    def _log_running(self) -> None:
        self.parent.append(
            Fact("status", self.clock.now(), {"state": "running"}, task_state="running")
        )
        self.update()

    def _end_leg(
        self, ending: Ending, files: tuple[DeliveredFile, ...], redaction: Redaction
    ) -> None:
        now = self.clock.now()
        files = tuple(replace(file, path=redaction.text(file.path)) for file in files)
        result = WorkResult(ending, self.usage, files)
        log = self.parent.log
        for fact in interruptions(log.facts[log.position_after(self.leg.first_event_id) :], now):
            self.parent.append(fact)
        self.parent.append(Fact("usage_finalized", now, {}, usage=result.usage))
        self.parent.append(Fact("result", now, {}, task_state="idle", result=result), redaction)
        self.leg.result = result
        self.leg.ended_at = now
