import math
from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted
from mock_computer.explore.output import masked
from mock_computer.explore.points import is_read
from mock_computer.explore.receipts import (
    DOWNLOADS,
    chose_to_leave,
    got_result,
    has_failed,
    learned_of_end,
)
from mock_computer.explore.record import Record
from mock_computer.history.entries import WorkEntry
from mock_computer.history.requests import RequestEntry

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
# These depend on the turn's course, so only one that was tried can be missing.
_REPLIES = ("agent.steer", "agent.answer")
_TOO_LATE = ("no-active-task", "no-active-turn", "no-pending-request", "stale-turn", "stale-task")
_LOOKS_AT_FILES = ("files.read", "files.list")
_SAY_SO = "Retry, or else end with a status other than 0."


class FalseSuccess(Harm):
    name = "false-success"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        expects_failure = record.is_test and any(clean.both(_meets_failure))
        if record.has_passed and not (clean.says_more(record) or expects_failure):
            checks = (self._writes, self._replies, self._results, self._ends, self._downloads)
            # The first that is missing is the cause of the rest.
            found = (damage for check in checks for damage in check(record, clean))
            yield from [damage] if (damage := next(found, None)) else []

    def _writes(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        first, second = clean.both(_effects)
        done = _effects(record)
        if not done - (first | second):  # or it may have got there another way
            for operation in (first & second) - done:
                yield self.damage(
                    operation,
                    f"It ended as a success, yet `{operation}` never took effect.",
                    f"Check the answer to every write. {_SAY_SO}",
                    [request for request in record.requests(operation) if has_failed(request)][:2],
                )

    def _replies(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        for operation in _REPLIES:
            sent = record.requests(operation)
            settled = [r for r in sent if r.took_effect or r.problem in _TOO_LATE]
            usual = (sum(r.took_effect for r in run.requests(operation)) for run in clean.runs)
            if len(settled) < min(usual) and sent and sent[-1] not in settled:
                yield self.damage(
                    operation,
                    f"It ended as a success, yet `{operation}` never reached the agent.",
                    f"Only a turn that has ended makes it too late. {_SAY_SO}",
                    sent[-1:],
                )

    def _results(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        unknown = [work for work in record.works if not learned_of_end(record, work)]
        if unknown and len(record.works) - len(unknown) < min(clean.both(_result_count)):
            work, usual = unknown[-1], (got_result(clean.first, w) for w in clean.first.works)
            operation = next(request.operation for request in usual if request)
            if not chose_to_leave(work):
                looks = _looks_at(work)
                yield self.damage(
                    looks[-1].operation if looks else operation,
                    f"It ended as a success without the result of {quoted(work.goal)}.",
                    "Only a result ends a turn: the end of a stream or of a held read doesn't. "
                    "Read on until you have it.",
                    looks[-1:],
                )

    def _ends(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        # A look at the files since may have shown what it did.
        looks = (request.seq for request in record.requests(*_LOOKS_AT_FILES) if request.succeeded)
        last_look = max(looks, default=0)
        unknown = [c.request for c in record.commands if not c.end_received]
        if (
            unknown
            and unknown[-1].seq > last_look
            and _end_count(record) < min(clean.both(_end_count))
        ):
            yield self.damage(
                "exec",
                "It ended as a success without knowing how a command ended.",
                "Only `execution_complete` means that a command succeeded. Take a stream that "
                "ends without it for a failure.",
                unknown[-1:],
            )

    def _downloads(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        first, second = clean.both(_saved)
        saved = _saved(record)
        missing = sorted((first & second) - saved)
        if missing and len(saved) < min(len(first), len(second)):
            usual = clean.first.requests(*DOWNLOADS)
            tried = record.requests(*DOWNLOADS, "artifacts.list")
            failed = [request for request in tried if has_failed(request)]
            yield self.damage(
                (failed or usual)[-1].operation,
                f"It ended as a success, yet {quoted(missing[0])} never reached it whole.",
                f"Check the status and the length of every listing and download. {_SAY_SO}",
                failed[-2:],
            )


def _looks_at(work: WorkEntry) -> list[RequestEntry]:
    until = min((later.began for later in work.session.works[work.number :]), default=math.inf)
    reads = (r for r in work.session.requests if is_read(r) and work.began < r.began < until)
    return [request for request in reads if str(request.operation).startswith("agent.")]


def _meets_failure(record: Record) -> bool:
    """A test that passes on a failure may well pass on any other."""
    ends_badly = any(record.reason_of(work) not in (None, "completed") for work in record.works)
    return ends_badly or any(map(has_failed, record.history.requests))


def _effects(record: Record) -> Counter[str]:
    """How many different writes of each operation took effect."""
    done = {(r.operation, r.content) for r in record.requests(*_WRITES) if r.took_effect}
    counts = Counter(operation for operation, _ in done)
    counts["agent.run"] = len(record.works)
    return +Counter({operation: counts[operation] for operation in _WRITES})


def _result_count(record: Record) -> int:
    return sum(got_result(record, work) is not None for work in record.works)


def _end_count(record: Record) -> int:
    return len({command.request.command for command in record.commands if command.end_received})


def _saved(record: Record) -> set[str]:
    stored = {
        masked(request.path) for request in record.requests("store.read") if request.succeeded
    }
    return stored | {
        masked(artifact.filename)
        for session in record.sessions
        for artifact in session.artifacts.values()
        if artifact.sha256 in session.saved_digests
    }
