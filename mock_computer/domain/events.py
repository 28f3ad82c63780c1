"""Event logs and cursors. A log holds facts, which `api/` converts to `/v1` or `/v2` events."""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

from mock_computer.domain import ids
from mock_computer.domain.frozen import frozen
from mock_computer.domain.problems import history_expired
from mock_computer.domain.records import Record
from mock_computer.domain.results import WorkResult, WorkUsage
from mock_computer.domain.signals import Signal

if TYPE_CHECKING:
    from mock_computer.domain.author import AuthorRun
    from mock_computer.domain.control import Control
    from mock_computer.domain.task import Task

Generation = Literal[1, 2]
Controller = Literal["agent", "human"]
TaskState = Literal["idle", "running", "paused"]

ActionKind = Literal[
    "reasoning", "step", "visit", "write", "screenshot", "command_started", "activity", "emitted"
]
ControlKind = Literal["controller_changed", "idle_changed", "handoff_completed", "handoff_failed"]
FactKind = Literal[
    ActionKind,
    ControlKind,
    "input",
    "status",
    "command",
    "command_interrupted",
    "usage",
    "usage_finalized",
    "question",
    "result",
]

# A client acts on these, so they are never repeated.
_BOUNDARIES: frozenset[FactKind] = frozenset({"result", "question"})


@dataclass(slots=True)
class Fact:
    kind: FactKind
    at: int
    data: dict[str, Any]
    id: int = 0
    turn_id: str = ""
    thread_id: str = ""
    controller: Controller = "agent"
    mode_epoch: int = 0
    task_state: TaskState | None = None
    reason: str | None = None
    usage: WorkUsage | None = None
    result: WorkResult | None = None
    redactions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.data = frozen(self.data)


def activity_id(fact: Fact) -> str:
    """The first fact of an activity doesn't store the id, so it is derived."""
    return fact.data.get("activity_id") or ids.of_activity(fact.turn_id, fact.id)


def interruptions(facts: Iterable[Fact], now: int) -> list[Fact]:
    """Returns an `interrupted` fact for each activity that is still running."""
    running: dict[str, Fact] = {}
    for fact in facts:
        if fact.kind == "command_started" or (
            fact.kind == "activity" and fact.data["state"] == "running"
        ):
            running[activity_id(fact)] = fact
        elif "activity_id" in fact.data:
            running.pop(fact.data["activity_id"], None)
    return [
        Fact(
            "activity" if fact.kind == "activity" else "command_interrupted",
            now,
            fact.data | {"activity_id": name, "state": "interrupted"},
            redactions=fact.redactions,
        )
        for name, fact in running.items()
    ]


@dataclass(frozen=True, slots=True)
class Source:
    """Identifies the owner of a log. It holds no reference to the session, so it can outlive it."""

    task_id: str
    session: str
    computer_id: str
    facts: list[Fact]

    @classmethod
    def of(cls, owner: Task | AuthorRun) -> Source:
        session = owner.parent
        return cls(owner.task_id, session.name, session.parent.computer.id, owner.log.facts)

    def before(self, fact: Fact) -> Fact:
        return self.facts[bisect_right(self.facts, fact.id, key=attrgetter("id")) - 2]


class EventLog(Record):
    id: str = "log"
    parent: Task | AuthorRun | Control
    gap_seed: int | None = None
    pruned_through: int = 0  # these facts are hidden from clients, and kept for the history

    def attach(self) -> None:
        self.parent.log = self
        self.facts: list[Fact] = []
        self.subscriptions: set[Subscription] = set()
        self.changed: Signal[[]] = Signal()
        self.frames: dict[Generation, dict[int, bytes]] = {}  # each fact is encoded once

    @classmethod
    def open(cls, owner: Task | AuthorRun, *, gaps: bool) -> EventLog:
        return cls(parent=owner, gap_seed=ids.derived_number(owner.id) if gaps else None)

    @property
    def latest_id(self) -> int:
        return self.facts[-1].id if self.facts else 0

    def append(self, fact: Fact) -> Fact:
        fact.id = self.latest_id + 1 + self._gap()
        self.facts.append(fact)
        if self._changes:
            self._changes.append(self, fact)
        self.changed.emit()
        return fact

    def _gap(self) -> int:
        if self.gap_seed is None or not self.facts:
            return 0
        last = self.facts[-1]
        roll = zlib.crc32(last.id.to_bytes(8), self.gap_seed) >> 8
        # A turn opens with an input, so each has a gap.
        return 1 + roll % 3 if last.kind == "input" or roll % 8 == 0 else 0

    def position_after(self, cursor: int) -> int:
        return bisect_right(self.facts, cursor, key=attrgetter("id"))

    def checked_cursor(self, cursor: int | None) -> int:
        """Without a cursor, a reader starts with the oldest fact that is retained."""
        if cursor is not None and cursor < self.pruned_through:
            raise history_expired(self.pruned_through)
        return self.pruned_through if cursor is None else cursor

    def page(self, after: int, limit: int) -> list[Fact]:
        start = self.position_after(after)
        return self.facts[start : start + limit]

    def interrupt(self) -> None:
        """Ends each open subscription once it has read the facts that are logged so far."""
        for subscription in self.subscriptions:
            if subscription.end is None:
                subscription.end = len(self.facts)
        self.changed.emit()


class Subscription:
    """One reader's position in a log. `take` serves both replay and live events."""

    def __init__(
        self,
        log: EventLog,
        cursor: int,
        *,
        redeliver: int = 0,
        rewind: int = 0,
        is_last: Callable[[Fact], bool] | None = None,
    ) -> None:
        self.log = log
        self.end: int | None = None
        self.complete = False
        self._cursor = cursor
        self._is_last = is_last
        self._known = start = log.position_after(cursor)
        oldest = log.position_after(log.pruned_through)
        earliest = max(start - redeliver, oldest)
        while start > earliest and log.facts[start - 1].kind not in _BOUNDARIES:
            start -= 1
        self._position = max(self._known - rewind, oldest) if rewind else start
        log.subscriptions.add(self)

    @property
    def interrupted(self) -> bool:
        return not self.complete and self.end is not None and self._position >= self.end

    def take(self, limit: int) -> list[Fact]:
        """The next facts to send; none when the reader has caught up."""
        if self._position >= self._known:
            # A cursor past the end of the log also covers facts that came since.
            self._position = max(self._position, self.log.position_after(self._cursor))
        stop = self._position + limit
        facts = self.log.facts[self._position : stop if self.end is None else min(stop, self.end)]
        if self._is_last:
            for count, fact in enumerate(facts, start=1):
                if fact.kind == "result" and self._is_last(fact):
                    del facts[count:]
                    self.complete = True
                    break
        self._position += len(facts)
        return facts

    def close(self) -> None:
        self.log.subscriptions.discard(self)
