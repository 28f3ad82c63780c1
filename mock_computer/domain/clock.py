"""A project's clock, real or manual, and its timers."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from mock_computer.domain.records import Record
from mock_computer.domain.signals import Signal
from mock_computer.domain.times import real_now

if TYPE_CHECKING:
    from mock_computer.domain.project import ProjectState

MANUAL_START = 1_767_225_600_000  # 2026-01-01T00:00:00Z


class Timer:
    """One pending call on a clock. Setting it again replaces the earlier deadline."""

    __slots__ = ("action", "clock", "ticket")

    def __init__(self, clock: Clock, action: Callable[[], object]) -> None:
        self.clock = clock
        self.action = action
        self.ticket: int | None = None

    def set(self, deadline: int) -> None:
        self.cancel()
        self.ticket = self.clock.schedule(deadline, self.action)

    def cancel(self) -> None:
        if self.ticket is not None:
            self.clock.cancel(self.ticket)
            self.ticket = None


class Clock(Record):
    """A project's time. Its deadlines fire in order, whether time passes or is advanced."""

    id: str = "clock"
    parent: ProjectState
    advanced: int = 0

    def attach(self) -> None:
        self.parent.clock = self
        self.rescheduled: Signal[[]] = Signal()
        self._deadlines: list[tuple[int, int]] = []
        self._actions: dict[int, Callable[[], object]] = {}
        self._tickets = itertools.count()

    @property
    def manual(self) -> bool:
        return self.parent.options.clock == "manual"

    def now(self) -> int:
        return (MANUAL_START if self.manual else real_now()) + self.advanced

    def schedule(self, deadline: int, action: Callable[[], object]) -> int:
        ticket = next(self._tickets)
        self._actions[ticket] = action
        heapq.heappush(self._deadlines, (deadline, ticket))
        if self.next_deadline() == deadline:
            self.rescheduled.emit()
        return ticket

    def cancel(self, ticket: int) -> None:
        self._actions.pop(ticket, None)
        if len(self._deadlines) > 2 * len(self._actions) + 64:
            self._deadlines = sorted(item for item in self._deadlines if item[1] in self._actions)

    def next_deadline(self) -> int | None:
        while self._deadlines and self._deadlines[0][1] not in self._actions:
            heapq.heappop(self._deadlines)
        return self._deadlines[0][0] if self._deadlines else None

    def fire_next(self, until: int) -> bool:
        """Moves to the first deadline at or before `until` and fires it. False if there is none."""
        deadline = self.next_deadline()
        if deadline is None or deadline > until:
            return False
        self.move_to(deadline)
        self._actions.pop(heapq.heappop(self._deadlines)[1])()
        return True

    def move_to(self, moment: int) -> None:
        if (ahead := moment - self.now()) > 0:
            self.advanced += ahead
            self.rescheduled.emit()

    def stop(self) -> None:
        self._actions.clear()
        self.rescheduled.emit()
