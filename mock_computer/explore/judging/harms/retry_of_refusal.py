from collections.abc import Iterator

from mock_computer.domain.problems import CATALOGUE
from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.receipts import NOT_FAILURES
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry

_RETRIES = 3
# While a sandbox starts, their refusals only mean "not yet".
_WAIT_FOR_A_SANDBOX = ("bind", "bind.pubkey", "health")


class RetryOfRefusal(Harm):
    name = "retry-of-refusal"
    cost = "The retries can never succeed. They delay the recovery, and add load."
    shows_early = True

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        usual = set().union(*clean.both(_refusals))
        for requests in record.requests_by_start():
            chains: dict[tuple[int, int], list[RequestEntry]] = {}
            for request in requests:
                chain = chains.setdefault((request.content, request.credential), [])
                if not _is_final(request) or (request.operation, request.problem) in usual:
                    chain.clear()
                elif not chain or request.began >= chain[-1].delivery.head_moment:
                    chain.append(request)
                    if len(chain) == clean.times_sent(request) + _RETRIES:
                        yield self.finding(
                            request.operation,
                            f"It was refused for good with `{request.problem}`, and sent the same "
                            f"request {_RETRIES} more times.",
                            "Retry only a refusal that is `retryable`. Any other calls for a "
                            "change first, such as a new sandbox.",
                            chain[-1 - _RETRIES :],
                            cause=self.name,
                        )


def _is_final(request: RequestEntry) -> bool:
    _, retryable = CATALOGUE.get(request.problem or "", (0, True))
    is_refusal = 400 <= (request.delivery.status or 0) < 500 and not retryable
    passes = request.problem in NOT_FAILURES or request.operation in _WAIT_FOR_A_SANDBOX
    return is_refusal and not passes


def _refusals(record: RunRecord) -> set[tuple[str | None, str | None]]:
    return {(request.operation, request.problem) for request in record.history.requests}
