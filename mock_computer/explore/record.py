"""What one project saw of one run of the command, and how that ended. Harms are judged from it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mock_computer.explore.cases import Case
    from mock_computer.explore.kind import Disturbance
    from mock_computer.explore.output import Output
    from mock_computer.explore.points import Points
    from mock_computer.history.entries import (
        CommandEntry,
        SandboxEntry,
        SessionEntry,
        WorkEntry,
    )
    from mock_computer.history.project import History
    from mock_computer.history.requests import RequestEntry
    from mock_computer.observers import Observer

# `assertion` is a test's. `stopped` is by us, once the run had shown a harm and would go on.
Ending = Literal["passed", "failed", "assertion", "timed_out", "stopped"]


@dataclass(frozen=True, slots=True)
class Leftovers:
    """The project as the command left it. The history goes on to note our own cleaning up."""

    moment: float
    sandboxes: Sequence[SandboxEntry] = ()  # that are billed
    unreachable: frozenset[str] = frozenset()  # the ids of those that refuse every change
    sessions: Sequence[SessionEntry] = ()
    works: Mapping[WorkEntry, Literal["running", "asking"]] = field(default_factory=dict)
    busy_works: Sequence[WorkEntry] = ()  # those that keep their session busy
    open_requests: Sequence[RequestEntry] = ()
    is_working: bool = False  # a turn or a command will go on without the client


@dataclass(frozen=True)
class Record:
    case: Case
    observer: Observer
    points: Points
    struck: Mapping[Disturbance, RequestEntry | None]
    was_reached: bool
    left: Leftovers
    has_manual_clock: bool
    ending: Ending
    symptom: str  # the ending in words
    output: Output | None  # none for a test that didn't report its own
    is_test: bool
    restarts: bool
    tries: Sequence[float]  # the moments at which the command was started
    timeout: float
    seconds: float

    @property
    def history(self) -> History:
        return self.observer.history

    @property
    def has_passed(self) -> bool:
        return self.ending == "passed"

    @property
    def had_its_chance_to_clean_up(self) -> bool:
        """A job that has failed each time so far would be started again."""
        return self.has_passed or not (self.restarts or self.ending in ("timed_out", "stopped"))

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

    def requests_by_try(self) -> Iterator[list[RequestEntry]]:
        """A new process can't know what the one before it was told."""
        tries: dict[int, list[RequestEntry]] = {}
        for request in self.history.requests:
            tries.setdefault(bisect_right(self.tries, request.began), []).append(request)
        return iter(tries.values())

    def reason_of(self, work: WorkEntry) -> str | None:
        """Why it ended, if it had when the command did."""
        return work.ending.reason if work.ending and work not in self.left.works else None

    def counterparts(self, other: WorkEntry, index: int) -> list[WorkEntry]:
        """For a work of another run: those with its goal, or else the one in its place."""
        same = [work for work in self.works if work.goal == other.goal]
        return same or self.works[index : index + 1] or self.works[-1:]

    def run_of(self, work: WorkEntry) -> list[RequestEntry]:
        runs = work.session.requests_by_operation.get("agent.run", ())
        return [request for request in runs if request.handling.made == work.id][:1]
