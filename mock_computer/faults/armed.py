"""Holds a project's armed fault rules, and chooses the rule for each request."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, filterfalse
from typing import Any, Protocol

from mock_computer.domain.session import Session
from mock_computer.faults.rule import FaultRule


class Request(Protocol):
    @property
    def known_session(self) -> Session | None: ...

    @property
    def sent_text(self) -> str: ...

    @property
    def inspector_scenario(self) -> str: ...


@dataclass(eq=False, slots=True)
class ArmedFault:
    rule: FaultRule
    owner: Session | None = None  # the session whose scenario armed it
    number: int = 0  # among all that were ever armed in its project
    scenario: str | None = None  # the name of the scenario that armed it
    matched: int = 0
    struck: int = 0
    fired: int = 0  # strikes that changed what the client got

    def matches(self, operation: str, name: str | None, request: Request) -> bool:
        """`name` is that of the session which the request asks for."""
        rule = self.rule
        # The inspector's own requests must not use up a rule that was armed for the user's client.
        if request.inspector_scenario not in ("", self.scenario):
            return False
        # A scenario's rule leaves other sessions alone, and still reaches routes that have none.
        if self.owner and name and request.known_session is not self.owner:
            return False
        return (
            rule.session in (None, name)
            and rule.covers(operation)
            and (rule.contains is None or rule.contains in request.sent_text)
        )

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

    def arm(
        self, rule: FaultRule, owner: Session | None = None, scenario: str | None = None
    ) -> ArmedFault:
        armed = ArmedFault(rule, owner, next(self._numbers), scenario)
        self._owners.add(owner)
        self.all.append(armed)
        self.unspent.append(armed)
        return armed

    def clear(self) -> None:
        self.all, self.unspent = [], []

    def remove(self, is_chosen: Callable[[ArmedFault], bool]) -> None:
        self.all = list(filterfalse(is_chosen, self.all))
        self.unspent = list(filterfalse(is_chosen, self.unspent))

    def disarm(self, owner: Session) -> None:
        if owner not in self._owners:
            return
        self._owners.remove(owner)
        self.remove(lambda armed: armed.owner is owner)

    def take(
        self, operation: str, name: str | None, request: Request, striking: ArmedFault | None
    ) -> ArmedFault | None:
        """Every rule that matches counts the request, and the oldest that is due applies.

        `striking` is a still older one, from elsewhere.
        """
        for armed in self.unspent:
            if armed.matches(operation, name, request):
                armed.matched += 1
                if not striking and armed.matched > armed.rule.skip:
                    striking = armed
                    armed.struck += 1
        self.unspent = [armed for armed in self.unspent if not armed.is_spent]
        return striking
