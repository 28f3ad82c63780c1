"""What is wrong with a client, and how that is printed.

The audit, `explore` and `conform` all produce this one type.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict

from mock_computer.wording import counted, printable, wrapped

Severity = Literal["error", "warning"]
_LABEL_WIDTH = 10


# The admin API's form. The OpenAPI document and the TypeScript client call it `Finding`.
FindingJson = TypedDict(  # type: ignore[name-match]  # noqa: UP013
    "Finding",
    {
        "rule": str,
        "severity": Severity,
        "message": str,
        "session": str | None,
        "requests": list[int],
        "text": str,
    },
)


@dataclass(frozen=True, slots=True)
class Finding:
    name: str  # of an audit rule, a harm, or a case of `conform`
    message: str  # what happened
    fix: str = ""
    severity: Severity = "error"
    operation: str = "*"
    session: str | None = None
    requests: Sequence[int] = ()  # their numbers in the journal

    # The rest is for commands that run a client many times.
    cases: Sequence[str] = ()  # the ids of those that show it, the simplest first
    test: str = ""
    other_tests: int = 0  # how many more show it
    evidence: Sequence[str] = ()  # lines that are shown as they are, such as requests
    notes: Mapping[str, str] = field(default_factory=dict)  # sentences, by label
    commands: Mapping[str, str] = field(default_factory=dict)  # lines to copy, by label
    accepted: str = ""  # why it fails nothing: `allowed` or `in the baseline`
    cause: str = ""  # findings with one name and one cause are shown as one
    leads_to: str = ""  # the finding that tells its cost. Accepting that one accepts this one.

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.operation

    @property
    def fails(self) -> bool:
        return self.severity == "error" and not self.accepted

    @property
    def heading(self) -> str:
        if self.cases:
            places = [] if self.operation == "*" else [self.operation]
            places += [] if list(self.cases) == [self.name] else [counted(len(self.cases), "case")]
        else:
            places = [f"session {self.session}"] if self.session else []
            places += (f"request #{seq}" for seq in self.requests)
        where = f" ({', '.join(places)})" if places else ""
        return f"{self.severity} {self.name}{where}{f', {self.accepted}' if self.accepted else ''}"

    @property
    def labelled_notes(self) -> dict[str, str]:
        others = f", and {self.other_tests} more" if self.other_tests else ""
        notes = {"Test": self.test and self.test + others, **self.notes, "Fix": self.fix}
        return {label: note for label, note in notes.items() if note}

    @property
    def text(self) -> str:
        lines = [self.heading, *wrapped(self.message), *(f"    {line}" for line in self.evidence)]
        for label, note in self.labelled_notes.items():
            lines += wrapped(note, label.ljust(_LABEL_WIDTH))
        lines = list(map(printable, lines))
        # These are quoted for a shell or a compiler already, and must stay whole.
        lines += (f"  {label:<{_LABEL_WIDTH}}{line}" for label, line in self.commands.items())
        return "\n".join(lines)

    def as_json(self) -> FindingJson:
        return {
            "rule": self.name,
            "severity": self.severity,
            "message": f"{self.message} {self.fix}".rstrip(),
            "session": self.session,
            "requests": list(self.requests),
            "text": self.text,
        }


def errors_in(findings: Iterable[FindingJson]) -> list[FindingJson]:
    return [finding for finding in findings if finding["severity"] == "error"]


def audit_report(findings: Sequence[FindingJson], requests: int) -> str:
    errors = len(errors_in(findings))
    totals = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
    heading = f"mock-computer audit of {counted(requests, 'request')}: {totals}"
    return "\n".join([heading, *(finding["text"] for finding in findings)])
