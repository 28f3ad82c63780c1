"""What reached the client, as far as the server can tell."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

from mock_computer.explore.running.record import RunRecord
from mock_computer.history.entries import SessionEntry, WorkEntry
from mock_computer.history.requests import RequestEntry

# A `/v2` run or answer that is sent again gets its turn as it is by then.
_CARRY_THE_RESULT = ("agent.result", "agent.wait", "agent.events_page", "agent.run", "agent.answer")
_TELL_OF_THE_END = (*_CARRY_THE_RESULT, "agent.status", "agent.turns", "agent.cancel")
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


def _tellings(operations: tuple[str, ...], record: RunRecord) -> dict[WorkEntry, RequestEntry]:
    return {
        work: request
        for session in record.sessions
        for work, request in _tellings_in(session, operations)
        if work not in record.left.works
    }


# For `RunRecord.measure`. They give the request that brought the client each work's result, or
# any request that showed the work to be over.
results_received = partial(_tellings, _CARRY_THE_RESULT)
ends_learned = partial(_tellings, _TELL_OF_THE_END)


def chose_to_leave(work: WorkEntry) -> bool:
    """It hung up on a sound stream. A quick turn may have sent it a result that it never read."""
    streams = work.session.requests_by_operation.get("agent.events")
    if not streams or streams[-1].began < work.began:
        return False
    return streams[-1].succeeded and not (streams[-1].delivery.whole or has_failed(streams[-1]))


def _tellings_in(
    session: SessionEntry, operations: tuple[str, ...]
) -> Iterator[tuple[WorkEntry, RequestEntry]]:
    ended = [work for work in session.works if work.ended is not None]
    results = {
        at: work for work in ended for at in work.positions if session.facts[at].kind == "result"
    }
    last_results = sorted({work: at for at, work in results.items()}.values())
    streamed: dict[WorkEntry, RequestEntry] = {}
    for stream in session.requests_by_operation.get("agent.events", ()):
        for run in stream.delivery.event_runs:
            start, stop = (bisect_left(last_results, at) for at in (run.start, run.stop))
            for at in last_results[start:stop]:
                streamed.setdefault(results[at], stream)
    reads = [r for r in session.requests if r.operation in operations and r.succeeded]
    reads.sort(key=lambda read: read.delivery.head_moment)
    for work in ended:
        start = bisect_left(reads, work.ended or 0, key=lambda read: read.delivery.head_moment)
        later = (reads[at] for at in range(start, len(reads)))
        if request := streamed.get(work) or next((r for r in later if _covers(r, work)), None):
            yield work, request


def _covers(read: RequestEntry, work: WorkEntry) -> bool:
    if read.operation == "agent.run":
        return read.handling.made == work.id
    if read.operation == "agent.wait":
        return read.path.endswith(tuple(work.turn_ids))
    # The others tell of the latest work only.
    later = work.session.works[work.number : work.number + 1]
    return read.operation in _TELL_OF_ALL or not later or read.began < later[0].began
