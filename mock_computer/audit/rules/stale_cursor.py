import re
from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class StaleCursor(AuditRule):
    name = "stale-cursor"
    arrivals = ("agent.events",)

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        if len(session.works) < 2 or not re.fullmatch(r"[0-9]{0,100}", request.cursor):
            return
        latest = next(session.earlier(request, alike=True), None)
        if latest and latest.began > session.works[-1].began:  # only a turn's first is judged
            return
        facts = reversed(session.works[-2].facts)
        result_id = next((fact.id for fact in facts if fact.kind == "result"), 0)
        if int(request.cursor or 0) < result_id:
            yield self.finding(
                "After a new `run`, the client opened the stream with a cursor from before the "
                "previous turn's result. It can mistake that old result for the new one.",
                f"Save the id of each `result` event, here {result_id}, and send it as "
                "`Last-Event-ID` for the next turn.",
                session.name,
                [request],
            )
