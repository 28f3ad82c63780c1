"""What an exploration came to. It holds text only, so that no run's record outlives its case."""

import json
import shlex
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from mock_computer.domain.operations import selects
from mock_computer.explore.cases import Case
from mock_computer.explore.harm import Damage
from mock_computer.explore.judging import explanation_of
from mock_computer.explore.points import Point
from mock_computer.explore.record import Record
from mock_computer.history.timeline import request_line

Outcome = Literal["survived", "gave_up", "harmed", "not_reached"]
OUTCOMES: tuple[Outcome, ...] = ("survived", "gave_up", "harmed", "not_reached")
_REQUESTS_SHOWN = 6
_TIMELINE_LINES = 400


@dataclass(frozen=True, slots=True)
class Story:
    """A harm, as one case showed it."""

    case: Case
    message: str
    requests: Sequence[str]
    fix: str
    explanation: str  # the audit's

    @classmethod
    def of(cls, record: Record, damage: Damage) -> "Story":
        involved = {*filter(None, record.struck.values()), *damage.requests}
        requests = sorted(involved, key=lambda request: request.seq)[:_REQUESTS_SHOWN]
        lines = [f"#{request.seq:<3}{request_line(request)}" for request in requests]
        message = f"{record.case.description} {damage.story}"
        return cls(record.case, message, lines, damage.fix, explanation_of(record, damage))


@dataclass(eq=False, slots=True)
class CaseResult:
    case: Case
    outcome: Outcome
    symptom: str
    seconds: float
    was_cut_short: bool = False  # it would have run until the timeout, or did
    harms: list[str] = field(default_factory=list)
    unsteady: list[str] = field(default_factory=list)  # harms that didn't come back
    timeline: int | None = None  # its place in the `Timelines`

    @classmethod
    def of(cls, record: Record) -> "CaseResult":
        outcome: Outcome = "survived" if record.has_passed else "gave_up"
        return cls(
            record.case,
            outcome if record.was_reached else "not_reached",
            record.symptom,
            record.seconds,
            record.ending in ("timed_out", "stopped"),
        )

    def note_harm(self, harm: str) -> None:
        self.outcome, self.harms = "harmed", list(dict.fromkeys([*self.harms, harm]))


@dataclass(frozen=True, slots=True)
class Finding:
    harm: str
    operation: str
    story: Story
    cases: Sequence[Case]
    allowed: bool


@dataclass(frozen=True, slots=True)
class Allowance:
    harm: str
    operation: str = "*"

    def covers(self, harm: str, operation: str) -> bool:
        return harm == self.harm and selects(self.operation, operation)


class Timelines:
    """On disk, since there is one for every case."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, lines: list[str]) -> int:
        if len(lines) > _TIMELINE_LINES:
            half = _TIMELINE_LINES // 2
            lines = [*lines[:half], f"({len(lines) - 2 * half} lines are left out)", *lines[-half:]]
        place = self._file.seek(0, 2)
        self._file.write(json.dumps(lines).encode() + b"\n")
        return place

    def get(self, place: int) -> list[str]:
        self._file.seek(place)
        return list(json.loads(self._file.readline()))

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True, slots=True)
class CleanProject:
    points: Sequence[Point]
    timeline: int


@dataclass(frozen=True, slots=True)
class Exploration:
    command: Sequence[str]
    flags: Sequence[str]  # that a replay needs to set the same scene
    findings: Sequence[Finding]
    cases: Sequence[CaseResult]
    left_out: dict[Case, str]  # with the reason
    unconfirmed: Sequence[tuple[str, Case]]  # harms whose second run Ctrl-C cut off
    seconds: float
    timelines: Timelines
    clean: dict[str, CleanProject]  # by its label

    @property
    def counts(self) -> Counter[Outcome]:
        return Counter(result.outcome for result in self.cases)

    @property
    def has_checked_nothing(self) -> bool:
        return self.counts["not_reached"] == len(self.cases)

    @property
    def status(self) -> int:
        if any(not finding.allowed for finding in self.findings):
            return 1
        return 2 if self.has_checked_nothing or self.unconfirmed else 0

    def replay_line(self, case: Case) -> str:
        words = ["mock-computer", "explore", *self.flags, "--replay", case.id, "--"]
        return shlex.join([*words, *self.command])
