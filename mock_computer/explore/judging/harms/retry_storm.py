from collections import deque
from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.receipts import has_failed
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry

_STORM = 30


class RetryStorm(Harm):
    name = "retry-storm"
    cost = (
        "The retries add load just when Pine is in trouble, and can get the project rate-limited."
    )
    shows_early = True

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        usual = {storm[0].operation for storms in clean.both(_storms) for storm in storms}
        for storm in _storms(record):
            if storm[0].operation not in usual:
                yield self.finding(
                    storm[0].operation,
                    f"It sent the same failing request {_STORM} times within a second.",
                    "Pause between attempts, and double the pause each time.",
                    [storm[0], storm[1], storm[-1]],
                    cause=self.name,
                )


def _storms(record: RunRecord) -> list[list[RequestEntry]]:
    chains: dict[int, deque[RequestEntry]] = {}
    storms: dict[str | None, list[RequestEntry]] = {}
    for request in filter(has_failed, record.history.requests):
        chain = chains.setdefault(request.content, deque(maxlen=_STORM))
        # Requests that overlap come from several workers, and none is the other's retry.
        if not chain or request.began >= chain[-1].delivery.head_moment:
            chain.append(request)
        if len(chain) == _STORM and request.began - chain[0].began <= 1:
            storms.setdefault(request.operation, list(chain))
    return list(storms.values())
