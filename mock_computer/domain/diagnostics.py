"""A diagnostic: a saved health check of a Computer, which changes nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.sandbox import STOPPED
from mock_computer.domain.times import DAY

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.project import ProjectState

LIFETIME = 30 * DAY
Condition = Literal[
    "running",
    "starting",
    "paused",
    "stopped",
    "failed",
    "tokens_rejected",
    "lease_expired",
    "spend_limit_reached",
    "terminal_lost",
]


class Diagnostic(Record):
    id: str
    parent: ProjectState
    computer_id: str
    idempotency_key: str | None
    created_at: int
    condition: Condition  # at `created_at`

    def attach(self) -> None:
        self.parent.diagnostics[self.id] = self
        if self.idempotency_key:
            self.parent.diagnostics_by_key[self.idempotency_key] = self

    @classmethod
    def run(cls, computer: Computer, session_name: str | None, key: str | None) -> Diagnostic:
        project = computer.parent
        name = ids.derived("diag", project.options.seed, computer.id, len(project.diagnostics))
        return cls(
            id=name[: len("diag_") + 16],
            parent=project,
            computer_id=computer.id,
            idempotency_key=key,
            created_at=project.clock.now(),
            condition=_condition_of(computer, session_name),
        )

    @classmethod
    def get(cls, project: ProjectState, diagnostic_id: str) -> Diagnostic:
        diagnostic = project.diagnostics.get(diagnostic_id)
        if diagnostic is None or diagnostic.expired:
            raise Problem(
                "not-found", "This diagnostic is unknown or has expired. Request another."
            )
        return diagnostic

    @property
    def expires_at(self) -> int:
        return self.created_at + LIFETIME

    @property
    def expired(self) -> bool:
        return self.parent.clock.now() >= self.expires_at


def _condition_of(computer: Computer, session_name: str | None) -> Condition:
    sandbox = computer.parent.sandboxes.get(computer.sandbox_id or "")
    if sandbox and sandbox.state == "failed":
        return "failed"
    if computer.parent.spend_limit_reached:
        return "spend_limit_reached"
    if sandbox is None or sandbox.state in ("released", *STOPPED):
        return "stopped"
    if sandbox.tokens_rejected:
        return "tokens_rejected"
    if sandbox.lease_expired:
        return "lease_expired"
    if sandbox.state == "paused":
        return "paused"
    if sandbox.state == "pending" or sandbox.computer_id is None:
        return "starting"
    session = sandbox.sessions.get(session_name or "")
    return "terminal_lost" if session and session.terminal_lost else "running"
