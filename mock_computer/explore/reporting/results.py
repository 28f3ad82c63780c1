"""The result of each case. It holds only text, so that a run's record can be freed."""

import json
import tempfile
from dataclasses import dataclass, field, replace

from mock_computer.explore.judging.verdicts import Judgement, OutcomeName
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.timeline import request_line

_REQUESTS_SHOWN = 6
_TIMELINE_LINES = 400


@dataclass(eq=False, slots=True)
class CaseResult:
    case: Case
    judgement: Judgement
    seconds: float = 0
    was_cut_short: bool = False  # it would have run until the timeout, or did
    shared_with: int = 0  # other cases in its run
    timeline: int | None = None  # its place in the `Timelines`
    harms: list[str] = field(default_factory=list)  # that were confirmed
    unsteady: list[str] = field(default_factory=list)  # harms that didn't come back

    @property
    def outcome(self) -> OutcomeName:
        return "harmed" if self.harms else self.judgement.outcome


def told_in_full(finding: Finding, record: RunRecord) -> Finding:
    """With its case's story, its requests as lines, and the line that pins it in a test."""
    disturbed = (request.seq for request in record.disturbed.values() if request)
    numbers = sorted({*disturbed, *finding.requests})[:_REQUESTS_SHOWN]
    requests = filter(None, map(record.history.request, numbers))
    pin = _pin(record)
    return replace(
        finding,
        message=f"{record.case.description} {finding.message}",
        requests=finding.requests or numbers,
        cases=[record.case.id],
        test=record.case.project,
        evidence=[f"#{request.seq:<3}{request_line(request)}" for request in requests],
        commands={"Pin": pin} if pin else {},
    )


def _pin(record: RunRecord) -> str:
    """Calls of the pytest fixture. It is empty if a test can't cause one of the disturbances."""
    calls, comment = [], ""
    for disturbance, request in record.disturbed.items():
        kind, point = disturbance.kind, disturbance.point
        if request is None and kind.incident:
            calls.append(f'mock_computer.incident("{kind.incident}")')
            comment = f"  # cause the incident during turn {point.number}"
            continue
        if request is None or kind.steps or kind.family == "crash":
            return ""
        alike = record.requests(point.name)
        options = dict(disturbance.fault)
        words = [json.dumps(point.name), json.dumps(options.pop("effect"))]
        if skip := alike.index(request):
            options["skip"] = skip
        if (times := sum(other.rule is request.rule for other in alike)) > 1:
            options["times"] = times
        for name, value in options.items():
            words.append(f"{name}={json.dumps(value) if isinstance(value, str) else value}")
        calls.append(f"mock_computer.fault({', '.join(words)})")
    return "; ".join(calls) + comment


class Timelines:
    """They are kept on disk, since there is one for every case."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, lines: list[str]) -> int:
        place = self._file.seek(0, 2)
        self._file.write(json.dumps(shortened(lines)).encode() + b"\n")
        return place

    def get(self, place: int) -> list[str]:
        self._file.seek(place)
        return list(json.loads(self._file.readline()))

    def close(self) -> None:
        self._file.close()


def shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _TIMELINE_LINES:
        return lines
    half = _TIMELINE_LINES // 2
    return [*lines[:half], f"({len(lines) - 2 * half} lines are left out)", *lines[-half:]]
