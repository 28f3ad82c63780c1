"""A sandbox: one run of a Computer, from creation to release."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from mock_computer.domain import ids
from mock_computer.domain.clock import Timer
from mock_computer.domain.computer import CaptureKey, Computer, Grant, Snapshot
from mock_computer.domain.options import STOP_BEFORE_DEADLINE
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.session import Session
from mock_computer.domain.signals import Signal

if TYPE_CHECKING:
    from mock_computer.domain.artifacts import Orphan
    from mock_computer.domain.project import ProjectState
    from mock_computer.domain.store import Link

State = Literal[
    "pending", "running", "paused", "failed", "finished", "saving", "stopping", "released"
]
FailedState = Literal["Failed", "SaveFailed", "Unavailable"]  # as Pine reports a failed sandbox
_WINDING_DOWN = ("saving", "stopping")  # toward a release, since `active_at`
STOPPED = ("finished", *_WINDING_DOWN)


class Sandbox(Record):
    id: str
    parent: ProjectState
    created_at: int
    active_at: int
    pod_uid: str
    boot_id: str
    pod_key: str  # hex of the X25519 private key
    metadata: dict[str, str]
    create_id: str | None = None
    idle_timeout: int | None = None
    state: State = "running"
    failure: str | None = None  # the reason, once it has failed
    failed_state: FailedState = "Failed"
    stop_id: str | None = None  # the client's id for its stop request
    revision: int = 1  # changes with the state or the idle timeout, and with nothing else

    computer_id: str | None = None
    token: str | None = None
    attach_epoch: int = 0
    capture_key: CaptureKey | None = None
    ephemeral: bool = False
    unsaved: bool = True
    next_save_fails: bool = False

    control_epoch: int = 0
    download_count: int = 0
    tokens_rejected: bool = False
    lease_expired: bool = False
    last_tokens: tuple[str, ...] = ()  # of its sessions at release, to tell them that it is gone

    def attach(self) -> None:
        self.parent.sandboxes[self.id] = self.world.sandboxes[self.id] = self
        if self.create_id:
            self.parent.sandboxes_by_create_id[self.create_id] = self
        self.world.tokens.update(dict.fromkeys(self._tokens(), self))
        self.clock = self.parent.clock
        self.sessions: dict[str, Session] = {}
        self.orphans: dict[str, Orphan] = {}
        self.links: dict[str, Link] = {}
        self.changed: Signal[[]] = Signal()
        self._stop_timer = Timer(self.clock, self._stop_if_due)
        self._phase_timer = Timer(self.clock, self._end_phase)

    @staticmethod
    def new_id() -> str:
        return ids.random("sbx-", 8)

    @classmethod
    def start(
        cls,
        project: ProjectState,
        sandbox_id: str,
        *,
        metadata: dict[str, str] | None = None,
        create_id: str | None = None,
        idle_timeout: int | None = None,
        pending: bool = False,
    ) -> Sandbox:
        now = project.clock.now()
        sandbox = cls(
            id=sandbox_id,
            parent=project,
            created_at=now,
            active_at=now,
            pod_uid=ids.random("pod-", 8),
            boot_id=ids.random("boot-", 8),
            pod_key=ids.random(size=32),
            metadata=metadata or {},
            create_id=create_id,
            idle_timeout=idle_timeout,
            state="pending" if pending else "running",
        )
        sandbox._set_timers()
        project.world.sandbox_started.emit(sandbox)
        return sandbox

    @property
    def computer(self) -> Computer:
        if self.computer_id is None:
            raise Problem("not-bound", "No Computer is bound to this sandbox yet. Bind it first.")
        return self.parent.computers[self.computer_id]

    def bind(self, computer: Computer, token: str, grant: Grant | None = None) -> None:
        self.computer_id = computer.id
        self.token = token
        self.world.tokens[token] = self
        self.attach_epoch = grant.revision if grant else computer.revision
        if grant:
            self.capture_key = grant.key
            self.ephemeral = grant.key is None

    def session(self, name: str) -> Session:
        if session := self.sessions.get(name):
            return session
        raise Problem(
            "session-not-found",
            "There is no session with this name. Create one with `POST /sessions`.",
        )

    def capture(self) -> tuple[Snapshot, bool]:
        """Saves the state. Also returns whether it skipped that because nothing had changed."""
        if self.ephemeral:
            raise Problem("capture-not-enabled", "An ephemeral Computer has no state to save.")
        computer = self.computer
        if self.next_save_fails:
            self.next_save_fails = False
            raise Problem("capture-failed", "The Computer's state was not saved. Try again.")
        # A sandbox that is still running after its successor has saved must not undo that save.
        if (last := computer.snapshot) and (
            not self.unsaved or last.attach_epoch > self.attach_epoch
        ):
            return last, True
        tabs = [tab for session in self.sessions.values() for tab in session.browser.tabs]
        computer.snapshot = Snapshot(
            id=ids.random("snap_", 10),
            attach_epoch=self.attach_epoch,
            key=self.capture_key,
            secret=ids.random(size=32),
            size=1024 + sum(len(tab.url) for tab in tabs),
        )
        self.unsaved = False
        return computer.snapshot, False

    def finish(self) -> None:
        """Saves the state and ends all sessions. The sandbox remains until it is released."""
        self._save_at_end()
        self._shut_down()

    def _save_at_end(self) -> None:
        if self.state in ("running", "paused") and self.computer_id and not self.ephemeral:
            self.capture()

    def _shut_down(self) -> None:
        self._end_sessions(lost=False)
        self._enter("finished")

    def stop(self, stop_id: str | None = None) -> None:
        if self.state in _WINDING_DOWN:
            return
        self.stop_id = stop_id
        with suppress(Problem):  # at Pine, a stop succeeds even if its save fails
            self._save_at_end()
        self._shut_down()
        if self.parent.options.sandbox_stop:
            self.active_at = self.clock.now()
            self._enter("saving")
        else:
            self.release()

    def _end_phase(self) -> None:
        if self.state == "pending":
            self._run()
        elif self.state == "saving":
            self._enter("stopping")
        else:
            self.release()

    def fail(self, reason: str, state: FailedState = "Failed") -> None:
        """Ends all sessions without a save. The sandbox remains until it is released."""
        self._end_sessions(lost=True)
        self.failure, self.failed_state = reason, state
        self._enter("failed")

    def release(self, *, lost: bool = False) -> None:
        if self.state == "released":
            return
        self._end_sessions(lost=lost)
        for belonging in (*self.orphans.values(), *self.links.values()):
            belonging.forget()
        self.orphans.clear()
        self.links.clear()
        self._enter("released")
        self.world.files_discarded.emit(self)

    def pause(self) -> None:
        if self.state != "running":
            raise Problem("invalid-transition", "Only a running sandbox can be paused.", status=409)
        for session in self.sessions.values():
            session.interrupt_streams()
        self._enter("paused")

    def resume(self) -> None:
        if self.state != "paused":
            raise Problem("invalid-transition", "Only a paused sandbox can be resumed.", status=409)
        self._run()

    def _run(self) -> None:
        self.active_at = self.clock.now()
        self._enter("running")

    def restart_services(self) -> None:
        self.boot_id = ids.random("boot-", 8)
        self.pod_key = ids.random(size=32)
        self.world.shells_stopped.emit(list(self.sessions.values()))
        for session in self.sessions.values():
            session.restart()
        self._set_timers()

    def leave_indexes(self) -> None:
        del self.world.sandboxes[self.id]
        for token in self._tokens():
            del self.world.tokens[token]

    def _tokens(self) -> tuple[str, ...]:
        return (self.token, *self.last_tokens) if self.token else ()

    def _end_sessions(self, *, lost: bool) -> None:
        sessions = list(self.sessions.values())
        self.world.shells_stopped.emit(sessions)
        for session in sessions:
            if not lost:
                self.world.session_ending.emit(session)
            session.interrupt_streams()
            session.close()
            self.world.tokens[session.token] = self
        self.last_tokens += tuple(session.token for session in sessions)

    def _enter(self, state: State) -> None:
        self.state = state
        self._revise()

    def _revise(self) -> None:
        self.revision += 1
        self._set_timers()
        self.changed.emit()

    def note_activity(self) -> None:
        self.active_at = self.clock.now()
        self.unsaved = True
        self._set_stop_timer()

    def set_idle_timeout(self, idle_timeout: int) -> None:
        if not self.parent.options.lifecycle:
            detail = (
                "This project has no lifecycle policy, so an idle timeout can't be changed. "
                "Set `timeout` when you create the sandbox."
            )
            raise Problem("invalid-transition", detail, status=409)
        if self.idle_timeout is None or self.state in ("failed", *STOPPED):
            detail = "Only a live sandbox that was created with a `create_id` has an idle timeout."
            raise Problem("invalid-transition", detail, status=409)
        if idle_timeout != self.idle_timeout:
            self.idle_timeout = idle_timeout
            self.active_at = self.clock.now()
            self._revise()

    @property
    def deadline(self) -> int | None:
        options = self.parent.options
        ages = options.lifecycle and self.idle_timeout is not None
        return self.created_at + options.max_age if ages else None

    @property
    def stop_for_age(self) -> int | None:
        return None if self.deadline is None else self.deadline - STOP_BEFORE_DEADLINE

    def grow_older(self, by: int) -> None:
        self.created_at -= by
        self._set_timers()

    @property
    def stop_at(self) -> int | None:
        busy = any(session.keeps_awake for session in self.sessions.values())
        return self._stop_time(held=busy or self.state in ("pending", "paused"))

    def _stop_time(self, *, held: bool) -> int | None:
        if self.idle_timeout is None or self.state in ("failed", "released", *_WINDING_DOWN):
            return None
        times = [] if held else [self.active_at + self.idle_timeout]
        if (for_age := self.stop_for_age) is not None:
            times.append(for_age)
        return min(times, default=None)

    def _set_timers(self) -> None:
        options = self.parent.options
        phase_ends = {
            "pending": self.created_at + options.sandbox_start,
            "saving": self.active_at + options.sandbox_stop // 2,
            "stopping": self.active_at + options.sandbox_stop,
        }
        if self.state in phase_ends:
            self._phase_timer.set(phase_ends[self.state])
        else:
            self._phase_timer.cancel()
        self._set_stop_timer()

    def _set_stop_timer(self) -> None:
        # Set for the earliest possible moment; what holds the stop off is looked at only then.
        if (earliest := self._stop_time(held=False)) is None:
            self._stop_timer.cancel()
        else:
            self._stop_timer.set(earliest)

    def _stop_if_due(self) -> None:
        if (stop_at := self.stop_at) is not None:
            if stop_at <= self.clock.now():
                self.stop()
            else:
                self._stop_timer.set(stop_at)
