"""The options of `explore`. Its flags explain each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mock_computer.domain.operations import selects
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.selection import Selection
from mock_computer.findings import Finding
from mock_computer.reports.baseline import Baseline
from mock_computer.settings import Settings

UNJUDGED = "unjudged"


@dataclass(frozen=True, slots=True)
class AllowedHarm:
    harm: str  # or `unjudged`
    operation: str = "*"

    def covers(self, name: str, operation: str) -> bool:
        return name == self.harm and selects(self.operation, operation)


@dataclass(frozen=True, slots=True)
class ExploreOptions:
    command: Sequence[str]
    settings: Settings = field(default_factory=Settings)
    proxy: bool | None = None
    flags: Sequence[str] = ()  # that a replay needs
    selection: Selection = field(default_factory=Selection)
    budget: float | None = None
    timeout: float | None = None
    jobs: int | None = None
    restart: bool = False
    service: str | None = None
    must_pass: bool = False
    keeps_timelines: bool = False  # for the page
    is_replay: bool = False
    allowed: Sequence[AllowedHarm] = ()
    baseline: Baseline = field(default_factory=lambda: Baseline(None, ()))

    def allows(self, name: str, operation: str) -> bool:
        return any(each.covers(name, operation) for each in self.allowed)

    def allows_unjudged(self, case: Case) -> bool:
        return any(self.allows(UNJUDGED, d.point.operation) for d in case.disturbances)

    def allows_finding(self, finding: Finding) -> bool:
        return any(
            self.allows(name, finding.operation) for name in (finding.name, finding.leads_to)
        )
