from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.record import Record
from mock_computer.history.requests import RequestEntry

_TOLERANCE = 0.9  # for a timer that rounds, or a little jitter


class RetryTooSoon(Harm):
    name = "retry-too-soon"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        ours = [r for r in record.struck.values() if r and clean.times_sent(r) == 1]
        for requests in record.requests_by_try():
            for refused in (request for request in ours if request in requests):
                asked, told_at = refused.delivery.retry_after or 0, refused.delivery.head_moment
                again = (r for r in requests if r.content == refused.content and r.began > told_at)
                retry = next(again, None)
                waited = retry.began - told_at if retry else asked
                if retry and waited < asked * _TOLERANCE and not _has_twin(refused, requests):
                    yield self.damage(
                        refused.operation,
                        f"It sent the request again after {waited * 1000:.0f} ms.",
                        "Wait at least as many seconds as `Retry-After` says.",
                        [refused, retry],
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
