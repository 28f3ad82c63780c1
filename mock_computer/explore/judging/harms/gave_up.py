from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding


class GaveUp(Harm):
    """Only with --must-pass."""

    name = "gave-up"
    cost = "The job fails over a problem that would have passed in a moment."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        case = record.case
        is_brief = case.family in ("network", "overload") and not case.changes_the_story
        if is_brief and record.ending in ("failed", "assertion"):
            yield self.finding(
                record.case.disturbances[0].point.operation,
                f"The failure was temporary, and {record.symptom}.",
                "Retry what is safe to repeat, and resume a stream from its cursor. Before you "
                "resend a `run` or a command, check whether it took effect.",
            )
