from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry


class SecretInText(AuditRule):
    name = "secret-in-text"
    severity = "error"
    arrivals = ("agent.run", "agent.steer", "agent.answer")

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterator[Finding]:
        for field, leaked in request.secrets_leaked.items():
            names = ", ".join(f"${name}" for name in leaked)
            yield self.finding(
                f"The client sent the value of {names} in the `{field}` of `{request.operation}`. "
                "At Pine, that text goes to the model and stays in its conversation.",
                f"Send the value only in `secrets`, and write {names} in the text.",
                session.name,
                [request],
            )
