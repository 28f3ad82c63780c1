from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class BlindExecRetry(AuditRule):
    name = "blind-exec-retry"
    arrivals = ("exec",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        latest = next(session.earlier(request, alike=False), None)
        if latest and latest.operation == "exec" and latest.was_cut and _same(latest, request):
            yield self.finding(
                "The client resent a command right after its stream was cut. The first attempt "
                "may have finished, so the command can run twice.",
                "Check the command's effect before you resend it, or make it safe to repeat.",
                session.name,
                [latest, request],
            )


def _same(one: RequestEntry, other: RequestEntry) -> bool:
    return one.command is not None and one.command == other.command
