"""Author runs (learn, teach and refine). Each drafts a skill, separately from the agent's work."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from mock_computer.domain import ids
from mock_computer.domain.clock import Timer
from mock_computer.domain.events import EventLog, Fact
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.results import Ending, Tokens, WorkResult, WorkUsage
from mock_computer.domain.skills import RESERVED_NAMES

if TYPE_CHECKING:
    from mock_computer.domain.session import Session

Outcome = Literal["draft_registered", "clarification_requested", "not_reusable"]
Kind = Literal["learn", "teach", "refine"]


@dataclass(frozen=True, slots=True)
class Lesson:
    """What an author run produces after a turn. A missing name or body is generated."""

    outcome: Outcome = "draft_registered"
    name: str | None = None
    body: str | None = None
    questions: tuple[str, ...] = ("What should this skill do differently next time?",)
    takes: int = 0


class AuthorRun(Record):
    id: str
    parent: Session
    kind: Kind
    started_at: int
    handoff_id: str | None = None
    over: bool = False

    def attach(self) -> None:
        self.parent.author_runs[self.id] = self
        self.log: EventLog
        self.task_id = ids.derived("task", self.id)
        self._timer: Timer | None = None

    @classmethod
    def learn(cls, session: Session) -> AuthorRun:
        session.check_not_busy()
        if session.task is None:
            raise Problem(
                "task-not-found",
                "`learn` needs a finished turn to draft a skill from. Run one first.",
            )
        return cls._start(session, "learn", session.task.works[-1].goal)

    @classmethod
    def teach(cls, session: Session, goal: str, handoff_id: str | None) -> AuthorRun:
        control = session.control
        if not control.handoffs:
            detail = (
                "`teach` needs a handoff to draft a skill from. "
                "Take control and hand it back first."
            )
            raise Problem("handoff-not-found", detail)
        handoff = control.handoff(handoff_id or next(reversed(control.handoffs)))
        return cls._start(session, "teach", goal, handoff_id=handoff.id)

    @classmethod
    def refine(cls, session: Session, name: str, number: int, guidance: str) -> AuthorRun:
        base = session.parent.computer.skills.version(name, number)
        return cls._start(session, "refine", guidance, name=name, opening=base.body.rstrip())

    @classmethod
    def _start(
        cls,
        session: Session,
        kind: Kind,
        subject: str,
        *,
        handoff_id: str | None = None,
        name: str | None = None,
        opening: str | None = None,
    ) -> AuthorRun:
        session.project.check_can_open_turn()
        if any(not run.over for run in session.author_runs.values()):
            detail = (
                "This session has an author run in progress. Wait for its result, or cancel it."
            )
            raise Problem("author-in-flight", detail)
        redaction = session.secrets.redaction()
        subject = redaction.text(subject)
        works = reversed(session.task.works) if session.task else ()
        lesson = next((work.lesson for work in works if not work.in_progress), Lesson())
        skill = name or lesson.name or _slug(subject)
        summary = " ".join(subject.split())
        opening = opening or f"---\nname: {skill}\ndescription: {summary}\n---"
        body = lesson.body or f"{opening}\n\n{subject}\n"

        run_id = ids.derived("author", session.id, len(session.author_runs))
        now = session.clock.now()
        run = cls(id=run_id, parent=session, kind=kind, started_at=now, handoff_id=handoff_id)
        EventLog.open(run, gaps=session.project.options.gaps)
        message = {"kind": "run", "text": subject, "attachments": []}
        run._log(Fact("input", now, message, redactions=tuple(sorted(redaction.names))))
        run._log(Fact("status", now, {"state": "running"}, task_state="running"))
        session.note_activity()
        run._timer = Timer(session.clock, lambda: run._conclude(lesson, skill, body))
        if lesson.takes:
            run._timer.set(now + lesson.takes)
        else:
            run._conclude(lesson, skill, body)
        return run

    def end(self, ending: Ending, author: dict[str, Any] | None = None) -> None:
        if self.over:
            return
        self.over = True
        if self._timer:
            self._timer.cancel()
        if self.handoff_id:
            author = {**(author or {}), "handoff_id": self.handoff_id}
        now = self.parent.clock.now()
        usage = WorkUsage(Tokens(), now - self.started_at, now - self.started_at)
        result = WorkResult(ending, usage, author=author)
        self._log(Fact("result", now, {}, task_state="idle", result=result))

    def _conclude(self, lesson: Lesson, skill: str, body: str) -> None:
        if lesson.outcome == "draft_registered":
            shelf = self.parent.parent.computer.skills
            draft = shelf.draft(skill, body, f"Drafted by {self.kind}.", self.kind)
            summary = f"Registered version {draft.number} of {skill} as a draft."
            self.end(Ending(lesson.outcome, "ok", summary), {"draft": draft.describe()})
        elif lesson.outcome == "clarification_requested":
            ending = Ending(lesson.outcome, "partial", "The skill needs some answers first.")
            self.end(ending, {"questions": list(lesson.questions)})
        else:
            self.end(Ending(lesson.outcome, "ok", "Nothing here would make a reusable skill."))

    def _log(self, fact: Fact) -> None:
        control = self.parent.control
        fact.turn_id, fact.thread_id = ids.derived("turn", self.id), ids.derived("thread", self.id)
        fact.controller, fact.mode_epoch = control.controller, control.mode_epoch
        self.log.append(fact)


def _slug(text: str) -> str:
    words = re.findall(r"[a-z0-9]+", re.sub(r"\[scenario:[^\]]*\]", "", text).lower())
    slug = "-".join(words[:6])[:64]
    return slug if slug and slug not in RESERVED_NAMES else "learned-skill"
