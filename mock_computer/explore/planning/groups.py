"""Lets one run carry several cases, at places where they don't affect each other.

Every recovery adds requests, and so shifts the numbers of later points. A run with a group
therefore follows the clean run step by step, to tell each usual request from a recovery.
"""

from bisect import bisect_right
from itertools import product

from mock_computer.domain.operations import STREAMS
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.points import Points, RunPoint, is_read
from mock_computer.history.requests import RequestEntry

Slot = tuple[int, str]  # a stage, and a part of it
_PARTS = ("write", "agent", "other")


class Itinerary:
    """The clean run in stages. Each write begins a stage, which includes the reads after it."""

    def __init__(self, clean: Points) -> None:
        self.writes: list[RunPoint] = []
        self.reads: list[list[RunPoint]] = [[]]  # by stage
        self._slots: dict[RunPoint, frozenset[Slot]] = {}
        self._numbers: dict[str, list[int]] = {}  # by operation: the positions of its points
        self._positions = {point: at for at, point in enumerate(clean.requests)}
        starts = [request.began for request in clean.requests.values() if not is_read(request)]
        for point, request in clean.requests.items():
            self._numbers.setdefault(point.name, []).append(self._positions[point])
            if is_read(request):
                self.reads[-1].append(point)
            else:
                self.writes.append(point)
                self.reads.append([])
            # A stream counts for every stage in which it delivers events.
            stage = len(self.writes)
            last = max(stage, bisect_right(starts, request.delivery.last_event_moment))
            part = "agent" if point.name.startswith("agent.") else "other"
            part = part if is_read(request) else "write"
            self._slots[point] = frozenset((at, part) for at in range(stage, last + 1))

    def slots(self, case: Case) -> frozenset[Slot] | None:
        """Two cases can share a run if they share no slot. None if the case needs its own run."""
        if case.changes_the_story or case.disturbances[0].kind.family == "crash":
            return None  # these end the job, or change what follows
        slots = self._slots.get(case.disturbances[0].point)
        if slots and case.family == "silence":
            # It comes first, so a client that hangs there wastes no timeout on a group.
            return frozenset(product(range(max(slots)[0] + 1), _PARTS))
        return slots

    def next_point(self, operation: str, after: RunPoint) -> RunPoint:
        """What the next such request would be called in a run with only one case."""
        earlier = bisect_right(self._numbers.get(operation, ()), self._positions[after])
        return RunPoint(operation, earlier + 1)


class Follower:
    """Follows one run along an itinerary."""

    def __init__(self, itinerary: Itinerary) -> None:
        self._itinerary = itinerary
        self._stage = 0
        self._write_failed = False
        self._last_extra: RequestEntry | None = None
        self._reads_left = list(itinerary.reads[0])
        self._disturbed: set[tuple[str | None, object]] = set()  # in this stage

    @property
    def has_arrived(self) -> bool:
        return self._stage == len(self._itinerary.writes)

    @property
    def is_recovering(self) -> bool:
        """Whether this stage's write has failed, and the client has not yet looked into that.

        Its next usual read may then be the look, which is not the case that was planned for it.
        """
        return self._write_failed and not (self._last_extra and _is_answered(self._last_extra))

    def note_disturbed(self, request: RequestEntry) -> None:
        self._disturbed.add(_identity(request))
        self._write_failed |= not is_read(request)

    def place(self, request: RequestEntry) -> RunPoint | None:
        """The point of the clean run that this request stands for, or None for a recovery."""
        if not (point := self._advance(request)):
            self._last_extra = request
        return point

    def _advance(self, request: RequestEntry) -> RunPoint | None:
        if _identity(request) in self._disturbed:
            return None
        if is_read(request):
            point = next((p for p in self._reads_left if p.name == request.operation), None)
            if point:
                self._reads_left.remove(point)
            return point
        if self.has_arrived or self._itinerary.writes[self._stage].name != request.operation:
            return None
        if self._reads_left and any(name == request.operation for name, _ in self._disturbed):
            return None  # a retry with a new body
        self._stage, self._write_failed, self._last_extra = self._stage + 1, False, None
        self._reads_left, self._disturbed = list(self._itinerary.reads[self._stage]), set()
        return self._itinerary.writes[self._stage - 1]


def _is_answered(request: RequestEntry) -> bool:
    """A refusal can settle the matter too, as "that name is taken" does."""
    return not (request.fault or request.is_indefinite)


def _identity(request: RequestEntry) -> tuple[str | None, object]:
    """A stream is resumed with another cursor, and is still the same stream."""
    is_resumable = request.operation in STREAMS and is_read(request)
    return request.operation, request.path if is_resumable else request.content
