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
                "The client sent a steer without `expected_turn_id`. If such a steer arrives late, "
                "it reaches the next turn and changes unrelated work.",
                "Set `expected_turn_id` to the `current_turn_id` from the agent's status.",
                session.name,
                [request],
            )
