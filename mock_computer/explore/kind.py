"""What all kinds of disturbance share. Each is a subclass, in a module of `families`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from mock_computer.domain.operations import OPERATIONS
from mock_computer.explore.points import TURN, Point

if TYPE_CHECKING:
    from mock_computer.explore.disturber import Disturber
    from mock_computer.explore.record import Record
    from mock_computer.faults.rule import FaultRule
    from mock_computer.history.entries import WorkEntry
    from mock_computer.history.requests import RequestEntry
    from mock_computer.scenario.playing.playback import Playback


@dataclass(frozen=True, slots=True)
class Disturbance:
    point: Point
    kind: Kind
    event: int = 0  # counts a stream's events past its cursor

    def __str__(self) -> str:
        return f"{self.point}:{self.kind.name}{f'@{self.event}' if self.event else ''}"

    @property
    def description(self) -> str:
        point, kind = self.point, self.kind
        if point.name == TURN:
            return kind.turn_story.format(turn=f"turn {point.number}")
        request = f"`{point.name}`" + (f" #{point.number}" if point.number > 1 else "")
        return kind.story.format(request=request, event=self.event)


class Kind:
    """It strikes a request with a fault rule, or surprises a turn, or can do either."""

    name: ClassVar[str] = ""  # empty for a base of others
    family: ClassVar[str]
    waits: ClassVar[bool] = False  # a correct client takes real time over it
    changes_the_story: ClassVar[bool] = False  # so a test's assertions may not hold any more

    story: ClassVar[str] = ""  # at a request
    operations: ClassVar[frozenset[str]] = OPERATIONS
    once_per_operation: ClassVar[bool] = False
    takes_event: ClassVar[bool] = False

    turn_story: ClassVar[str] = ""
    needs_real_clock: ClassVar[bool] = False

    def fits(self, place: str) -> bool:
        return bool(self.turn_story if place == TURN else self.story and place in self.operations)

    def places(self, clean: Record) -> Iterator[Disturbance]:
        if self.fits(TURN) and not (self.needs_real_clock and clean.has_manual_clock):
            for number, work in enumerate(clean.works, start=1):
                if self.suits_turn(clean, work):
                    yield Disturbance(Point(TURN, number), self)
        covered: set[str] = set()
        for point, request in clean.points.requests.items():
            if self.fits(point.name) and point.name not in covered:
                found = list(self.at(point, request))
                if found and self.once_per_operation:
                    covered.add(point.name)
                yield from found

    def at(self, point: Point, request: RequestEntry) -> Iterator[Disturbance]:
        # A request that the command breaks itself is left to its own fault.
        if not request.rule and self.suits(request):
            events = self.events(request) if self.takes_event else [0]
            yield from (Disturbance(point, self, event) for event in events)

    def suits(self, request: RequestEntry) -> bool:
        return True

    def events(self, request: RequestEntry) -> list[int]:
        raise NotImplementedError

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        raise NotImplementedError

    def suits_turn(self, clean: Record, work: WorkEntry) -> bool:
        return True

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        """Before the turn's first step."""
        raise NotImplementedError
