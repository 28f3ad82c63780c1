"""Which cases there are, and in what order they run."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from mock_computer.domain.operations import selects
from mock_computer.explore.baseline import Baseline
from mock_computer.explore.cases import Case, kinds
from mock_computer.explore.kind import Disturbance
from mock_computer.explore.points import is_read
from mock_computer.explore.record import Record

# Where a failure costs most.
_LIKELIEST = ("agent.run", "sandboxes.create", "sessions.create", "exec", "agent.events")
_AT_A_RECOVERY = ("lose_response", "lose_request", "bad_gateway", "half_body")
_WITH_A_RECOVERY = ("network", "agent", "computer", "crash")
_Rank = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Selection:
    only: Sequence[str] = ()
    families: Collection[str] = ()
    restart: bool = False

    def wants(self, case: Case) -> bool:
        operations = [disturbance.point.operation for disturbance in case.disturbances]
        named = any(selects(pattern, name) for pattern in self.only for name in operations)
        return (named or not self.only) and (case.family in self.families or not self.families)

    def needs(self, case: Case) -> bool:
        """Pairs are only found by running their first halves."""
        leads_on = "pairs" in self.families and case.family in _WITH_A_RECOVERY
        return (self.wants(case) or leads_on) and (self.restart or case.family != "crash")


class Agenda:
    def __init__(self, baselines: Mapping[str, Baseline], selection: Selection) -> None:
        self._baselines = baselines
        self._selection = selection
        self._queues: dict[str, list[tuple[_Rank, Case]]] = {label: [] for label in baselines}
        self._rounds: Counter[tuple[str, str]] = Counter()
        self._arrivals = count()
        self._recoveries: set[object] = set()
        self.order: dict[Case, int] = {}
        for label, baseline in baselines.items():
            for kind in kinds().values():
                for disturbance in _likeliest_first(
                    baseline.first, list(kind.places(baseline.first))
                ):
                    if selection.needs(case := Case(label, (disturbance,))):
                        self._add(case, kind.name)

    def __iter__(self) -> Iterator[Case]:
        return (case for queue in self._queues.values() for _, case in sorted(queue))

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def put_first(self, case: Case) -> None:
        heapq.heappush(self._queues[case.project], ((-1, 0, next(self._arrivals)), case))

    def take(self) -> list[Case]:
        """The cases for one run: the next one, and with a test's that of every other test."""
        waiting = [label for label, queue in self._queues.items() if queue]
        labels = sorted(waiting, key=lambda label: self._queues[label][0][0])[:1]
        if labels and self._baselines[labels[0]].first.is_test:
            labels = [label for label in waiting if self._baselines[label].first.is_test]
        return [heapq.heappop(self._queues[label])[1] for label in labels]

    def remove(self, is_needless: Callable[[Case], bool]) -> list[Case]:
        removed = [case for case in self if is_needless(case)]
        for queue in self._queues.values():
            queue[:] = sorted(entry for entry in queue if not is_needless(entry[1]))
        return removed

    def add_pairs(self, record: Record) -> None:
        """A network failure for each request by which this case's run tried to recover."""
        if record.case.family not in _WITH_A_RECOVERY or not record.was_reached:
            return
        [(first, struck)] = record.struck.items()
        usual = [run.points.counts for run in self._baselines[record.case.project].runs]
        # Recoveries differ by what there is to recover from, and not by the kind of failure.
        cause = (first.point.name, struck.took_effect) if struck else first.kind.name
        began = struck.began if struck else record.works[first.point.number - 1].began
        for point, request in record.points.requests.items():
            is_extra = record.points.counts[point.name] > max(seen[point.name] for seen in usual)
            recovery = (record.case.project, cause, point.name)
            if is_extra and request.began > began and recovery not in self._recoveries:
                self._recoveries.add(recovery)
                for kind in map(kinds().__getitem__, _AT_A_RECOVERY):
                    for second in kind.at(point, request) if kind.fits(point.name) else ():
                        if self._selection.wants(
                            pair := Case(record.case.project, (first, second))
                        ):
                            self._add(pair, f"pair with {kind.name}")

    def _add(self, case: Case, kind: str) -> None:
        """One of each kind comes before a second of any, and those that wait come last."""
        self._rounds[case.project, kind] += 1
        self.order[case] = arrival = next(self._arrivals)
        lateness = case.waits + (case.family == "silence")
        rank = (lateness, self._rounds[case.project, kind], arrival)
        heapq.heappush(self._queues[case.project], (rank, case))


def _likeliest_first(clean: Record, places: list[Disturbance]) -> list[Disturbance]:
    """Each operation has its turn before any has a second."""
    seen: Counter[str] = Counter()

    def rank(place: Disturbance) -> tuple[int, int]:
        name, request = place.point.operation, clean.points.requests.get(place.point)
        seen[place.point.name] += 1
        usual = len(_LIKELIEST) + bool(request and is_read(request))
        return seen[place.point.name], _LIKELIEST.index(name) if name in _LIKELIEST else usual

    return sorted(places, key=rank)
