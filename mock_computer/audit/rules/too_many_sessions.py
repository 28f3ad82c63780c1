from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry

_USUAL_LIMIT = 3


class TooManySessions(AuditRule):
    name = "too-many-sessions"
    ends = ("sessions.create",)

    def on_end(self, history: History, request: RequestEntry) -> Iterator[Finding]:
        session = request.session
        if session and session.sandbox.peaks[_USUAL_LIMIT : _USUAL_LIMIT + 1] == [session.number]:
            yield self.finding(
                f"One Computer has {_USUAL_LIMIT + 1} sessions at once. Pine's sample apps report "
                f"a limit of {_USUAL_LIMIT}, so Pine may refuse this one with `session-limit`.",
                "Reuse or destroy sessions, or use more Computers.",
                session.name,
                [request],
            )
