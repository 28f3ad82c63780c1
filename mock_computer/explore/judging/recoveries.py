"""The requests that a client sent to recover from a disturbance. Pairs disturb those too."""

from collections.abc import Mapping

from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.planning.points import RunPoint
from mock_computer.explore.running.record import RunRecord
from mock_computer.history.requests import RequestEntry

Requests = Mapping[RunPoint, RequestEntry]


def recoveries_of(record: RunRecord, clean: Reference) -> Requests:
    """The first request of each operation that the disturbance made the client send more."""
    if not record.disturbed:
        return {}
    first, request = next(iter(record.disturbed.items()))
    began = request.began if request else record.works[first.point.number - 1].began
    later = {point: r for point, r in record.points.requests.items() if r.began > began}
    firsts: dict[str, RunPoint] = {}
    for point in extra_requests(later, record, clean):
        firsts.setdefault(point.name, point)
    return {point: later[point] for point in firsts.values()}


def extra_requests(requests: Requests, record: RunRecord, clean: Reference) -> Requests:
    """Those whose operation this run sent more often than any clean run."""
    usual = clean.runs[0].points.counts | clean.runs[1].points.counts
    counts = record.points.counts
    return {point: r for point, r in requests.items() if counts[point.name] > usual[point.name]}
