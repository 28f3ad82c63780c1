"""What a run left behind beyond what a clean one does. A larger leak covers those inside it."""

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.receipts import has_failed
from mock_computer.explore.record import Record
from mock_computer.harness.history.entries import SandboxEntry, SessionEntry
from mock_computer.harness.history.requests import RequestEntry

_ENOUGH_ATTEMPTS = 3


def leaked_sandboxes(record: Record, clean: Baseline) -> list[SandboxEntry]:
    left = _own_sandboxes(record)
    return left if len(left) > max(map(len, clean.both(_own_sandboxes))) else []


def leaked_sessions(record: Record, clean: Baseline) -> list[SessionEntry]:
    covered = leaked_sandboxes(record, clean)
    left = [session for session in _sessions(record) if session.sandbox not in covered]
    return left if len(left) > max(map(len, clean.both(_sessions))) else []


def failed_attempts(record: Record, *operations: str) -> list[RequestEntry]:
    return [request for request in record.requests(*operations) if has_failed(request)]


def has_tried_enough(attempts: list[RequestEntry]) -> bool:
    """Every client gives up at some point."""
    return len(attempts) >= _ENOUGH_ATTEMPTS


def _own_sandboxes(record: Record) -> list[SandboxEntry]:
    return [sandbox for sandbox in record.left.sandboxes if not sandbox.came_with_project]


def _sessions(record: Record) -> list[SessionEntry]:
    return [s for s in record.left.sessions if s.sandbox.id not in record.left.unreachable]
