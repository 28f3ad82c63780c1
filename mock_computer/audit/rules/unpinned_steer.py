from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class UnpinnedSteer(AuditRule):
    name = "unpinned-steer"
    arrivals = ("agent.steer",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        sent = request.raw.payload if request.raw else None
        if request.generation == 1 and sent is not None and not sent.get("expected_turn_id"):
            yield self.finding(
                "A steer was sent without `expected_turn_id`. In production a late one can land on "
                "the next turn and change unrelated work.",
                "Send the task's `current_turn_id`.",
                session.name,
                [request],
            )
