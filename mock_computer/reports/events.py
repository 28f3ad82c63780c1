"""What an engine tells its reports. An engine prints nothing itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from mock_computer.findings import Finding
from mock_computer.reports.model import Report


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that a person wants to know now."""

    text: str
    is_result: bool = False  # so it goes to stdout, and not to stderr


@dataclass(frozen=True, slots=True)
class Progress:
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class Found:
    finding: Finding


@dataclass(frozen=True, slots=True)
class ReportReady:
    report: Report


Event = Notice | Progress | Found | ReportReady
Handler = Callable[[Event], None]


def broadcast(handlers: Iterable[Handler]) -> Handler:
    listeners = list(handlers)

    def emit(event: Event) -> None:
        for handler in listeners:
            handler(event)

    return emit
