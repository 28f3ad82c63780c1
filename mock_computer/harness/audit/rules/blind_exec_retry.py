from collections.abc import Iterator

from mock_computer.harness.audit.rule import AuditRule, Mistake
from mock_computer.harness.history.entries import SessionEntry
from mock_computer.harness.history.requests import RequestEntry


class BlindExecRetry(AuditRule):
    name = "blind-exec-retry"
    arrivals = ("exec",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Mistake]:
        latest = next(session.earlier(request, alike=False), None)
        if latest and latest.operation == "exec" and latest.was_cut and _same(latest, request):
            yield Mistake(
                "A command was sent again right after its stream was cut. The first may have run "
                "to its end, so in production it runs twice.",
                "Check its effect first, or make it safe to repeat.",
                session.name,
                [latest, request],
            )


def _same(one: RequestEntry, other: RequestEntry) -> bool:
    return one.command is not None and one.command == other.command
