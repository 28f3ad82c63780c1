from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.receipts import has_failed
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.planning.points import is_read
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry


class HangHarm(Harm):
    name = "hang"
    cost = "A worker is stuck for good, and so is the job that it holds."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        left = record.left
        if record.ending != "timed_out" or left.is_working:
            return
        since = left.moment - record.timeout / 2
        requests = [request for request in record.history.requests if request.began < left.moment]
        changes = [work.ended for work in record.works if work.ended and work not in left.works]
        changes += (request.began for request in requests if not is_read(request))
        if not requests or max(changes, default=0) > since:
            return
        recent = [request for request in requests if request.began > since]
        settled = [r for r in recent or requests[-1:] if r not in left.open_requests]
        # It is retrying, or pauses before it will. Without a request it may only be asleep.
        if any(map(has_failed, settled)) or not (recent or left.open_requests):
            return
        yield self._told(record, [*(recent or left.open_requests)][-1])

    def _told(self, record: RunRecord, request: RequestEntry) -> Finding:
        if request.delivery.status is None and request.delivery.broken_by_fault:
            story = f"After {record.timeout:.0f} s it was still waiting for the response."
            fix = (
                "Give every request a timeout, except an open event stream. If it has one that "
                "is longer on purpose, raise --timeout above that. With an SDK, set a deadline on "
                "each call, or a timeout on its HTTP client."
            )
        elif "asking" in record.left.works.values():
            story = "It waits for the turn to end, and the turn waits for an answer."
            fix = "Handle `needs_input`: answer the question, or cancel the turn."
        else:
            story = f"After {record.timeout:.0f} s it was still waiting, with nothing to come."
            fix = "Stop waiting at any end of a turn, whatever its reason, and set a deadline."
        return self.finding(request.operation, story, fix, [request], cause=fix)
