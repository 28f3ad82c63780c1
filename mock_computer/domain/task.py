"""A session's agent task, which holds its memory, its event log and all its work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mock_computer.domain import ids
from mock_computer.domain.events import EventLog, Fact, FactKind, Generation, TaskState
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.records import Record
from mock_computer.domain.results import CANCELED
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.times import HOUR, rfc3339
from mock_computer.domain.work import Leg, Work

if TYPE_CHECKING:
    from mock_computer.domain.session import Session

# What a generation never shows isn't logged, so that `gaps: false` leaves no holes.
_UNSEEN: dict[Generation, frozenset[FactKind]] = {
    1: frozenset({"write", "command_started", "command_interrupted"}),
    2: frozenset({"usage_finalized"}),
}

State = TaskState


@dataclass(frozen=True, slots=True)
class Run:
    """A request for work, as the caller sent it."""

    generation: Generation
    goal: str
    context: Any = None
    skills: tuple[str, ...] = ()
    max_tokens: int | None = None
    max_wall_ms: int | None = None
    secrets: Mapping[str, str] = field(default_factory=dict)
    key: str | None = None

    def check_fields(self, session: Session) -> None:
        session.secrets.check(self.secrets)
        for name in self.skills:
            if not session.parent.computer.skills.usable(name):
                reason = (
                    f"names `{name}`, which isn't active or isn't enabled. "
                    "Activate and enable the skill first."
                )
                raise invalid("skills", reason)

    def check_state(self, session: Session) -> None:
        session.project.check_can_open_turn()
        Task.of(session, self.generation)
        session.check_agent_drives()
        session.check_not_busy()

    def context_text(self, redaction: Redaction) -> str:
        if self.context is None or isinstance(self.context, str):
            return redaction.text(self.context or "")
        return redaction.as_json(self.context)


class Task(Record):
    id: str
    parent: Session
    generation: Generation
    created_at: int
    memory: Mapping[str, Any]
    resets: int = 0
    reset_at: int = 0
    attachments: tuple[str, ...] = ()  # all that the agent has been told of

    def attach(self) -> None:
        self.parent.task = self
        self.task_id = self.id  # an author run has a log too, under a task id that isn't its own
        self.log: EventLog
        self.works: list[Work] = []
        self.works_by_key: dict[str, Work] = {}
        self.legs: dict[str, Leg] = {}
        self.thread_id = ids.derived("thread", self.id, self.resets)

    @staticmethod
    def of(session: Session, generation: Generation) -> Task | None:
        """Returns the session's task, if any. The first run decides between `/v1` and `/v2`."""
        task = session.task
        if task and task.generation != generation:
            detail = (
                f"This session's task began on /v{task.generation}. "
                "Keep using those routes, or create a new session."
            )
            raise Problem("stale-task", detail)
        return task

    @staticmethod
    def required(session: Session, generation: Generation) -> Task:
        if task := Task.of(session, generation):
            return task
        raise Problem("task-not-found", "This session has no task yet. Send a `run` first.")

    @classmethod
    def admit(cls, session: Session, run: Run, scenario: str) -> Work:
        """Starts work for a run that has passed its checks."""
        now = session.clock.now()
        session.add_secrets(run.secrets)
        task = session.task
        if task is None:
            task_id = ids.derived("task", session.id)
            task = cls(
                id=task_id, parent=session, generation=run.generation, created_at=now, memory={}
            )
            EventLog.open(task, gaps=session.project.options.gaps)
        task._drop_question()
        redaction = session.secrets.redaction()
        work = Work(
            id=task.next_turn_id(),
            parent=task,
            goal=redaction.text(run.goal),
            context=run.context_text(redaction),
            max_tokens=run.max_tokens,
            max_wall_ms=run.max_wall_ms or HOUR,
            key=run.key,
            scenario=scenario,
        )
        given = {"context": work.context} if work.context else {}
        work.open_leg({"kind": "run", "text": work.goal, **given}, redaction)
        session.world.work_admitted.emit(work, run)
        return work

    @property
    def questions_end_turns(self) -> bool:
        """A question ends a turn on `/v2`, and pauses it on `/v1`."""
        return self.generation == 2

    @property
    def updated_at(self) -> int:
        return max(self.log.facts[-1].at, self.reset_at)

    @property
    def state(self) -> tuple[TaskState, str | None]:
        """The state and, while paused, the reason."""
        work = self.works[-1]
        if not work.in_progress:
            return "idle", None
        if work.question:
            return "paused", "needs_input"
        return ("paused", "human_control") if self.parent.control.human else ("running", None)

    def retains(self, leg: Leg) -> bool:
        """A turn is pruned with the last of its events, unless it is the latest."""
        return leg.last_event_id > self.log.pruned_through or leg is self.works[-1].leg

    def next_turn_id(self) -> str:
        return ids.derived("turn", self.id, len(self.legs))

    def reset(self) -> None:
        self.parent.check_not_busy()
        self._drop_question()
        self.memory = {}
        self.resets += 1
        self.reset_at = self.parent.clock.now()
        self.thread_id = ids.derived("thread", self.id, self.resets)

    def remember(self, facts: Mapping[str, Any]) -> None:
        redacted = self.parent.secrets.redaction().strings(dict(facts), keys=True)
        self.memory = {**self.memory, **redacted}

    def take_new_attachments(self) -> list[str]:
        news, self.parent.new_attachments = self.parent.new_attachments, {}
        for attachment in news.values():
            attachment.forget()
        if news:
            self.attachments = tuple(dict.fromkeys((*self.attachments, *news)))
        return list(news)

    def note_control_change(self, trigger: str) -> None:
        session, work = self.parent, self.works[-1]
        now = session.clock.now()
        data = {
            "computer_epoch": session.parent.control_epoch,
            "trigger": trigger,
            "changed_at": rfc3339(now),
        }
        fact = Fact("controller_changed", now, data)
        if work.in_progress and not work.question:
            fact.task_state, fact.reason = self.state
        self.append(fact)
        work.update()

    def append(self, fact: Fact, redaction: Redaction | None = None) -> None:
        """Logs a fact under the current turn, unless the fact names an earlier one."""
        if fact.kind in _UNSEEN[self.generation]:
            return
        control, work = self.parent.control, self.works[-1]
        fact.thread_id = self.thread_id
        fact.controller, fact.mode_epoch = control.controller, control.mode_epoch
        if redaction and redaction.names:
            fact.redactions = tuple(sorted(redaction.names))
        current = work.in_progress and not fact.turn_id
        if current:
            fact.turn_id = work.turn_id
        self.log.append(fact)
        if current:
            work.leg.cover(fact)

    def _drop_question(self) -> None:
        """A question that ended its turn can't be answered once the agent has moved on."""
        if work := self.parent.work:
            work.stop(CANCELED)
