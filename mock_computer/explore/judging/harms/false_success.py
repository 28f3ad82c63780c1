import math
from collections.abc import Iterator
from itertools import chain

from mock_computer.domain.operations import DOWNLOADS
from mock_computer.explore.judging.comparison import masked
from mock_computer.explore.judging.harm import Harm, Shortfall
from mock_computer.explore.judging.leaks import left_asking
from mock_computer.explore.judging.receipts import (
    chose_to_leave,
    ends_learned,
    has_failed,
    results_received,
)
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.judging.totals import (
    command_end_count,
    effects,
    file_names,
    result_count,
    saved_files,
)
from mock_computer.explore.planning.points import is_read
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.entries import WorkEntry
from mock_computer.history.requests import RequestEntry
from mock_computer.wording import quoted

# These depend on the turn's course, so only one that was tried can be missing.
_REPLIES = ("agent.steer", "agent.answer")
_TOO_LATE = ("no-active-task", "no-active-turn", "no-pending-request", "stale-turn", "stale-task")
_LOOKS_AT_FILES = ("files.read", "files.list")
_END_A_SESSION = ("sessions.destroy", "sandboxes.stop", "sandboxes.delete")
_SAY_SO = "Retry, or else exit with a status other than 0."


class FalseSuccess(Harm):
    name = "false-success"
    cost = (
        "Whoever called the client believes that the job is done. A file that was not saved "
        "ends with its session."
    )

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding | Shortfall]:
        if not record.has_passed:
            return
        expects_failure = record.is_test and any(clean.both(_meets_failure))
        excuse = "The test expects a failure, since it meets one in every run." * expects_failure
        # No line of output brings back a lost file, or mends a corrupt one.
        if loss := next(
            chain(self._corrupt_files(record, clean), self._lost_files(record, clean)), None
        ):
            yield Shortfall(loss, excuse) if excuse else loss
            return
        checks = (self._writes, self._replies, self._results, self._ends, self._downloads)
        # The first thing that is missing is the cause of the rest.
        if finding := next((found for check in checks for found in check(record, clean)), None):
            yield Shortfall(finding, excuse)

    def _corrupt_files(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        output = record.output
        for name, size in output.sizes.items():
            if size and name not in output.downloads and masked(name) in clean.output.downloads:
                tried = record.requests(*DOWNLOADS)
                if failed := [request for request in tried if has_failed(request)]:
                    yield self.finding(
                        failed[-1].operation,
                        f"It ended as a success, yet its file {quoted(masked(name))} is corrupt.",
                        "Download to a new temporary file, check the status and the length, and "
                        "only then rename the file.",
                        [request for request in tried if request.path == failed[-1].path],
                    )

    def _lost_files(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        if not (missing := _missing_files(record, clean)):
            return
        live = set(record.left.sessions)
        endings = [request for request in record.requests(*_END_A_SESSION) if request.took_effect]
        for request in filter(has_failed, reversed(record.requests(*DOWNLOADS, "artifacts.list"))):
            if not (session := request.session) or session in live or _has_lost_sandbox(record):
                continue
            lost = sorted(missing & file_names(session, is_saved=False))
            ending = (r for r in endings if r.seq > request.seq and r.session in (session, None))
            if lost and (end := next(ending, None)):
                yield self.finding(
                    request.operation,
                    f"It never got {quoted(lost[0])} whole, ended the session, and exited as a "
                    "success. The file is gone for good.",
                    "Retry the download before you end the session. If that fails, keep the "
                    "session, or exit with a status other than 0.",
                    [request, end],
                )

    def _writes(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        first, second = clean.both(effects)
        done = effects(record)
        if not done - (first | second):  # or it may have got there another way
            for operation in (first & second) - done:
                yield self.finding(
                    operation,
                    f"It ended as a success, yet `{operation}` never took effect.",
                    f"Check the response to every write. {_SAY_SO}",
                    [request for request in record.requests(operation) if has_failed(request)][:2],
                )

    def _replies(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        for operation in _REPLIES:
            sent = record.requests(operation)
            settled = [r for r in sent if r.took_effect or r.problem in _TOO_LATE]
            usual = (sum(r.took_effect for r in run.requests(operation)) for run in clean.runs)
            if len(settled) < min(usual) and sent and sent[-1] not in settled:
                yield self.finding(
                    operation,
                    f"It ended as a success, yet `{operation}` never reached the agent.",
                    f"Only a turn that has ended makes it too late. {_SAY_SO}",
                    sent[-1:],
                )

    def _results(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        known = record.measure(ends_learned)
        canceled = {work for work in known if record.reason_of(work) == "canceled"}
        usual = min(clean.both(result_count))
        # A question that is left open is judged as an abandoned turn.
        asking = left_asking(record)
        unknown = [w for w in record.works if (w not in known or w in canceled) and w not in asking]
        if not unknown or len(record.works) - len(unknown) >= usual:
            return
        work = unknown[-1]
        if chose_to_leave(work) and not clean.first.measure(_uses_results):
            return
        looks = _looks_at(work) or list(clean.first.measure(results_received).values())[:1]
        yield self.finding(
            looks[-1].operation,
            f"It ended as a success without the result of {quoted(work.goal)}.",
            "Only a result ends a turn. The end of a stream doesn't, nor does a question or the "
            "return of a held read. Read on until you have the result.",
            _looks_at(work)[-1:],
        )

    def _ends(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        # A look at the files since may have shown what it did.
        looks = (request.seq for request in record.requests(*_LOOKS_AT_FILES) if request.succeeded)
        last_look = max(looks, default=0)
        unknown = [c.request for c in record.commands if not c.end_received]
        if (
            unknown
            and unknown[-1].seq > last_look
            and command_end_count(record) < min(clean.both(command_end_count))
        ):
            yield self.finding(
                "exec",
                "It ended as a success without knowing how a command ended.",
                "Only `execution_complete` means that a command succeeded. Take a stream that "
                "ends without it for a failure.",
                unknown[-1:],
            )

    def _downloads(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        if missing := _missing_files(record, clean):
            usual = clean.first.requests(*DOWNLOADS)
            tried = record.requests(*DOWNLOADS, "artifacts.list")
            failed = [request for request in tried if has_failed(request)]
            yield self.finding(
                (failed or usual)[-1].operation,
                f"It ended as a success, yet {quoted(min(missing))} never reached it whole.",
                f"Check the status and the length of every listing and download. {_SAY_SO}",
                failed[-2:],
            )


def _missing_files(record: RunRecord, clean: Reference) -> set[str]:
    first, second = clean.both(saved_files)
    saved = record.measure(saved_files)
    is_short = saved.total() < min(first.total(), second.total())
    return set((first & second) - saved) if is_short else set()


def _has_lost_sandbox(record: RunRecord) -> bool:
    """Then the files were out of reach, whatever the client did."""
    return any(incident.kind != "restart_services" for incident in record.history.incidents)


def _uses_results(record: RunRecord) -> bool:
    """Whether a clean run shows that it needs a turn's result, and didn't only happen to get it."""
    text = "\n".join(line for part in record.output.parts.values() for line in part)
    summaries = (work.ending.summary for work in record.works[-1:] if work.ending)
    return bool(record.measure(saved_files)) or any(s and s[:40] in text for s in summaries)


def _looks_at(work: WorkEntry) -> list[RequestEntry]:
    until = min((later.began for later in work.session.works[work.number :]), default=math.inf)
    reads = (r for r in work.session.requests if is_read(r) and work.began < r.began < until)
    return [request for request in reads if str(request.operation).startswith("agent.")]


def _meets_failure(record: RunRecord) -> bool:
    """A test that passes on a failure may well pass on any other."""
    ends_badly = any(record.reason_of(work) not in (None, "completed") for work in record.works)
    return ends_badly or any(map(has_failed, record.history.requests))
