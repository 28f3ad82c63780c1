"""What a run left behind beyond what a clean one does. A larger leak covers those inside it."""

from collections import Counter

from mock_computer.explore.judging.receipts import has_failed
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.history.entries import SandboxEntry, SessionEntry, WorkEntry
from mock_computer.history.requests import RequestEntry

_ENOUGH_ATTEMPTS = 3


def leaked_sandboxes(record: RunRecord, clean: Reference) -> set[SandboxEntry]:
    left = _own_sandboxes(record) - {work.session.sandbox for work in left_asking(record)}
    return left if len(left) > max(map(len, clean.both(_own_sandboxes))) else set()


def leaked_sessions(record: RunRecord, clean: Reference) -> set[SessionEntry]:
    covered = leaked_sandboxes(record, clean)
    waiting = {work.session for work in left_asking(record)}
    left = {session for session in _sessions(record) - waiting if session.sandbox not in covered}
    return left if len(left) > max(map(len, clean.both(_sessions))) else set()


def left_asking(record: RunRecord) -> set[WorkEntry]:
    """A client that passes may have left these questions to a person, with all that they need."""
    works = record.left.works if record.has_passed else {}
    return {work for work, state in works.items() if state == "asking"}


def failed_attempts(record: RunRecord, *operations: str) -> list[RequestEntry]:
    return [request for request in record.requests(*operations) if has_failed(request)]


def given_up_sessions(attempts: list[RequestEntry]) -> set[SessionEntry | None]:
    """Those that the client tried often enough. Every client gives up at some point."""
    counts = Counter(request.session for request in attempts)
    return {session for session, count in counts.items() if count >= _ENOUGH_ATTEMPTS}


def has_given_up_on(sandbox_id: str, attempts: list[RequestEntry]) -> bool:
    return sum(sandbox_id in request.path for request in attempts) >= _ENOUGH_ATTEMPTS


def _own_sandboxes(record: RunRecord) -> set[SandboxEntry]:
    return {sandbox for sandbox in record.left.sandboxes if not sandbox.came_with_project}


def _sessions(record: RunRecord) -> set[SessionEntry]:
    return {s for s in record.left.sessions if s.sandbox.id not in record.left.unreachable}
