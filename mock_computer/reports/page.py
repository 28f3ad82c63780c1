"""The report as one HTML file: the findings, a map of all cases, and the details of each case."""

from dataclasses import dataclass, field
from importlib.resources import files
from itertools import groupby
from typing import TextIO

import jinja2

from mock_computer.findings import Finding
from mock_computer.reports.model import CaseReport, Report


@dataclass(slots=True)
class CaseMap:
    rows: dict[str, dict[str, list[CaseReport]]] = field(default_factory=dict)
    columns: list[tuple[str, str]] = field(default_factory=list)  # each after its group

    @property
    def groups(self) -> list[tuple[str, int]]:
        return [(name, len(list(run))) for name, run in groupby(self.columns, lambda c: c[0])]


def write_page(file: TextIO, report: Report) -> None:
    by_id = {case.id: case for case in report.cases}

    def cases_by_name(finding: Finding) -> dict[str, list[str]]:
        """A case may show the finding's mistake under another name."""
        groups: dict[str, list[str]] = {}
        for case_id in finding.cases:
            shown = by_id[case_id].findings if case_id in by_id else ()
            name = ", ".join(shown) if shown and finding.name not in shown else finding.name
            groups.setdefault(name, []).append(case_id)
        return groups

    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    file.writelines(
        environment.from_string(source).generate(
            report=report,
            counts=report.counts,
            maps=_maps(report),
            numbers={case_id: number for number, case_id in enumerate(by_id)},
            cases_by_name=cases_by_name,
        )
    )


def _maps(report: Report) -> dict[str, CaseMap]:
    """Rows come in the order of their first cases."""
    maps: dict[str, CaseMap] = {}
    for case in report.cases:
        if cell := case.cell:
            rows = maps.setdefault(cell.table, CaseMap()).rows
            rows.setdefault(cell.row, {}).setdefault(cell.column, []).append(case)
    for table in maps.values():
        used = {column for row in table.rows.values() for column in row}
        table.columns = [(group, name) for group, name in report.columns if name in used]
    return maps
