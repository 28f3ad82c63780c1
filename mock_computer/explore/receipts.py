"""What reached the client, as far as the server can tell."""

from mock_computer.explore.record import Record
from mock_computer.history.entries import WorkEntry
from mock_computer.history.requests import RequestEntry

# A `/v2` run or answer that is sent again gets its turn as it is by then.
_CARRY_THE_RESULT = ("agent.result", "agent.wait", "agent.events_page", "agent.run", "agent.answer")
_TELL_OF_THE_END = (*_CARRY_THE_RESULT, "agent.status", "agent.turns", "agent.cancel")
DOWNLOADS = ("artifacts.read", "artifacts.zip", "files.read", "store.read")
_TELL_OF_ALL = ("agent.turns", "agent.events_page")
# Refusals that answer a question, or that pass by themselves.
NOT_FAILURES = frozenset(
    {
        "artifact-not-found",
        "control-not-held",
        "file-not-found",
        "no-snapshot",
        "not-found",
        "session-busy",
        "task-not-found",
        "task-not-ready",
    }
)


def has_failed(request: RequestEntry) -> bool:
    if request.delivery.broken_by_fault or request.was_cut:
        return True
    return (request.delivery.status or 0) >= 400 and request.problem not in NOT_FAILURES


def got_result(record: Record, work: WorkEntry) -> RequestEntry | None:
    """The request that brought the client this work's result."""
    return _telling(record, work, _CARRY_THE_RESULT)


def learned_of_end(record: Record, work: WorkEntry) -> RequestEntry | None:
    """The same, or any other that showed it to be over."""
    return _telling(record, work, _TELL_OF_THE_END)


def chose_to_leave(work: WorkEntry) -> bool:
    """It hung up on a sound stream. A quick turn may have sent it a result that it never read."""
    streams = work.session.requests_by_operation.get("agent.events")
    if not streams or streams[-1].began < work.began:
        return False
    return streams[-1].succeeded and not (streams[-1].delivery.whole or has_failed(streams[-1]))


def _telling(record: Record, work: WorkEntry, reads: tuple[str, ...]) -> RequestEntry | None:
    if work.ended is None or work in record.left.works:
        return None
    facts = work.session.facts
    position = next((at for at in reversed(work.positions) if facts[at].kind == "result"), None)
    for request in work.session.requests:
        if request.operation == "agent.events" and request.delivery.has_event(position):
            return request
        is_later = request.delivery.head_moment >= work.ended
        if request.operation in reads and is_later and request.succeeded and _covers(request, work):
            return request
    return None


def _covers(read: RequestEntry, work: WorkEntry) -> bool:
    if read.operation == "agent.run":
        return read.handling.made == work.id
    if read.operation == "agent.wait":
        return read.path.endswith(tuple(work.turn_ids))
    # The others tell of the latest work only.
    later = work.session.works[work.number :]
    return read.operation in _TELL_OF_ALL or not later or read.began < later[0].began
