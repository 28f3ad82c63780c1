"""The report as one HTML file: findings, a map of all cases, and each case's timeline."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import groupby
from typing import TextIO

import jinja2

from mock_computer.explore.cases import Case, kinds
from mock_computer.explore.output import masked
from mock_computer.explore.points import TURN, Point
from mock_computer.explore.reports import text
from mock_computer.explore.results import OUTCOMES, CaseResult, Exploration

_MARKS = {"survived": "✓", "gave_up": "○", "harmed": "✕", "not_reached": "·", "left_out": "…"}


@dataclass(frozen=True, slots=True)
class Cell:
    case: Case
    outcome: str
    number: int | None  # of its section, unless it was left out


@dataclass(slots=True)
class Map:
    """Of one project. A pair stands in the row of its first disturbance."""

    rows: dict[Point, dict[str, list[Cell]]] = field(default_factory=dict)

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each with its family."""
        used = {column for row in self.rows.values() for column in row}
        known = [*((kind.family, name) for name, kind in kinds().items()), ("pairs", "pairs")]
        return [(family, name) for family, name in known if name in used]

    @property
    def families(self) -> list[tuple[str, int]]:
        return [(name, len(list(run))) for name, run in groupby(self.columns, lambda c: c[0])]

    def add(self, cell: Cell) -> None:
        if cell.case.disturbances:
            first, *more = cell.case.disturbances
            row = self.rows.setdefault(first.point, {})
            row.setdefault("pairs" if more else first.kind.name, []).append(cell)


def write_page(file: TextIO, exploration: Exploration) -> None:
    numbers = {result.case: number for number, result in enumerate(exploration.cases)}
    maps = {label: Map({point: {} for point in order}) for label, order in _rows(exploration)}
    for result in exploration.cases:
        maps[result.case.project].add(Cell(result.case, result.outcome, numbers[result.case]))
    for case in exploration.left_out:
        maps[case.project].add(Cell(case, "left_out", None))
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    template = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True
    ).from_string(source)
    file.writelines(
        template.generate(
            exploration=exploration,
            command=shlex.join(exploration.command),
            summary=text.summary(exploration),
            remarks=list(text.remarks(exploration)),
            maps={label: shown for label, shown in maps.items() if shown.rows},
            numbers=numbers,
            marks=_MARKS,
            outcomes=(*OUTCOMES, "left_out"),
            side_by_side=lambda result: _side_by_side(exploration, result),
        )
    )


def _rows(exploration: Exploration) -> Iterator[tuple[str, list[Point]]]:
    """In the order of the clean run, with each turn after its `run`."""
    cases = [*(result.case for result in exploration.cases), *exploration.left_out]
    for label, clean in exploration.clean.items():
        used = {c.disturbances[0].point for c in cases if c.project == label and c.disturbances}
        order = []
        for point in clean.points:
            order += [point, Point(TURN, point.number)] if point.name == "agent.run" else [point]
        yield label, [point for point in order if point in used]


def _side_by_side(exploration: Exploration, result: CaseResult) -> list[list[tuple[str, bool]]]:
    """The case's lines and the clean run's, each with whether the other lacks it."""
    places = (result.timeline, exploration.clean[result.case.project].timeline)
    sides = [[] if place is None else exploration.timelines.get(place) for place in places]
    ours, usual = [[masked(line).lstrip("#0123456789") for line in side] for side in sides]
    blocks = SequenceMatcher(None, ours, usual, autojunk=False).get_matching_blocks()
    shared = [{block[i] + at for block in blocks for at in range(block.size)} for i in (0, 1)]
    return [
        [(line, at not in shared[i]) for at, line in enumerate(side)]
        for i, side in enumerate(sides)
    ]
