"""A project's armed fault rules, and which of them strikes a request."""

from dataclasses import dataclass
from typing import Any

from mock_computer.domain.session import Session
from mock_computer.scenario.fault_rules import OPTIONS, FaultRule


@dataclass(eq=False, slots=True)
class Armed:
    rule: FaultRule
    owner: Session | None = None  # the session whose scenario armed it
    seen: int = 0
    fired: int = 0

    def matches(self, operation: str, name: str | None, session: Session | None) -> bool:
        # A scenario's rule leaves other sessions alone, and still reaches routes that have none.
        foreign = self.owner and name and session is not self.owner
        return not foreign and self.rule.session in (None, name) and self.rule.covers(operation)

    @property
    def due(self) -> bool:
        rule = self.rule
        return self.seen > rule.skip and (
            rule.times == "always" or self.seen <= rule.skip + rule.times
        )

    def describe(self) -> dict[str, Any]:
        fields = {"operation", "effect", "session", "skip", "times", *OPTIONS[self.rule.effect]}
        shown = self.rule.model_dump(include=fields, exclude_none=True)
        return shown | ({"session": self.owner.name} if self.owner else {}) | {"fired": self.fired}


class Faults:
    def __init__(self) -> None:
        self.armed: list[Armed] = []

    def arm(self, rule: FaultRule, owner: Session | None = None) -> Armed:
        self.armed.append(Armed(rule, owner))
        return self.armed[-1]

    def disarm(self, owner: Session) -> None:
        self.armed = [armed for armed in self.armed if armed.owner is not owner]

    def strike(self, operation: str, name: str | None, session: Session | None) -> FaultRule | None:
        """Every rule that matches counts the request, and the oldest that is due strikes it."""
        matching = [armed for armed in self.armed if armed.matches(operation, name, session)]
        for armed in matching:
            armed.seen += 1
        for armed in matching:
            if armed.due:
                armed.fired += 1
                return armed.rule
        return None
