"""One project's cases that have yet to run, and the order in which they will."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count

from mock_computer.explore.planning.cases import (
    Case,
    Disturbance,
    disturbances_at,
    disturbances_of,
    parse_case,
)
from mock_computer.explore.planning.groups import Itinerary, Slot
from mock_computer.explore.planning.kinds import KINDS
from mock_computer.explore.planning.points import Points, RunPoint, is_read
from mock_computer.explore.planning.selection import Selection, situation
from mock_computer.history.entries import WorkEntry
from mock_computer.history.requests import RequestEntry

# Where a failure costs most.
_LIKELIEST = ("agent.run", "sandboxes.create", "sessions.create", "exec", "agent.events")
_AT_A_RECOVERY = ("lose_response", "lose_request", "bad_gateway", "half_body")
_LARGEST_GROUP = 12
_CANDIDATES_FOR_A_GROUP = 400
_CASES_PER_RISKED_RUN = 20  # so a client that survives no group needs about 5% more runs
Rank = tuple[int, int, int]  # the lowest runs first


class Agenda:
    def __init__(
        self,
        project: str,
        clean: Sequence[Points],
        works: Sequence[WorkEntry],
        selection: Selection,
        *,
        has_real_clock: bool,
        has_crashes: bool,
    ) -> None:
        self.project = project
        self.order: dict[Case, int] = {}  # every case there is, whether or not it is selected
        # If even the clean runs differ in their order, a run with a group could not be followed.
        is_steady = all(list(points.requests) == list(clean[0].requests) for points in clean)
        self.itinerary = Itinerary(clean[0]) if is_steady else None
        self._selection = selection
        self._queue: list[tuple[Rank, Case]] = []
        self._rounds: Counter[str] = Counter()
        self._arrivals = count()
        self._alone: set[Case] = set()
        self._not_survived: set[tuple[str, str]] = set()  # kinds and operations
        # By situation: its cases in order, and what each finished one has shown of recoveries.
        self._unpaired: dict[object, deque[Case]] = {}
        self._recoveries: dict[Case, dict[str, list[Case]]] = {}
        self._paired: set[tuple[object, str]] = set()
        for kind in KINDS.values():
            if has_crashes or kind.family != "crash":
                found = disturbances_of(kind, clean[0], works, has_real_clock=has_real_clock)
                for disturbance in _likeliest_first(clean[0], found):
                    if self._add(case := Case(project, (disturbance,)), kind.name):
                        self._unpaired.setdefault(situation(disturbance), deque()).append(case)
        self._credit = 2 + len(self._queue) // _CASES_PER_RISKED_RUN  # runs that may be wasted

    @property
    def next_rank(self) -> Rank | None:
        return self._queue[0][0] if self._queue else None

    def take(self) -> list[Case]:
        """The cases for one run: the next one, and those that can share the run with it."""
        group = [heapq.heappop(self._queue)[1]]
        if self._credit <= 0 or (taken := self._slots(group[0])) is None:
            return group
        passed_over = []
        for _ in range(min(len(self._queue), _CANDIDATES_FOR_A_GROUP)):
            _, case = entry = heapq.heappop(self._queue)
            if (slots := self._slots(case)) is not None and slots.isdisjoint(taken):
                group.append(case)
                taken |= slots
                if len(group) == _LARGEST_GROUP:
                    break
            else:
                passed_over.append(entry)
        for entry in passed_over:
            heapq.heappush(self._queue, entry)
        self._credit -= len(group) > 1
        return group

    def note_group_settled(self, cases: int) -> None:
        """A group's run has given so many cases their verdict."""
        self._credit += cases

    def put_first(self, case: Case, *, alone: bool = True) -> None:
        if alone:
            self._alone.add(case)
        heapq.heappush(self._queue, ((-1, 0, next(self._arrivals)), case))

    def put_back(self, case: Case, *, alone: bool) -> None:
        if alone:
            self._alone.add(case)
        heapq.heappush(self._queue, ((0, 0, self.order[case]), case))

    def promote(self, case_ids: Iterable[str]) -> list[Case]:
        """Those of these cases that exist and are selected run first. Returns them."""
        chosen: dict[Case, None] = {}
        for case_id in case_ids:
            with suppress(ValueError):
                case = parse_case(case_id)
                first = Case(case.project, case.disturbances[:1])
                if first in self.order and case not in self._alone and self._selection.wants(case):
                    chosen[case] = None
        self._queue = sorted(entry for entry in self._queue if entry[1] not in chosen)
        for case in chosen:
            self.order.setdefault(case, next(self._arrivals))
            self.put_first(case)
        return list(chosen)

    def remove(self, is_needless: Callable[[Case], bool]) -> list[Case]:
        removed = [case for _, case in sorted(self._queue) if is_needless(case)]
        self._queue = sorted(entry for entry in self._queue if not is_needless(entry[1]))
        return removed

    def finish(
        self, case: Case, recoveries: Mapping[RunPoint, RequestEntry], *, has_survived: bool
    ) -> list[Case]:
        """Returns the pairs that this adds: a network failure at each request of a recovery.

        Each recovery from a situation is paired once, with the simplest case that led to it. So
        a case's pairs wait for the simpler cases, and don't depend on which run ended first.
        """
        if not has_survived:
            self._not_survived.add(case.likeness)
        if len(case.disturbances) > 1 or not (cause := situation(first := case.disturbances[0])):
            return []
        kinds = [KINDS[name] for name in _AT_A_RECOVERY]
        self._recoveries[case] = {
            point.name: [
                Case(self.project, (first, second))
                for kind in kinds
                for second in disturbances_at(kind, point, request)
            ]
            for point, request in recoveries.items()
            if (cause, point.name) not in self._paired
        }
        new, waiting = [], self._unpaired[cause]
        while waiting and waiting[0] in self._recoveries:
            for operation, pairs in self._recoveries.pop(waiting.popleft()).items():
                if (cause, operation) not in self._paired:
                    self._paired.add((cause, operation))
                    new += [pair for pair in pairs if pair not in self.order]
        return [pair for pair in new if self._add(pair, f"pair {pair.disturbances[1].kind.name}")]

    def _add(self, case: Case, kind: str) -> bool:
        """One case of every kind comes first. Cases that wait start early, and so overlap."""
        self.order[case] = arrival = next(self._arrivals)
        is_pair = len(case.disturbances) > 1
        if not (self._selection.wants(case) if is_pair else self._selection.needs(case)):
            return False
        self._rounds[kind] += 1
        round_ = self._rounds[kind]
        rank = (
            (0, not case.waits, arrival)
            if round_ == 1
            else (1, 0 if case.waits else round_, arrival)
        )
        heapq.heappush(self._queue, (rank, case))
        return True

    def _slots(self, case: Case) -> frozenset[Slot] | None:
        if not self.itinerary or case in self._alone or case.likeness in self._not_survived:
            return None
        return self.itinerary.slots(case)


def _likeliest_first(clean: Points, places: Iterable[Disturbance]) -> list[Disturbance]:
    """Each operation has its turn before any has a second."""
    seen: Counter[str] = Counter()

    def rank(place: Disturbance) -> tuple[int, int]:
        name, request = place.point.operation, clean.requests.get(place.point)
        seen[place.point.name] += 1
        usual = len(_LIKELIEST) + bool(request and is_read(request))
        return seen[place.point.name], _LIKELIEST.index(name) if name in _LIKELIEST else usual

    return sorted(places, key=rank)
