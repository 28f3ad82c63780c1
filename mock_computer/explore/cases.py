"""A case, and the id from which it can be built again."""

import re
from dataclasses import dataclass
from functools import cache

from mock_computer.domain.operations import OPERATIONS
from mock_computer.domain.problems import suggestion
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.explore.points import TURN, Point
from mock_computer.units import units_in

CLEAN = "clean"
_DISTURBANCE = re.compile(r"([a-z_.]+)#([1-9][0-9]{0,8}):([a-z_]+)(?:@([1-9][0-9]{0,8}))?")


@cache
def kinds() -> dict[str, Kind]:
    """By name, the likeliest to do harm first."""
    found: list[Kind] = [kind() for kind in units_in("mock_computer.explore.families", Kind)]
    order = ("network", "agent", "legal", "crash", "computer", "overload", "silence")
    named = (kind for kind in found if kind.name)
    return {kind.name: kind for kind in sorted(named, key=lambda kind: order.index(kind.family))}


@dataclass(frozen=True, slots=True)
class Case:
    project: str  # its label: the name of a test, or empty for the command's own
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
    def waits(self) -> bool:
        return any(disturbance.kind.waits for disturbance in self.disturbances)

    @property
    def changes_the_story(self) -> bool:
        return any(disturbance.kind.changes_the_story for disturbance in self.disturbances)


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
    if name not in kinds():
        raise ValueError(f"`{name}` names no disturbance. {suggestion(name, kinds())}")
    kind, point = kinds()[name], Point(place, int(number))
    if not kind.fits(place):
        raise ValueError(f"`{name}` can't happen at `{place}`.")
    if bool(event) != kind.takes_event:
        raise ValueError(f"`{name}` {'needs' if kind.takes_event else 'takes no'} `@EVENT`.")
    return Disturbance(point, kind, int(event or 0))
