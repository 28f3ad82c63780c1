from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.points import is_read
from mock_computer.explore.receipts import has_failed
from mock_computer.explore.record import Record
from mock_computer.history.requests import RequestEntry


class Hang(Harm):
    name = "hang"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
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
        yield self._told(record, (recent or left.open_requests)[-1])

    def _told(self, record: Record, request: RequestEntry) -> Damage:
        if request.delivery.status is None and request.delivery.broken_by_fault:
            story = f"After {record.timeout:.0f} s it was still waiting for the answer."
            fix = (
                "Give every request a timeout, except an open event stream. If it has one that "
                "is longer on purpose, raise --timeout above that."
            )
        elif "asking" in record.left.works.values():
            story = "It waits for the turn to end, and the turn waits for an answer."
            fix = "Handle `needs_input`: answer the question, or cancel the turn."
        else:
            story = f"After {record.timeout:.0f} s it was still waiting, with nothing to come."
            fix = "Stop waiting at any end of a turn, whatever its reason, and set a deadline."
        return self.damage(request.operation, story, fix, [request])
