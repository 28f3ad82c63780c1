"""A Computer's learned skills. A version's content never changes; its status does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal

from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.times import rfc3339

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
RESERVED_NAMES = ("drafts", "versions")
Status = Literal["pending", "active", "inactive", "deleted"]


class SkillVersion(Record):
    id: str
    parent: Computer
    name: str
    number: int
    body: str
    reason: str
    origin: str
    tainted: bool
    created_at: int
    status: Status = "pending"
    activated_at: int | None = None
    enabled: bool = True  # the skill's switch, so the same on all its versions

    def attach(self) -> None:
        self.parent.skills.by_name.setdefault(self.name, []).append(self)

    @property
    def description(self) -> str:
        declared = re.search(r"^description:[ \t]*(.+)$", self.body, re.MULTILINE)
        return declared[1].strip() if declared else self.reason

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.number,
            "status": self.status,
            "created_at": rfc3339(self.created_at),
            "activated_at": None if self.activated_at is None else rfc3339(self.activated_at),
            "reason": self.reason,
            "origin": self.origin,
            "tainted": self.tainted,
            "body": self.body,
        }


class SkillShelf:
    def __init__(self, computer: Computer) -> None:
        self._computer = computer
        self.by_name: dict[str, list[SkillVersion]] = {}

    def all_versions(self) -> list[SkillVersion]:
        return [version for versions in self.by_name.values() for version in versions]

    def versions(self, name: str) -> list[SkillVersion]:
        if name not in self.by_name:
            raise Problem("not-found", "There is no such skill. `/v1/skills/versions` lists them.")
        return self.by_name[name]

    def version(self, name: str, number: int) -> SkillVersion:
        versions = self.versions(name)
        if not 1 <= number <= len(versions):
            raise Problem("not-found", f"This skill's versions are 1 to {len(versions)}.")
        return versions[number - 1]

    def active(self, name: str) -> SkillVersion:
        for version in self.versions(name):
            if version.status == "active":
                return version
        raise Problem("not-found", "This skill has no active version. Activate one first.")

    def usable(self, name: str) -> bool:
        return any(v.status == "active" and v.enabled for v in self.by_name.get(name, ()))

    def draft(
        self, name: str, body: str, reason: str, origin: str, *, tainted: bool = False
    ) -> SkillVersion:
        earlier = self.by_name.get(name, [])
        number = len(earlier) + 1
        return SkillVersion(
            id=f"{name}@{number}",
            parent=self._computer,
            name=name,
            number=number,
            body=body,
            reason=reason,
            origin=origin,
            tainted=tainted,
            created_at=self._computer.parent.clock.now(),
            enabled=all(version.enabled for version in earlier),
        )

    def switch(self, name: str, *, enabled: bool) -> None:
        for version in self.versions(name):
            version.enabled = enabled

    def activate(self, name: str, number: int) -> SkillVersion:
        version = self.version(name, number)
        if version.status == "deleted":
            raise Problem("invalid-transition", "This version was deleted. Activate another.")
        if version.status != "active":
            self.deactivate(name)
            version.status = "active"
            version.activated_at = self._computer.parent.clock.now()
        return version

    def deactivate(self, name: str) -> None:
        for version in self.versions(name):
            if version.status == "active":
                version.status = "inactive"
