"""The base class of audit rules. A rule keeps no state, and reads only the history."""

from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar

from mock_computer.findings import Finding, Severity
from mock_computer.history.entries import SessionEntry
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry


class AuditRule:
    """It overrides the moment at which its mistake shows."""

    name: ClassVar[str]
    severity: ClassVar[Severity] = "warning"
    # The requests that the first three moments are for.
    reads: ClassVar[Collection[str]] = ()
    arrivals: ClassVar[Collection[str]] = ()
    ends: ClassVar[Collection[str]] = ()

    def on_read(self, request: RequestEntry) -> Iterable[Finding]:
        """Once its body has been read. Unlike `on_arrival`, it needs no session."""
        return ()

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterable[Finding]:
        """Before the request takes effect, and whether or not it will."""
        return ()

    def on_end(self, history: History, request: RequestEntry) -> Iterable[Finding]:
        return ()

    def on_session_end(self, session: SessionEntry) -> Iterable[Finding]:
        """Only where that is its client's doing, or neglect."""
        return ()

    def so_far(self, history: History) -> Iterable[Finding]:
        """Mistakes that a later request may yet mend."""
        return ()

    def finding(
        self, message: str, fix: str, session: str | None, requests: Sequence[RequestEntry] = ()
    ) -> Finding:
        operation = (requests and requests[-1].operation) or "*"
        numbers = [request.seq for request in requests]
        return Finding(self.name, message, fix, self.severity, operation, session, numbers)
