"""What a report holds. It is plain text and numbers, so that no run outlives its case."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from mock_computer.findings import Finding


@dataclass(frozen=True, slots=True)
class CaseOutcome:
    """One way in which a case can end."""

    name: str
    meaning: str
    # The colour on the page. In JUnit, `unknown` is an error and `skipped` is skipped.
    tone: Literal["good", "neutral", "bad", "unknown", "skipped"]
    mark: str
    heading: str = ""  # under which its cases are listed by their `reason`

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")


@dataclass(frozen=True, slots=True)
class Panel:
    """A text about one case, such as its timeline."""

    title: str
    lines: Sequence[str]
    marked: frozenset[int] = frozenset()  # the positions of lines that stand out


@dataclass(frozen=True, slots=True)
class Cell:
    """Where a case stands on the page's map."""

    table: str
    row: str
    column: str


@dataclass(frozen=True, slots=True)
class CaseReport:
    id: str
    group: str
    description: str
    outcome: CaseOutcome
    reason: str = ""  # for that outcome
    seconds: float = 0
    findings: Sequence[str] = ()  # the names of those that it showed
    replay: str = ""
    cell: Cell | None = None
    panels: Callable[[], Sequence[Panel]] = tuple  # called only for the page


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    command: str
    status: int
    summary: str  # the last line
    outcomes: Sequence[CaseOutcome]
    cases: Sequence[CaseReport]
    findings: Sequence[Finding]
    json: Callable[[], Mapping[str, object]]  # the fields that are particular to this command
    remarks: Sequence[str] = ()  # what narrowed the run, and what it could not check
    problems: Sequence[str] = ()  # what makes the status other than 0, apart from findings
    costs: Mapping[str, str] = field(default_factory=dict)  # by the name of a finding
    introduction: str = ""  # for the page
    columns: Sequence[tuple[str, str]] = ()  # of the map, in order, each with its group

    @property
    def counts(self) -> Counter[str]:
        return Counter(case.outcome.name for case in self.cases)

    def by_cause(self) -> list[Finding]:
        """One finding for each cause, with all of its operations."""
        return merged(self.findings, lambda f: (f.name, f.cause or f.operation, f.accepted))

    def by_reason(self) -> dict[CaseOutcome, list[tuple[str, list[CaseReport]]]]:
        """The cases of the outcomes that have a heading. The commonest reason comes first."""
        groups: dict[str, dict[str, list[CaseReport]]] = {o.name: {} for o in self.outcomes}
        for case in self.cases:
            if case.outcome.heading:
                groups[case.outcome.name].setdefault(case.reason, []).append(case)
        return {
            outcome: sorted(reasons.items(), key=lambda item: -len(item[1]))
            for outcome in self.outcomes
            if (reasons := groups[outcome.name])
        }


def merged(findings: Sequence[Finding], key: Callable[[Finding], object]) -> list[Finding]:
    """The first finding with each key, with the cases of all that have that key."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, key(finding)), []).append(finding)
    return [
        replace(
            group[0],
            operation=", ".join(dict.fromkeys(finding.operation for finding in group)),
            cases=list(dict.fromkeys(case for finding in group for case in finding.cases)),
            other_tests=len({finding.test for finding in group}) - 1,
        )
        for group in groups.values()
    ]
