"""The points at which a run could have broken, and what each attempt came to."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from mock_computer.domain.operations import RESUMABLE_STREAMS, selects
from mock_computer.harness.audit.findings import Finding
from mock_computer.harness.history.requests import RequestEntry
from mock_computer.testing.verdict import errors_in


@dataclass(frozen=True, slots=True)
class Case:
    operation: str
    skip: int
    effect: str
    options: Mapping[str, object]
    mishap: str  # alike for cases that probably fail for one reason
    detail: str = ""

    @property
    def fault(self) -> dict[str, object]:
        skip = {"skip": self.skip} if self.skip else {}
        return {"operation": self.operation, "effect": self.effect, **skip, **self.options}

    @property
    def fault_json(self) -> str:
        return json.dumps(self.fault, separators=(",", ":"))

    @property
    def name(self) -> str:
        return f"{self.operation} #{self.skip + 1}: {self.mishap}{self.detail}"


@dataclass(frozen=True, slots=True)
class Attempt:
    has_passed: bool  # the command itself
    ending: str  # in words
    output: str  # the end of it
    seconds: float
    findings: list[Finding]
    missed: bool  # the command took another path this time, and never met the fault

    @property
    def failed(self) -> bool:
        return not self.has_passed or bool(errors_in(self.findings))

    @property
    def symptom(self) -> str:
        return "the audit has an error" if self.has_passed else self.ending


def cases_of(requests: Iterable[RequestEntry], only: Sequence[str]) -> list[Case]:
    seen: Counter[str] = Counter()
    cases: list[Case] = []
    for request in requests:
        if not (operation := request.operation):
            continue
        if not only or any(selects(pattern, operation) for pattern in only):
            cases += _cases_at(operation, seen[operation], request.delivery.event_count)
        seen[operation] += 1
    return cases


def _cases_at(operation: str, skip: int, events: int) -> Iterator[Case]:
    yield Case(operation, skip, "lose_request", {}, "the request is lost")
    yield Case(operation, skip, "lose_response", {}, "the response is lost")
    yield Case(operation, skip, "error", {"status": 502, "applied": True}, "a gateway answers 502")
    cut = "the stream is cut"
    for count in range(1, events + 1):
        yield Case(
            operation, skip, "drop_stream", {"after_events": count}, cut, f" after event {count}"
        )
    if events:
        options = {"after_events": events // 2, "mid_event": True}
        yield Case(operation, skip, "drop_stream", options, cut, f" within event {events // 2 + 1}")
        if operation in RESUMABLE_STREAMS:
            yield Case(operation, skip, "duplicate_events", {}, "every event comes twice")


def spread(cases: list[Case], limit: int) -> tuple[list[Case], list[Case]]:
    """The cases to run and those left out. Every kind gets one before any gets a second."""
    kinds: dict[tuple[str, str], list[int]] = {}
    for position, case in enumerate(cases):
        kinds.setdefault((case.operation, case.mishap), []).append(position)
    in_turn = [
        position for row in zip_longest(*kinds.values()) for position in row if position is not None
    ]
    chosen, rest = sorted(in_turn[:limit]), sorted(in_turn[limit:])
    return [cases[position] for position in chosen], [cases[position] for position in rest]
