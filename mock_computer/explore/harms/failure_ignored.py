from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted
from mock_computer.explore.points import is_read
from mock_computer.explore.receipts import learned_of_end
from mock_computer.explore.record import Record


class FailureIgnored(Harm):
    name = "failure-ignored"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        usual = clean.output
        if not (record.has_passed and record.output and usual and usual.is_comparable):
            return
        if not usual.matches(record.output) or _conduct(record) not in clean.both(_conduct):
            return
        for index, work in enumerate(record.works):
            reason = record.reason_of(work)
            ended_badly = reason not in (None, "completed", "canceled")
            # A client that never asks has left the outcome to somebody else.
            told = learned_of_end(record, work)
            usual_reasons = set(map(clean.first.reason_of, clean.first.counterparts(work, index)))
            if told and ended_badly and usual_reasons == {"completed"}:
                yield self.damage(
                    "agent.run",
                    f"{quoted(work.goal)} ended with `{reason}`. The client's requests, output "
                    "and exit status were those of a success.",
                    "Read `terminal_reason`, and take anything but `completed` for a failure. "
                    "A turn that failed can have a summary and files too.",
                    [*record.run_of(work), told],
                )


def _conduct(record: Record) -> tuple[Counter[str | None], set[str | None]]:
    """Its writes, and the kinds of its reads. How often it reads depends on timing."""
    requests = record.history.requests
    writes = Counter(request.operation for request in requests if not is_read(request))
    return writes, {request.operation for request in requests}
