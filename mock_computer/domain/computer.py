"""A Computer: the identity, saved state, skills and store that outlive its sandboxes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Receipt, Record
from mock_computer.domain.skills import SkillShelf
from mock_computer.domain.store import Store

if TYPE_CHECKING:
    from mock_computer.domain.project import ProjectState

Persistence = Literal["persistent", "ephemeral"]


@dataclass(frozen=True, slots=True)
class CaptureKey:
    public: str  # base64url
    generation: int


@dataclass(frozen=True, slots=True)
class Snapshot:
    id: str
    attach_epoch: int
    key: CaptureKey | None
    secret: str  # hex; restoring proves that the client can unseal it
    size: int


def revision_conflict(computer: Computer | None) -> Problem:
    revision, sandbox_id = (computer.revision, computer.sandbox_id) if computer else (0, None)
    return Problem(
        "precondition-failed",
        f"The current binding revision is {revision}. "
        "Use the existing binding, or attach again with that revision.",
        type="urn:pinesandbox:problem:binding-revision-conflict",
        reason="binding_revision_changed",
        current_revision=revision,
        current_binding_revision=revision,
        current_sandbox_id=sandbox_id or "",
    )


class Computer(Record):
    id: str
    parent: ProjectState
    revision: int = 0
    sandbox_id: str | None = None
    persistence: Persistence | None = None
    snapshot: Snapshot | None = None
    store_writes: int = 0
    deleted: bool = False
    location: dict[str, str] | None = None  # the last that a client named
    disabled_vendor_skills: tuple[str, ...] = ()

    def attach(self) -> None:
        self.parent.computers[self.id] = self
        self.receipts: dict[str, Receipt] = {}
        self.name_counts: dict[str, NameCount] = {}
        self.skills = SkillShelf(self)
        self.store = Store(self)

    @classmethod
    def register(
        cls,
        project: ProjectState,
        computer_id: str,
        mode: Persistence | None,
        location: dict[str, str] | None,
    ) -> Computer:
        computer = project.computers.get(computer_id) or cls(id=computer_id, parent=project)
        if computer.deleted:
            raise Problem("invalid-transition", "This Computer was deleted. Use a new id.")
        if mode and computer.persistence not in (None, mode):
            raise Problem(
                "invalid-transition",
                f"This Computer is {computer.persistence}, and its persistence mode can't be "
                "changed.",
            )
        computer.persistence = computer.persistence or mode
        computer.location = location or computer.location
        return computer

    def check_revision(self, expected: int) -> None:
        if expected != self.revision:
            raise revision_conflict(self)

    def grant(self, sandbox_id: str, pod_uid: str, boot_id: str, key: CaptureKey | None) -> Grant:
        self.revision += 1
        self.sandbox_id = sandbox_id
        return Grant(
            id=ids.random("bt_"),
            parent=self,
            broker_grant=ids.random("bg_"),
            key_assertion=ids.random("ka_") if key else None,
            key=key,
            revision=self.revision,
            sandbox_id=sandbox_id,
            pod_uid=pod_uid,
            boot_id=boot_id,
        )

    def uses_of(self, session_name: str) -> int:
        return count.uses if (count := self.name_counts.get(session_name)) else 0

    def count_uses_of(self, session_name: str, more: int) -> None:
        count = self.name_counts.get(session_name) or NameCount(id=session_name, parent=self)
        count.uses += more

    def delete(self) -> None:
        for sandbox in self.parent.sandboxes.values():
            awaits_bind = sandbox.computer_id is None and sandbox.id == self.sandbox_id
            if sandbox.computer_id == self.id or awaits_bind:
                sandbox.release()
        self.store.clear()
        self.deleted = True
        self.snapshot = None


class NameCount(Record):
    """Counts the sessions that have had a name, so that each gets different ids."""

    id: str
    parent: Computer
    uses: int = 0

    def attach(self) -> None:
        self.parent.name_counts[self.id] = self


class Grant(Record):
    """The portal's permission to bind a Computer to one boot of one pod. `id` is the bind token."""

    id: str
    parent: Computer
    broker_grant: str
    key_assertion: str | None
    key: CaptureKey | None
    revision: int
    sandbox_id: str
    pod_uid: str
    boot_id: str

    def attach(self) -> None:
        self.parent.parent.grants[self.id] = self
