"""A project's armed fault rules, and which of them strikes a request."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from mock_computer.domain.session import Session
from mock_computer.faults.rule import FaultRule


@dataclass(eq=False, slots=True)
class ArmedFault:
    rule: FaultRule
    owner: Session | None = None  # the session whose scenario armed it
    number: int = 0  # among all that were ever armed in its project
    matched: int = 0
    struck: int = 0
    fired: int = 0  # strikes that changed what the client got

    def matches(self, operation: str, name: str | None, session: Session | None) -> bool:
        # A scenario's rule leaves other sessions alone, and still reaches routes that have none.
        foreign = self.owner and name and session is not self.owner
        return not foreign and self.rule.session in (None, name) and self.rule.covers(operation)

    @property
    def is_spent(self) -> bool:
        return self.rule.times != "always" and self.matched >= self.rule.skip + self.rule.times

    def describe(self) -> dict[str, Any]:
        shown = self.rule.model_dump(exclude_none=True)
        return shown | ({"session": self.owner.name} if self.owner else {}) | {"fired": self.fired}


class ArmedFaults:
    def __init__(self) -> None:
        self.all: list[ArmedFault] = []
        self.unspent: list[ArmedFault] = []
        self._numbers = count(1)
        self._owners: set[Session | None] = set()

    def arm(self, rule: FaultRule, owner: Session | None = None) -> ArmedFault:
        armed = ArmedFault(rule, owner, next(self._numbers))
        self._owners.add(owner)
        self.all.append(armed)
        self.unspent.append(armed)
        return armed

    def clear(self) -> None:
        self.all, self.unspent = [], []

    def remove(self, number: int) -> None:
        self.all = [armed for armed in self.all if armed.number != number]
        self.unspent = [armed for armed in self.unspent if armed.number != number]

    def disarm(self, owner: Session) -> None:
        if owner not in self._owners:
            return
        self._owners.remove(owner)
        self.all = [armed for armed in self.all if armed.owner is not owner]
        self.unspent = [armed for armed in self.unspent if armed.owner is not owner]

    def take(
        self, operation: str, name: str | None, session: Session | None, striking: ArmedFault | None
    ) -> ArmedFault | None:
        """Every rule that matches counts the request, and the oldest that is due strikes it.

        `striking` is a still older one, from elsewhere.
        """
        for armed in self.unspent:
            if armed.matches(operation, name, session):
                armed.matched += 1
                if not striking and armed.matched > armed.rule.skip:
                    striking = armed
                    armed.struck += 1
        self.unspent = [armed for armed in self.unspent if not armed.is_spent]
        return striking
