"""The clean runs of one project. They show the client's design, against which harm is measured."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from mock_computer.explore.judging.comparison import Difference, UsualOutput
from mock_computer.explore.planning.points import is_read
from mock_computer.explore.running.record import RunRecord
from mock_computer.history.requests import RequestEntry

T = TypeVar("T")


class Reference:
    def __init__(self, first: RunRecord, second: RunRecord) -> None:
        self.first = first
        self.runs = first, second

    @cached_property
    def output(self) -> UsualOutput:
        return UsualOutput(*(run.output for run in self.runs))

    def both(self, measure: Callable[[RunRecord], T]) -> tuple[T, T]:
        """Each run is measured once, so pass a function of the module, and not a lambda."""
        return self.runs[0].measure(measure), self.runs[1].measure(measure)

    def difference(self, record: RunRecord) -> Difference:
        return record.measure(self._difference)

    def times_sent(self, write: RequestEntry) -> int:
        """How often a clean run sends this very write, and at least 1. So many are no retries."""
        return 1 if is_read(write) else max(1, *(n[write.content] for n in self.both(contents)))

    def _difference(self, record: RunRecord) -> Difference:
        return self.output.difference(record.output)


def contents(record: RunRecord) -> Counter[int]:
    return Counter(request.content for request in record.history.requests)
