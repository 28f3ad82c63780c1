"""A Computer's built-in and learned skills. The content of a skill's version never changes."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal

from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.times import rfc3339

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.options import VendorSkill

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
RESERVED_NAMES = ("drafts", "versions")
Status = Literal["pending", "active", "inactive", "deleted"]


def not_a_route(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError(f"can't be `{name}`, because that is a route under /v1/skills")
    return name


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

    @property
    def vendor(self) -> dict[str, VendorSkill]:
        return {skill.name: skill for skill in self._computer.parent.options.skills}

    def all_versions(self) -> list[SkillVersion]:
        return [version for versions in self.by_name.values() for version in versions]

    def versions(self, name: str) -> list[SkillVersion]:
        if name not in self.by_name:
            raise Problem(
                "not-found",
                "There is no skill with this name. `GET /v1/skills/versions` lists them.",
            )
        return self.by_name[name]

    def version(self, name: str, number: int) -> SkillVersion:
        versions = self.versions(name)
        if not 1 <= number <= len(versions):
            raise Problem(
                "not-found",
                f"This skill has no such version. Its versions are 1 to {len(versions)}.",
            )
        return versions[number - 1]

    def active(self, name: str) -> SkillVersion:
        for version in self.versions(name):
            if version.status == "active":
                return version
        raise Problem("not-found", "This skill has no active version. Activate one first.")

    def usable(self, name: str) -> bool:
        if name in self.vendor:
            return name not in self._computer.disabled_vendor_skills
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

    def switch(self, name: str, *, enabled: bool) -> bool:
        """Enables or disables a skill, and returns whether that changed anything."""
        changed = self.usable(name) != enabled
        if name in self.vendor:
            others = tuple(off for off in self._computer.disabled_vendor_skills if off != name)
            self._computer.disabled_vendor_skills = others if enabled else (*others, name)
        else:
            for version in self.versions(self.active(name).name):
                version.enabled = enabled
        return changed

    def activate(self, name: str, number: int) -> SkillVersion:
        version = self.version(name, number)
        if name in self.vendor:
            raise Problem(
                "invalid-transition", "One of Pine's own skills has this name. Use another name."
            )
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
