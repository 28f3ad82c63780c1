"""A session: one agent task, browser, shell and set of files in a sandbox."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from mock_computer.domain import ids
from mock_computer.domain.browser import Browser
from mock_computer.domain.control import Control
from mock_computer.domain.events import EventLog
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.results import CANCELED, RESTARTED
from mock_computer.domain.secrets import Secrets

if TYPE_CHECKING:
    from mock_computer.domain.artifacts import Artifact
    from mock_computer.domain.author import AuthorRun
    from mock_computer.domain.sandbox import Sandbox
    from mock_computer.domain.task import Task
    from mock_computer.domain.work import Work

StoreAccess = Literal["none", "read_only", "read_write"]


class NewAttachment(Record):
    """An attachment that the agent hasn't been told about yet. Its id is its file name."""

    id: str
    parent: Session

    def attach(self) -> None:
        self.parent.new_attachments[self.id] = self


class Session(Record):
    id: str  # everything in the session derives its ids from this one
    parent: Sandbox
    name: str
    label: str
    token: str
    blind: bool
    store_access: StoreAccess
    created_at: int
    active_at: int
    terminal_lost: bool = False

    def attach(self) -> None:
        self.parent.sessions[self.name] = self.world.tokens[self.token] = self
        self.project = self.parent.parent
        self.clock = self.parent.clock
        self.browser: Browser
        self.control: Control
        self.task: Task | None = None
        self.artifacts: dict[str, Artifact] = {}
        self.new_attachments: dict[str, NewAttachment] = {}
        self.author_runs: dict[str, AuthorRun] = {}
        self.secrets = Secrets()
        self.armed_scenarios: set[str] = set()

    @classmethod
    def open(
        cls,
        sandbox: Sandbox,
        name: str | None,
        *,
        label: str = "",
        browser: bool = True,
        blind: bool = False,
        store_access: StoreAccess = "none",
    ) -> Session:
        options, computer = sandbox.parent.options, sandbox.computer
        if name in sandbox.sessions:
            raise Problem(
                "session-name-taken",
                f"A session named `{name}` already exists. Use it, or choose another name.",
            )
        if len(sandbox.sessions) >= options.max_sessions:
            detail = (
                f"This Computer has reached its limit on sessions ({options.max_sessions}). "
                "Destroy one first."
            )
            raise Problem("session-limit", detail)
        attempt = earlier_attempts = computer.uses_of("")
        while name is None or name in sandbox.sessions:
            attempt += 1
            made_up = ids.derived_name(options.seed, attempt)
            name = made_up if name is None else f"{made_up}-{attempt}"
        session_id = ids.derived(
            "sess", options.seed, computer.id, name, computer.uses_of(name) + 1
        )
        sandbox.world.session_opening.emit(sandbox, session_id)

        if attempt > earlier_attempts:
            computer.count_uses_of("", attempt - earlier_attempts)
        computer.count_uses_of(name, 1)
        now = sandbox.clock.now()
        session = cls(
            id=session_id,
            parent=sandbox,
            name=name,
            label=label,
            token=ids.random("ps_"),
            blind=blind,
            store_access=store_access,
            created_at=now,
            active_at=now,
        )
        EventLog(parent=Control(parent=session, changed_at=now))
        Browser(parent=session)
        if browser:
            session.browser.open_tab("about:blank")
        sandbox.unsaved = True
        sandbox.world.session_opened.emit(session)
        return session

    @property
    def work(self) -> Work | None:
        """The latest piece of work, unless it is over."""
        latest = self.task.works[-1] if self.task and self.task.works else None
        return None if latest is None or latest.over else latest

    @property
    def busy(self) -> bool:
        return self.work is not None and self.work.in_progress

    @property
    def keeps_awake(self) -> bool:
        if self.control.human:  # whose control could otherwise last for ever
            return not self.control.idle_paused
        return self.work is not None and self.work.question is None

    def artifact(self, artifact_id: str) -> Artifact:
        if artifact := self.artifacts.get(artifact_id):
            return artifact
        raise Problem(
            "artifact-not-found",
            "This session has no artifact with this id. `GET /artifacts` lists them.",
        )

    def check_alive(self) -> None:
        """Call this after an `await`, because the session may have ended during it."""
        if self.removed:
            raise Problem("session-not-found", "The session ended during this request.")

    def check_agent_drives(self) -> None:
        if self.control.human:
            detail = "A person has control of this session. Try again after they hand it back."
            raise Problem("control-not-held", detail)

    def check_not_busy(self) -> None:
        if self.busy:
            raise Problem(
                "session-busy", "A turn is in progress. Steer, answer or cancel it first."
            )

    def note_activity(self) -> None:
        self.active_at = self.clock.now()
        self.parent.note_activity()

    def add_secrets(self, added: Mapping[str, str]) -> None:
        """This can fail, so call it before any other part of a change."""
        if added:
            self.world.secrets_adding.emit(self, added)
            self.secrets.add(added)
            self.project.sessions_with_secrets[self] = None

    def add_attachment(self, name: str) -> None:
        name = self.secrets.redaction().text(name)
        if name not in self.new_attachments:
            NewAttachment(id=name, parent=self)
        self.note_activity()

    def lose_terminal(self) -> None:
        self.terminal_lost = True
        self.world.shells_stopped.emit([self])

    def interrupt_streams(self) -> None:
        for owner in (self.control, self.task, *self.author_runs.values()):
            if owner:
                owner.log.interrupt()

    def restart(self) -> None:
        self.interrupt_streams()
        self.terminal_lost = True
        if self.work:
            self.work.stop(RESTARTED)
        for run in self.author_runs.values():
            run.end(RESTARTED)
        self._drop_secrets()
        self.world.secrets_dropped.emit(self)
        self.control.set_idle_timer()

    def destroy(self, *, clean: bool) -> None:
        self.world.session_ending.emit(self)
        self.world.shells_stopped.emit([self])
        self.close()
        self.parent.unsaved = True
        if self.keeps_awake:  # so the idle countdown starts now
            self.parent.note_activity()
        if clean:
            self.world.files_discarded.emit(self)

    def close(self) -> None:
        if work := self.work:
            work.stop(CANCELED)
            if work.stopping:
                work.finish(CANCELED)
        for run in self.author_runs.values():
            run.end(CANCELED)
        self.interrupt_streams()
        self.control.idle_timer.cancel()
        self._drop_secrets()
        del self.parent.sessions[self.name], self.world.tokens[self.token]
        self.forget()
        self.world.session_closed.emit(self)

    def _drop_secrets(self) -> None:
        self.secrets = Secrets()  # not emptied, since work that is ending still redacts with them
        self.project.sessions_with_secrets.pop(self, None)
