from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.domain.operations import OPERATIONS
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry

_NOUNS = {"body": "body field", "query": "query parameter"}


class UnknownField(AuditRule):
    name = "unknown-field"
    reads = OPERATIONS

    def on_read(self, request: RequestEntry) -> Iterator[Finding]:
        for field, nearest in request.unknown_fields.items():
            fix = "Remove it, or look up its name in `/openapi.json`."
            if nearest:
                fix = f"Did you mean the {_NOUNS[nearest.place]} `{nearest.name}`?"
            yield self.finding(
                f"The client sent the unknown {_NOUNS[field.place]} `{field.name}` to "
                f"`{request.operation}`. The server ignores it without an error.",
                fix,
                request.session_name,
                [request],
            )
