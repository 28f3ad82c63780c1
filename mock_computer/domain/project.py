"""A project: one isolated account, with its own clock, Computers and sandboxes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mock_computer.domain import ids
from mock_computer.domain.clock import MANUAL_START, Clock
from mock_computer.domain.computer import Computer, Grant
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.problems import CodedProblem, Problem
from mock_computer.domain.records import Record
from mock_computer.domain.results import Ending
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.signals import Signal

if TYPE_CHECKING:
    from mock_computer.domain.diagnostics import Diagnostic
    from mock_computer.domain.session import Session
    from mock_computer.domain.world import World

# Apps tell this limit from a lack of credits by the words "monthly spend limit".
_SPENT = "The project's monthly spend limit is used up. Raise it to go on."


class ProjectState(Record):
    """`token`, `sandbox_id` and `computer_id` belong to the project's first Computer."""

    id: str
    parent: World
    options: ProjectConfig
    api_key: str
    token: str
    sandbox_id: str
    computer_id: str
    life: str  # random, and new after a reset: it names the folder
    spend_limit_reached: bool = False

    def attach(self) -> None:
        self.world.projects[self.id] = self.world.projects_by_key[self.api_key] = self
        self.clock: Clock
        self.computers: dict[str, Computer] = {}
        self.sandboxes: dict[str, Sandbox] = {}
        self.sandboxes_by_create_id: dict[str, Sandbox] = {}
        self.grants: dict[str, Grant] = {}
        self.diagnostics: dict[str, Diagnostic] = {}
        self.diagnostics_by_key: dict[str, Diagnostic] = {}
        self.scenarios: dict[str, AddedScenario] = {}
        self.sessions_with_secrets: dict[Session, None] = {}  # ordered, so masking repeats
        self.open_gates: set[str] = set()
        self.gate_opened: Signal[[]] = Signal()

    @classmethod
    def open(
        cls,
        world: World,
        options: ProjectConfig,
        *,
        project_id: str,
        api_key: str,
        token: str,
        sandbox_id: str | None = None,
        computer_id: str | None = None,
    ) -> ProjectState:
        project = cls(
            id=project_id,
            parent=world,
            options=options,
            api_key=api_key,
            token=token,
            sandbox_id=sandbox_id or Sandbox.new_id(),
            computer_id=computer_id or ids.derived_uuid7(MANUAL_START, options.seed),
            life=ids.random(size=8),
        )
        Clock(parent=project)
        computer = Computer(
            id=project.computer_id, parent=project, revision=1, sandbox_id=project.sandbox_id
        )
        Sandbox.start(project, project.sandbox_id).bind(computer, token)
        world.project_opened.emit(project)
        return project

    def close(self) -> None:
        self.world.project_closing.emit(self)
        self.removed = True
        for sandbox in self.sandboxes.values():
            sandbox.release(lost=True)
            sandbox.leave_indexes()
        self.clock.stop()
        del self.world.projects[self.id], self.world.projects_by_key[self.api_key]
        self.forget()
        self.world.files_discarded.emit(self)
        self.world.project_closed.emit(self)

    def replace_credentials(self, api_key: str, token: str) -> None:
        del self.world.projects_by_key[self.api_key], self.world.tokens[self.token]
        sandbox = self.sandboxes[self.sandbox_id]
        self.api_key = api_key
        self.token = sandbox.token = token
        self.world.projects_by_key[api_key] = self
        self.world.tokens[token] = sandbox

    def first_sandbox(self) -> Sandbox:
        """Returns the sandbox in which the first Computer runs, or last ran."""
        latest = self.computers[self.computer_id].sandbox_id
        return self.sandboxes.get(latest or "") or self.sandboxes[self.sandbox_id]

    def sandbox(self, sandbox_id: str) -> Sandbox:
        sandbox = self.sandboxes.get(sandbox_id)
        if sandbox is None or sandbox.state == "released":
            raise Problem(
                "sandbox-not-found", "There is no running sandbox with this id. Create a new one."
            )
        return sandbox

    def computer(self, computer_id: str) -> Computer:
        computer = self.computers.get(computer_id)
        if computer is None or computer.deleted:
            raise Problem("not-found", "This Computer is unknown or was deleted. Create a new one.")
        return computer

    def check_capacity(self) -> None:
        """The sandbox that a project starts with isn't counted, since no client asked for it."""
        if (limit := self.options.max_computers) is None:
            return
        taken = (s for s in self.sandboxes.values() if s.state != "released")
        if sum(sandbox.id != self.sandbox_id for sandbox in taken) >= limit:
            detail = (
                f"This project has reached its limit on running Computers ({limit}). "
                "Stop one first."
            )
            raise CodedProblem("COMPUTER_CAPACITY_EXCEEDED", detail)

    def check_can_spend(self) -> None:
        if self.spend_limit_reached:
            raise CodedProblem("SPEND_LIMIT_REACHED", _SPENT)

    def check_can_open_turn(self) -> None:
        if self.spend_limit_reached:
            raise Problem("lease-expired", _SPENT, reason="spend_limit_reached")

    def reach_spend_limit(self) -> None:
        self.spend_limit_reached = True
        ending = Ending.because("spend_limit_reached", _SPENT)
        for sandbox in self.sandboxes.values():
            for session in sandbox.sessions.values():
                if session.work and session.busy:
                    session.work.stop(ending)
                for run in session.author_runs.values():
                    run.end(ending)

    def open_gate(self, name: str) -> None:
        self.open_gates.add(name)
        self.gate_opened.emit()


class AddedScenario(Record):
    """A scenario that came through the admin API."""

    id: str
    parent: ProjectState
    text: str

    def attach(self) -> None:
        self.parent.scenarios[self.id] = self
        self.loaded: Any = None  # the scenario library's parsed form

    def remove(self) -> None:
        del self.parent.scenarios[self.id]
        self.forget()
