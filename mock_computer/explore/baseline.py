"""What the command does when nothing disturbs it: its design, against which harm is measured."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from mock_computer.explore.output import UsualOutput
from mock_computer.explore.points import is_read
from mock_computer.explore.record import Record
from mock_computer.history.requests import RequestEntry

T = TypeVar("T")


class Baseline:
    """Of one project, from two clean runs."""

    def __init__(self, first: Record, second: Record) -> None:
        self.first = first
        self.runs = first, second
        self._measured: dict[Callable[[Record], object], tuple[object, object]] = {}

    @cached_property
    def output(self) -> UsualOutput | None:
        first, second = (run.output for run in self.runs)
        return UsualOutput(first, second) if first and second else None

    def both(self, measure: Callable[[Record], T]) -> tuple[T, T]:
        """It is measured once, so `measure` must be a function that outlasts the call."""
        if measure not in self._measured:
            self._measured[measure] = measure(self.runs[0]), measure(self.runs[1])
        return self._measured[measure]  # type: ignore[return-value]

    def says_more(self, record: Record) -> bool:
        """Whether the output may tell its reader that something went differently."""
        if not (self.output and record.output):
            return True  # what can't be seen may say anything
        return not record.output.is_whole or bool(self.output.novel_lines(record.output))

    def times_sent(self, write: RequestEntry) -> int:
        """How often a clean run sends this very write, and at least 1. So many are no retries."""
        return 1 if is_read(write) else max(1, *(n[write.content] for n in self.both(_contents)))


def _contents(record: Record) -> Counter[int]:
    return Counter(request.content for request in record.history.requests)
