"""The record of one run in one project. Harms are judged from this record alone."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from mock_computer.history.masking import Masking

if TYPE_CHECKING:
    from mock_computer.explore.planning.cases import Case, Disturbance
    from mock_computer.explore.planning.points import Points
    from mock_computer.explore.running.output import Output
    from mock_computer.history.entries import CommandEntry, SandboxEntry, SessionEntry, WorkEntry
    from mock_computer.history.project import History
    from mock_computer.history.requests import RequestEntry
    from mock_computer.observers import Observer

K = TypeVar("K")
T = TypeVar("T")
# `assertion` is a test's. `stopped` means that we ended the run before its timeout.
RunEnding = Literal["passed", "failed", "assertion", "timed_out", "stopped"]


@dataclass(frozen=True, slots=True)
class Leftovers:
    """The project as the command left it. The history goes on to note our own cleaning up."""

    moment: float
    sandboxes: Sequence[SandboxEntry] = ()  # that are billed
    unreachable: frozenset[str] = frozenset()  # the ids of those that refuse every change
    sessions: Sequence[SessionEntry] = ()
    works: Mapping[WorkEntry, Literal["running", "asking"]] = field(default_factory=dict)
    busy_works: Sequence[WorkEntry] = ()  # those that keep their session busy
    open_requests: Collection[RequestEntry] = ()
    is_working: bool = False  # a turn or a command will go on without the client


@dataclass(frozen=True)
class RunRecord:
    case: Case  # with the disturbances that were injected
    observer: Observer
    points: Points
    disturbed: Mapping[Disturbance, RequestEntry | None]
    left: Leftovers
    has_manual_clock: bool
    ending: RunEnding
    symptom: str  # the ending in words
    output: Output
    error: str  # a test's last line
    is_test: bool
    will_be_retried: bool  # by a queue, if it has failed
    starts: Sequence[float]  # the moments at which the client's process was started
    timeout: float
    seconds: float
    _measured: dict[Callable[[RunRecord], Any], Any] = field(default_factory=dict)

    def measure(self, function: Callable[[RunRecord], T]) -> T:
        """Calls the function once, and remembers its result."""
        if function not in self._measured:
            self._measured[function] = function(self)
        result: T = self._measured[function]
        return result

    @property
    def history(self) -> History:
        return self.observer.history

    @property
    def has_passed(self) -> bool:
        return self.ending == "passed"

    @property
    def was_cut_short(self) -> bool:
        return self.ending in ("timed_out", "stopped")

    @property
    def had_its_chance_to_clean_up(self) -> bool:
        return self.has_passed or not (self.will_be_retried or self.was_cut_short)

    @cached_property
    def works(self) -> list[WorkEntry]:
        return self.history.works()

    @cached_property
    def commands(self) -> list[CommandEntry]:
        return [command for session in self.sessions for command in session.commands]

    @property
    def sessions(self) -> list[SessionEntry]:
        return list(self.history.sessions.values())

    def requests(self, *operations: str) -> list[RequestEntry]:
        return [request for request in self.history.requests if request.operation in operations]

    def requests_by_start(self) -> Iterator[list[RequestEntry]]:
        """A new process can't know what the one before it was told."""
        starts: dict[int, list[RequestEntry]] = {}
        for request in self.history.requests:
            starts.setdefault(bisect_right(self.starts, request.began), []).append(request)
        return iter(starts.values())

    def reason_of(self, work: WorkEntry) -> str | None:
        """Why it ended, if it had when the command did."""
        return work.ending.reason if work.ending and work not in self.left.works else None

    def counterparts(self, other: WorkEntry) -> list[WorkEntry]:
        """For a work of another run: those with its goal, or else the one in its place."""
        same = self._works_by_goal.get(other.goal)
        return same or self.works[other.seq - 1 : other.seq] or self.works[-1:]

    def run_of(self, work: WorkEntry) -> list[RequestEntry]:
        return self._runs_by_work.get(work.id, [])[:1]

    @cached_property
    def _works_by_goal(self) -> dict[str, list[WorkEntry]]:
        return grouped(self.works, lambda work: work.goal)

    @cached_property
    def _runs_by_work(self) -> dict[str | None, list[RequestEntry]]:
        return grouped(self.requests("agent.run"), lambda request: request.handling.made)


def masking_for(histories: Iterable[History]) -> Masking:
    """For the command's output, which goes into reports and may hold secrets."""
    sessions = (session for history in histories for session in history.sessions.values())
    secrets = {value: name for each in sessions for value, name in each.names_by_secret.items()}
    return Masking(secrets, None, clips=False)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
