"""One harm at one operation, from the first case that shows it to its confirmation."""

from collections.abc import Callable

from mock_computer.explore.cases import Case
from mock_computer.explore.results import CaseResult, Story

# A command that fails now and then by itself would soon look brittle.
_RETURNS_NEEDED = {"brittle": 3}
_MORE_AFTER_A_MISS = 2


class Suspicion:
    def __init__(self, harm: str, simplicity: Callable[[Case], tuple[int, ...]]) -> None:
        self.harm = harm
        self.stories: dict[CaseResult, Story] = {}
        self.proof: CaseResult | None = None  # the simplest case in which it came back
        self.on_trial: CaseResult | None = None
        self._simplicity = simplicity
        self._misses = 0
        self._returns = 0

    def next_trial(self) -> Case | None:
        """The case to run again, if that could confirm it or give it a simpler story."""
        if self.stories and not self.on_trial:
            simplest = min(self.stories, key=lambda result: self._simplicity(result.case))
            if not self.proof or (simplest is not self.proof and not simplest.was_cut_short):
                self.on_trial, self._returns = simplest, 0
        return self.on_trial.case if self.on_trial else None

    def note_trial(self, *, came_back: bool) -> None:
        assert self.on_trial
        if came_back:
            self._returns += 1
            needed = _RETURNS_NEEDED.get(self.harm, 1) + self._misses * _MORE_AFTER_A_MISS
            if self._returns >= needed:
                self.proof, self.on_trial = self.on_trial, None
        else:
            self._misses += 1
            self.on_trial.unsteady.append(self.harm)
            del self.stories[self.on_trial]
            self.on_trial = None
