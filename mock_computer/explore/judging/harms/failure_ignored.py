from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm, Shortfall
from mock_computer.explore.judging.receipts import ends_learned
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.wording import quoted


class FailureIgnored(Harm):
    name = "failure-ignored"
    cost = (
        "A turn that failed can still have a summary and files, so half-done work is passed on "
        "as finished."
    )

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Shortfall]:
        # A client that got the work done in a later turn has handled the failure.
        if not record.has_passed or _completed(record) >= min(clean.both(_completed)):
            return
        # A client that never asks has left the outcome to somebody else.
        for work, told in record.measure(ends_learned).items():
            if (reason := record.reason_of(work)) in (None, "completed", "canceled"):
                continue
            if set(map(clean.first.reason_of, clean.first.counterparts(work))) == {"completed"}:
                yield Shortfall(
                    self.finding(
                        "agent.run",
                        f"{quoted(work.goal)} ended with `{reason}`, yet {record.symptom}.",
                        "Read `terminal_reason`, and take anything but `completed` for a failure. "
                        "Then exit with a status other than 0, or say so on stdout.",
                        [*record.run_of(work), told],
                    )
                )
                return


def _completed(record: RunRecord) -> int:
    return sum(record.reason_of(work) == "completed" for work in record.works)
