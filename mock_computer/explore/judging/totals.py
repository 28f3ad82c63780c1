"""Counts what a run got done: its writes, its results and its downloads."""

from collections import Counter

from mock_computer.explore.judging.comparison import masked
from mock_computer.explore.judging.receipts import results_received
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.history.entries import SessionEntry

# Writes that are a job's purpose. Setting up and cleaning up show in other ways, and a capture
# that fails is made up for when the sandbox ends.
_WRITES = (
    "agent.run",
    "files.write",
    "artifacts.upload",
    "exec",
    "drive.upload_file",
    "drive.computer_use",
    "author.learn",
    "author.teach",
    "author.refine",
    "skills.register",
    "skills.activate",
    "store.upload",
    "store.copy",
)


def has_usual_totals(record: RunRecord, clean: Reference) -> bool:
    """Whether it did exactly as much as a clean run, and left exactly as much behind.

    The harms accept other totals where a recovery explains them. In a run with several cases,
    the recovery from one case could then hide the harm of another.
    """
    return _totals(record) in clean.both(_totals)


def effects(record: RunRecord) -> Counter[str]:
    """How many different writes of each operation took effect."""
    done = {(r.operation, r.content) for r in record.requests(*_WRITES) if r.took_effect}
    counts = Counter(operation for operation, _ in done)
    counts["agent.run"] = len(record.works)
    return +Counter({operation: counts[operation] for operation in _WRITES})


def result_count(record: RunRecord) -> int:
    return sum(record.reason_of(work) != "canceled" for work in record.measure(results_received))


def command_end_count(record: RunRecord) -> int:
    return len({command.request.command for command in record.commands if command.end_received})


def saved_files(record: RunRecord) -> Counter[str]:
    """The names of the files that reached it whole, each counted once for a session."""
    stored = (request for request in record.requests("store.read") if request.succeeded)
    names = Counter({masked(request.path) for request in stored})
    for session in record.sessions:
        names.update(file_names(session, is_saved=True))
    return names


def file_names(session: SessionEntry, *, is_saved: bool) -> set[str]:
    return {
        masked(artifact.filename)
        for artifact in session.artifacts.values()
        if (artifact.sha256 in session.saved_digests) == is_saved
    }


def _totals(record: RunRecord) -> tuple[object, ...]:
    left = record.left
    done = effects(record), result_count(record), command_end_count(record)
    saved = record.measure(saved_files).total()
    return *done, saved, len(left.sandboxes), len(left.sessions), len(left.busy_works)
