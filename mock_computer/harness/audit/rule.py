"""What all audit rules share. A rule has no state: all that it knows is in the history."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from mock_computer.harness.history.entries import SessionEntry
from mock_computer.harness.history.project import History
from mock_computer.harness.history.requests import RequestEntry

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Mistake:
    story: str
    fix: str
    session: str | None
    requests: Sequence[RequestEntry] = ()


class AuditRule:
    """It overrides the moment at which its mistake shows."""

    name: ClassVar[str]
    severity: ClassVar[Severity] = "warning"
    # The requests that the first two moments are for.
    arrivals: ClassVar[Collection[str]] = ()
    ends: ClassVar[Collection[str]] = ()

    def on_arrival(self, session: SessionEntry, request: RequestEntry) -> Iterable[Mistake]:
        """Before the request takes effect, and whether or not it will."""
        return ()

    def on_end(self, history: History, request: RequestEntry) -> Iterable[Mistake]:
        return ()

    def on_session_end(self, session: SessionEntry) -> Iterable[Mistake]:
        """Only where that is its client's doing, or neglect."""
        return ()

    def so_far(self, history: History) -> Iterable[Mistake]:
        """Mistakes that a later request may yet mend."""
        return ()
