"""Tracks whether the agent or a person controls a session."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mock_computer.domain.clock import Timer
from mock_computer.domain.events import ControlKind, Controller, EventLog, Fact
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Receipt, Record
from mock_computer.domain.times import MINUTE, rfc3339

if TYPE_CHECKING:
    from mock_computer.domain.session import Session

IDLE_LIMIT = 15 * MINUTE


class Control(Record):
    id: str = "control"
    parent: Session
    changed_at: int
    controller: Controller = "agent"
    mode_epoch: int = 0  # this session's changes; the sandbox counts all sessions'
    version: int = 1
    idle_paused: bool = False
    idle_deadline: int | None = None
    next_handoff_fails: bool = False

    def attach(self) -> None:
        self.parent.control = self
        self.log: EventLog
        self.handoffs: dict[str, Handoff] = {}
        self.receipts: dict[str, Receipt] = {}
        self.idle_timer = Timer(self.parent.clock, lambda: self.update("idle_timeout", "agent"))

    @property
    def human(self) -> bool:
        return self.controller == "human"

    def update(
        self,
        trigger: str,
        controller: Controller | None = None,
        *,
        idle_paused: bool | None = None,
        idle_deadline: int | None = None,
    ) -> None:
        now = self.parent.clock.now()
        taken = controller == "human" and not self.human
        if taken:  # one session of a Computer is under human control at a time
            for other in self._in_sandbox():
                if other.human:
                    other.update(trigger, "agent")
        if controller and controller != self.controller:
            self._switch(controller, trigger, now)
        before = (self.idle_paused, self.idle_deadline)
        if idle_paused is not None and idle_paused != self.idle_paused:
            self.idle_paused = idle_paused
            if self.human:  # which holds the sandbox's idle countdown off only while unpaused
                self.parent.note_activity()
            if not idle_paused and self.idle_deadline is not None and self.idle_deadline <= now:
                self.idle_deadline = now + IDLE_LIMIT
        if idle_deadline is not None and self.human:
            self.idle_deadline = idle_deadline
        if taken or (self.idle_paused, self.idle_deadline) != before:
            self.version += 1
            deadline = None if self.idle_deadline is None else rfc3339(self.idle_deadline)
            self._announce("idle_changed", idle_paused=self.idle_paused, idle_deadline=deadline)
        self.set_idle_timer()

    def set_idle_timer(self) -> None:
        if self.idle_deadline is None or self.idle_paused:
            self.idle_timer.cancel()
        else:
            self.idle_timer.set(self.idle_deadline)

    def handoff(self, handoff_id: str) -> Handoff:
        if handoff := self.handoffs.get(handoff_id):
            return handoff
        raise Problem(
            "handoff-not-found", "There is no handoff with this id. `GET /handoffs` lists them."
        )

    def _switch(self, controller: Controller, trigger: str, now: int) -> None:
        session, sandbox = self.parent, self.parent.parent
        spell_began = self.changed_at
        self.controller = controller
        self.changed_at = now
        self.mode_epoch += 1
        self.version += 1
        self.idle_deadline = now + IDLE_LIMIT if self.human else None
        sandbox.control_epoch += 1
        session.note_activity()
        self._announce_switch(trigger)
        if not self.human:
            self.idle_paused = False
            self._record_handoff(spell_began, now)
        if session.task:
            session.task.note_control_change(trigger)

    def _in_sandbox(self) -> list[Control]:
        return [session.control for session in self.parent.parent.sessions.values()]

    def _announce_switch(self, trigger: str) -> None:
        """Tells every session of the Computer. Each event has that session's own controller."""
        controls = self._in_sandbox()
        driven = next((control.parent.name for control in controls if control.human), None)
        for control in controls:
            control._announce(
                "controller_changed",
                controller=control.controller,
                trigger=trigger,
                current_human_session=driven,
            )

    def _record_handoff(self, began: int, now: int) -> None:
        session = self.parent
        handoff_id = f"{session.name}:{session.parent.control_epoch}"
        if self.next_handoff_fails:
            self.next_handoff_fails = False
            failure = {"reason": "snapshot_timeout", "partial": False}
            self._announce("handoff_failed", handoff_id=handoff_id, **failure)
        else:
            url = session.secrets.redaction().text(session.browser.url)
            Handoff(id=handoff_id, parent=self, started_at=began, ended_at=now, url=url)
            self._announce("handoff_completed", handoff_id=handoff_id)

    def _announce(self, kind: ControlKind, **data: object) -> None:
        session = self.parent
        shared = {"session_name": session.name, "epoch": session.parent.control_epoch}
        self.log.append(Fact(kind, session.clock.now(), shared | data))


class Handoff(Record):
    """One finished period of human control."""

    id: str
    parent: Control
    started_at: int
    ended_at: int
    url: str

    def attach(self) -> None:
        self.parent.handoffs[self.id] = self
