"""The base class of everything that a data directory stores.

A record's dataclass fields are its stored form. Their values are frozen, so every change is an
assignment, and every assignment is saved. What `attach` sets up is kept only in memory.
The same constructor creates a new record and loads a stored one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, dataclass_transform

from mock_computer.domain.frozen import frozen

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.control import Control
    from mock_computer.domain.events import EventLog, Fact
    from mock_computer.domain.world import World


class Changes(Protocol):
    """Receives every change that must be written to disk."""

    def save(self, record: Record) -> None: ...
    def append(self, log: EventLog, fact: Fact) -> None: ...
    def remove(self, record: Record) -> None: ...


@dataclass_transform(eq_default=False, kw_only_default=True)
class Record:
    if TYPE_CHECKING:
        id: str
        parent: Record | World

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False, kw_only=True)(cls)

    def __post_init__(self) -> None:
        self.removed = False
        self.world: World = self.parent.world
        self._changes = self.world.changes
        if self._changes:
            self._changes.save(self)
        self.attach()

    def attach(self) -> None:
        """Joins the parent, and sets up whatever isn't stored."""
        raise NotImplementedError

    def forget(self) -> None:
        """Drops this record and all below it from storage."""
        self.removed = True
        if self._changes:
            self._changes.remove(self)
            self._changes = None  # its place in storage may go to a successor

    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: object) -> None:
            state = self.__dict__
            if name not in self.__dataclass_fields__:
                state[name] = value
            elif name not in state or state[name] is not value:
                state[name] = frozen(value)
                if changes := state.get("_changes"):
                    changes.save(self)


class Receipt(Record):
    """The first successful response to a request with an idempotency key."""

    id: str
    parent: Computer | Control
    answer: Any

    def attach(self) -> None:
        self.parent.receipts[self.id] = self
