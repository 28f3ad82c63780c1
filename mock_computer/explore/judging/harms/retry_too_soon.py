from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry

_FIX = (
    "Wait at least as many seconds as `Retry-After` says. If an SDK does the retrying, turn its "
    "retries off and do your own, or accept this finding with --baseline."
)
_TOLERANCE = 0.9  # for a timer that rounds, or a little jitter


class RetryTooSoon(Harm):
    name = "retry-too-soon"
    cost = (
        "The retry is refused again, and a client with few attempts uses them up before the "
        "wait is over."
    )

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        ours = [r for r in record.disturbed.values() if r and clean.times_sent(r) == 1]
        for requests in record.requests_by_start():
            for refused in (request for request in ours if request in requests):
                asked, told_at = refused.delivery.retry_after or 0, refused.delivery.head_moment
                again = (r for r in requests if r.content == refused.content and r.began > told_at)
                retry = next(again, None)
                waited = retry.began - told_at if retry else asked
                if retry and waited < asked * _TOLERANCE and not _has_twin(refused, requests):
                    yield self.finding(
                        refused.operation,
                        f"It sent the request again after {waited * 1000:.0f} ms.",
                        _FIX,
                        [refused, retry],
                        cause=self.name,
                    )


def _has_twin(refused: RequestEntry, requests: list[RequestEntry]) -> bool:
    """Another worker sends the same request, and wasn't told to wait."""
    return any(
        other is not refused
        and other.content == refused.content
        and other.began < refused.delivery.head_moment
        and (other.delivery.head_moment or other.began) > refused.began
        for other in requests
    )
