from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class ResumeWithoutCursor(AuditRule):
    name = "resume-without-cursor"
    arrivals = RESUMABLE_STREAMS

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        alike = session.earlier(request, alike=True)
        earlier = next((other for other in alike if other.path == request.path), None)
        if earlier and earlier.was_cut and earlier.delivery.event_count and not request.cursor:
            from_now = request.operation == "control.events"
            cost = "misses the events in between" if from_now else "gets the earlier events again"
            yield self.finding(
                f"The `{request.operation}` stream was cut, and the client reopened it without a "
                f"cursor. So the client {cost}.",
                "Send the id of the last event that you handled as `Last-Event-ID`.",
                session.name,
                [earlier, request],
            )
