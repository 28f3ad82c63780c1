"""What a run left behind beyond what a clean one does. A larger leak covers those inside it."""

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.receipts import has_failed
from mock_computer.explore.record import Record
from mock_computer.history.entries import SandboxEntry, SessionEntry, WorkEntry
from mock_computer.history.requests import RequestEntry

_ENOUGH_ATTEMPTS = 3


def leaked_sandboxes(record: Record, clean: Baseline) -> list[SandboxEntry]:
    waiting = [work.session.sandbox for work in passed_on(record, clean)]
    left = [sandbox for sandbox in _own_sandboxes(record) if sandbox not in waiting]
    return left if len(left) > max(map(len, clean.both(_own_sandboxes))) else []


def leaked_sessions(record: Record, clean: Baseline) -> list[SessionEntry]:
    covered = leaked_sandboxes(record, clean)
    waiting = [work.session for work in passed_on(record, clean)]
    left = [s for s in _sessions(record) if s.sandbox not in covered and s not in waiting]
    return left if len(left) > max(map(len, clean.both(_sessions))) else []


def passed_on(record: Record, clean: Baseline) -> list[WorkEntry]:
    """Works at a question that the client has left to a person, with all that the answer needs."""
    asking = [work for work, state in record.left.works.items() if state == "asking"]
    return asking if asking and record.has_passed and clean.says_more(record) else []


def failed_attempts(record: Record, *operations: str) -> list[RequestEntry]:
    return [request for request in record.requests(*operations) if has_failed(request)]


def has_tried_enough(attempts: list[RequestEntry]) -> bool:
    """Every client gives up at some point."""
    return len(attempts) >= _ENOUGH_ATTEMPTS


def _own_sandboxes(record: Record) -> list[SandboxEntry]:
    return [sandbox for sandbox in record.left.sandboxes if not sandbox.came_with_project]


def _sessions(record: Record) -> list[SessionEntry]:
    return [s for s in record.left.sessions if s.sandbox.id not in record.left.unreachable]
