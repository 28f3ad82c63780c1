from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry

_LOOKS = {
    f"agent.{name}" for name in ("status", "result", "turns", "wait", "events", "events_page")
}
_RUNS_CONSIDERED = 1000


class BlindRunRetry(AuditRule):
    name = "blind-run-retry"
    severity = "error"
    arrivals = ("agent.run",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        key = request.idempotency_key if request.generation == 2 else None
        for run in _unjudged_runs(session, request):
            is_safe = key is not None and run.idempotency_key == key
            if run.is_indefinite and not is_safe and not _was_looked_into(session, run):
                finding = self.finding(
                    "The client resent a `run` without checking whether the first had started a "
                    "turn. The agent could pay the invoice twice, or send the message twice.",
                    "Resend it with the same `Idempotency-Key`."
                    if request.generation == 2
                    else "Read the turns before you resend a `run`, and resend only if that read "
                    "succeeded and shows no new turn.",
                    session.name,
                    [run, request],
                )
                yield replace(finding, leads_to="work-repeated")
                return


def _unjudged_runs(session: SessionEntry, request: RequestEntry) -> list[RequestEntry]:
    """The last run with the same task, and earlier ones that were still open when it arrived."""
    recent = islice(session.earlier(request, alike=True), _RUNS_CONSIDERED)
    runs = [run for run in recent if run.task == request.task]  # a different goal is other work
    overlapping = (
        run
        for run in runs[1:]
        if run.ended and run.ended > runs[0].began and not run.delivery.broken_by_fault
    )
    return [*runs[:1], *overlapping]


def _was_looked_into(session: SessionEntry, run: RequestEntry) -> bool:
    return any(_shows_fate(look, run) for look in session.requests if look.operation in _LOOKS)


def _shows_fate(look: RequestEntry, run: RequestEntry) -> bool:
    status = look.delivery.status
    if status is None or status >= 500 or status in (408, 429):  # these say nothing of the task
        return False
    if look.delivery.last_event_moment > run.began:
        return True
    return look.seq > run.seq and (look.operation == "agent.events" or look.outcome == "answered")
