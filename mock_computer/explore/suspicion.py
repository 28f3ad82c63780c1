"""One harm at one place, from the first case that shows it until a second run confirms it."""

from collections.abc import Callable

from mock_computer.explore.planning.cases import Case
from mock_computer.explore.reporting.results import CaseResult
from mock_computer.findings import Finding

_MORE_AFTER_A_MISS = 2
SuspicionKey = tuple[str, str, str, str]


def key_of(finding: Finding) -> SuspicionKey:
    return *finding.key, finding.cause, finding.test


class Suspicion:
    def __init__(self, returns_needed: int, simplicity: Callable[[Case], tuple[int, ...]]) -> None:
        self.findings: dict[CaseResult, Finding] = {}  # as each case showed it
        self.proof: CaseResult | None = None  # the simplest case in which it came back
        self.on_trial: CaseResult | None = None
        self._returns_needed = returns_needed
        self._simplicity = simplicity
        self._unrepeatable: set[CaseResult] = set()
        self._returns = 0

    def next_trial(self) -> Case | None:
        """The case to run again, if that could confirm the harm or give it a simpler story."""
        if not self.on_trial and (candidates := self.findings.keys() - self._unrepeatable):
            simplest = min(candidates, key=lambda result: self._simplicity(result.case))
            if not self.proof or (simplest is not self.proof and not simplest.was_cut_short):
                self.on_trial, self._returns = simplest, 0
        return self.on_trial.case if self.on_trial else None

    def note_trial(self, *, came_back: bool) -> None:
        assert self.on_trial
        if came_back:
            self._returns += 1
            if self._returns >= self._returns_needed:
                self.proof, self.on_trial = self.on_trial, None
        else:
            self._returns_needed += _MORE_AFTER_A_MISS
            self.on_trial.unsteady.append(self.findings.pop(self.on_trial).name)
            self.on_trial = None

    def note_unrepeatable(self) -> None:
        """The case on trial did not get as far as its disturbance, or could not be judged."""
        assert self.on_trial
        self._unrepeatable.add(self.on_trial)
        self.on_trial = None
