"""A case, the id from which it can be built again, and the cases that a clean run suggests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mock_computer.domain.operations import OPERATIONS, STREAMS
from mock_computer.domain.problems import suggestion
from mock_computer.explore.planning.kinds import KINDS, DisturbanceKind
from mock_computer.explore.planning.points import TURN, Points, RunPoint
from mock_computer.history.entries import WorkEntry
from mock_computer.history.requests import RequestEntry

CLEAN = "clean"
_DISTURBANCE = re.compile(r"([a-z_.]+)#([1-9][0-9]{0,8}):([a-z_]+)(?:@([1-9][0-9]{0,8}))?")


@dataclass(frozen=True, slots=True)
class Disturbance:
    point: RunPoint
    kind: DisturbanceKind
    event: int = 0  # counts a stream's events past its cursor

    def __str__(self) -> str:
        return f"{self.point}:{self.kind.name}{f'@{self.event}' if self.event else ''}"

    @property
    def fault(self) -> Mapping[str, object]:
        """The effect and options of the fault rule that injects it at a request."""
        kind = self.kind
        return kind.fault(self.point.name, self.event) if kind.fault else {"effect": kind.name}

    @property
    def description(self) -> str:
        point, kind = self.point, self.kind
        if point.name == TURN:
            return kind.turn_story.format(turn=f"turn {point.number}")
        return kind.story.format(
            request=f"`{point.name}`" + (f" #{point.number}" if point.number > 1 else ""),
            event=self.event,
            moment=f"after event {self.event}" if self.event else "before the response",
            header=" with `Retry-After: 1`" if "retry_after" in self.fault else "",
        )


@dataclass(frozen=True, slots=True)
class Case:
    project: str  # the name of a test, or empty for the command's own project
    disturbances: tuple[Disturbance, ...]

    @property
    def id(self) -> str:
        return f"{self.project} {'+'.join(map(str, self.disturbances)) or CLEAN}".lstrip()

    @property
    def family(self) -> str:
        if len(self.disturbances) == 1:
            return self.disturbances[0].kind.family
        return "pairs" if self.disturbances else CLEAN

    @property
    def description(self) -> str:
        told = [disturbance.description for disturbance in self.disturbances]
        sentence = ". Then ".join(told) or "nothing was disturbed"
        return f"{sentence[0].upper()}{sentence[1:]}."

    @property
    def likeness(self) -> tuple[str, str]:
        """A client mostly reacts in one way to one kind of disturbance at one operation."""
        last = self.disturbances[-1]
        return last.kind.name, last.point.name

    @property
    def waits(self) -> bool:
        return any(disturbance.kind.waits for disturbance in self.disturbances)

    @property
    def changes_the_story(self) -> bool:
        return any(disturbance.kind.changes_the_story for disturbance in self.disturbances)


def disturbances_of(
    kind: DisturbanceKind, points: Points, works: Sequence[WorkEntry], *, has_real_clock: bool
) -> Iterator[Disturbance]:
    """Every place in a clean run where this kind can happen."""
    if kind.waits and kind.steps and not has_real_clock:
        return
    if kind.fits(TURN):
        for number, work in enumerate(works, start=1):
            if not kind.ending or (work.ending and work.ending.reason == "completed"):
                yield Disturbance(RunPoint(TURN, number), kind)
    covered: set[str] = set()
    for point, request in points.requests.items():
        if point.name not in covered and (found := disturbances_at(kind, point, request)):
            if kind.once_per_operation:
                covered.add(point.name)
            yield from found


def disturbances_at(
    kind: DisturbanceKind, point: RunPoint, request: RequestEntry
) -> list[Disturbance]:
    # A request that the command breaks with a fault of its own is left alone.
    if request.rule or not (kind.fits(point.name) and kind.suits(request)):
        return []
    return [Disturbance(point, kind, at) for at in (kind.events(request) if kind.events else [0])]


def parse_case(text: str) -> Case:
    """Raises ValueError."""
    project, _, rest = text.rpartition(" ")
    return Case(project, () if rest == CLEAN else tuple(map(_parse_disturbance, rest.split("+"))))


def _parse_disturbance(text: str) -> Disturbance:
    if not (found := _DISTURBANCE.fullmatch(text)):
        raise ValueError(f"`{text}` isn't the id of a case, such as `agent.run#1:lose_response`.")
    place, number, name, event = found.groups()
    if place != TURN and place not in OPERATIONS:
        raise ValueError(f"`{place}` names no operation. {suggestion(place, OPERATIONS)}")
    if not (kind := KINDS.get(name)):
        raise ValueError(f"`{name}` names no disturbance. {suggestion(name, KINDS)}")
    if not kind.fits(place):
        raise ValueError(f"`{name}` can't happen at `{place}`.")
    if event and not (kind.events and place in STREAMS):
        raise ValueError(f"`{name}` takes no `@EVENT` at `{place}`.")
    if kind.events and not event and kind.family != "crash":
        raise ValueError(f"`{name}` needs `@EVENT`.")
    return Disturbance(RunPoint(place, int(number)), kind, int(event or 0))
