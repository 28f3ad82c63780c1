"""Names for the places in a run. They stay the same from run to run, however often it polls."""

from collections import Counter
from dataclasses import dataclass

from mock_computer.domain.operations import STREAMS
from mock_computer.history.requests import RequestEntry

TURN = "turn"
_POLLED_WITH_A_CURSOR = ("agent.events_page", "agent.wait")


@dataclass(frozen=True, slots=True)
class RunPoint:
    name: str  # an operation, or `turn`
    number: int

    def __str__(self) -> str:
        return f"{self.name}#{self.number}"

    @property
    def operation(self) -> str:
        return "agent.run" if self.name == TURN else self.name


def is_read(request: RequestEntry) -> bool:
    return request.method in ("GET", "HEAD")


class Points:
    """Numbers one project's requests. A read that is repeated before the next write counts once."""

    def __init__(self) -> None:
        self.requests: dict[RunPoint, RequestEntry] = {}
        self.counts: Counter[str] = Counter()
        self._reads: set[int] = set()

    def add(self, request: RequestEntry) -> RunPoint | None:
        if request.operation is None:
            return None
        if not is_read(request):
            self._reads.clear()
        elif request.operation not in STREAMS:
            if _identity(request) in self._reads:
                return None
            self._reads.add(_identity(request))
        point = self.next(request.operation)
        self.requests[point] = request
        return point

    def next(self, name: str) -> RunPoint:
        self.counts[name] += 1
        return RunPoint(name, self.counts[name])

    def expect_again(self, request: RequestEntry) -> None:
        """Its repeat is a recovery, and so a point of its own."""
        self._reads.discard(_identity(request))


def _identity(request: RequestEntry) -> int:
    return hash(request.path) if request.operation in _POLLED_WITH_A_CURSOR else request.content
