from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.leaks import failed_attempts, given_up_sessions, leaked_sessions
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding


class SessionLeaked(Harm):
    name = "session-leaked"
    cost = (
        "A Computer has room for only a few sessions. Leaked ones fill it, and then new work "
        "is refused."
    )

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        leaked = leaked_sessions(record, clean)
        attempts = failed_attempts(record, "sessions.destroy")
        if (
            not leaked
            or not record.had_its_chance_to_clean_up
            or leaked & given_up_sessions(attempts)
        ):
            return
        creates = [r for r in record.requests("sessions.create") if r.session in leaked]
        unknown = [r for r in creates if r.session and len(r.session.requests) == 1]
        if unknown := [request for request in unknown if not request.succeeded]:
            yield self.finding(
                "sessions.create",
                "A session that the client never learned of is left on the Computer.",
                "Name the session before you create it. If the create gets no response, use or "
                "destroy the session of that name.",
                unknown,
            )
        else:
            yield self.finding(
                "sessions.destroy",
                "A session is left on the Computer, which a clean run would have destroyed.",
                "Destroy it on every way out, whatever failed before, and retry a destroy that "
                "fails.",
                [*creates, *attempts],
            )
