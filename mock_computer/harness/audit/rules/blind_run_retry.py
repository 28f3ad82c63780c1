from collections.abc import Iterator
from itertools import islice

from mock_computer.harness.audit.rule import AuditRule, Mistake
from mock_computer.harness.history.entries import SessionEntry
from mock_computer.harness.history.requests import RequestEntry

_LOOKS = {
    f"agent.{name}" for name in ("status", "result", "turns", "wait", "events", "events_page")
}
_OVERLAPPING_RUNS = 32  # how far back a run that was still under way is looked for


class BlindRunRetry(AuditRule):
    name = "blind-run-retry"
    severity = "error"
    arrivals = ("agent.run",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Mistake]:
        key = request.idempotency_key if request.generation == 2 else None
        for run in _unjudged_runs(session, request):
            resent = key is not None and run.idempotency_key == key
            if run.is_indefinite and not resent and not _was_looked_into(session, run):
                yield Mistake(
                    "A `run` got no definite answer, and another was sent without a look at the "
                    "task. The first may have started, so in production the agent could do the "
                    "work twice: pay the invoice twice, send the message twice.",
                    "Resend it with the same `Idempotency-Key`."
                    if request.generation == 2
                    else "Read the task's status or turns first, and resend only if no turn has "
                    "started.",
                    session.name,
                    [run, request],
                )
                return


def _unjudged_runs(session: SessionEntry, request: RequestEntry) -> list[RequestEntry]:
    """The run before this one, and those whose fate was still open when that one came."""
    runs = list(islice(session.earlier(request, alike=True), _OVERLAPPING_RUNS))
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
