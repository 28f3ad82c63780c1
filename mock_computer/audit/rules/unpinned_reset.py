from collections.abc import Iterator
from urllib.parse import parse_qs

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class UnpinnedReset(AuditRule):
    name = "unpinned-reset"
    arrivals = ("agent.reset",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        if request.generation == 1 or request.raw is None:
            return
        if "expected_task_id" not in parse_qs(request.raw.query.decode("latin-1")):
            yield self.finding(
                "The client sent a `/v2` reset without `expected_task_id`. The mock accepts that "
                "request, but Pine requires the parameter.",
                "Add `?expected_task_id=` with the `task_id` from the agent's status.",
                session.name,
                [request],
            )
