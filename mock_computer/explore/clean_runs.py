"""Makes the undisturbed runs, and checks that the command can be explored."""

import asyncio
from dataclasses import dataclass, field

from mock_computer.domain.problems import first_few
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.running.record import RunRecord
from mock_computer.explore.running.trial import ClientUnderTest, Trial
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting.errors import NO_REQUEST, HostingError
from mock_computer.hosting.runner import Runner
from mock_computer.hosting.service import GRACE_SECONDS
from mock_computer.reports.events import Handler, Notice
from mock_computer.wording import counted

_CLEAN_RUN_SECONDS = 600
_SPARE_SECONDS = 60  # on top of three clean runs


@dataclass(frozen=True, slots=True)
class CleanRun:
    trial: Trial
    records: dict[str, RunRecord]  # by the label of a project
    timelines: dict[str, list[str]]


@dataclass(slots=True)
class CleanRuns:
    client: ClientUnderTest
    references: dict[str, Reference]  # by the label of a project
    timelines: dict[str, list[str]]
    seconds: float
    can_overlap: bool
    remarks: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # parts of the command that get no cases


async def make_clean_runs(options: ExploreOptions, emit: Handler, *, overlap: bool) -> CleanRuns:
    """With `overlap`, the second runs beside a third, to see whether the command can do that."""
    timeout, has_port = options.timeout or _CLEAN_RUN_SECONDS, bool(options.settings.port)
    runner = Runner(options.settings, options.proxy, options.command, timeout)
    client = ClientUnderTest(
        runner, options.service, options.restart, has_port and not options.service
    )
    # The first runs alone: a command that ignores us may be using the real service.
    first = check(await run_undisturbed(client))
    together = await _run_two_at_once(client) if overlap else []
    second = together[0] if together else check(await run_undisturbed(client))
    seconds = max(first.trial.seconds, second.trial.seconds)
    runner.timeout = options.timeout or _SPARE_SECONDS + 3 * seconds
    clean = CleanRuns(client, {}, first.timelines, seconds, len(together) == 2)
    _compare(first, second, clean)
    if overlap and not clean.can_overlap:
        emit(Notice("The command failed beside a copy of itself, so it runs one at a time."))
    requests = counted(first.trial.request_count, "request")
    tests = sum(reference.first.is_test for reference in clean.references.values())
    where = f" from {counted(tests, 'test')}" if tests else ""
    emit(Notice(f"The clean run passed, with {requests}{where} in {seconds:.1f} s."))
    return clean


async def run_undisturbed(client: ClientUnderTest) -> CleanRun:
    async with client.trial() as trial:
        records = {label: trial.record(label) for label in trial.watches}
        timelines = {label: timeline_lines(record.history) for label, record in records.items()}
    return CleanRun(trial, records, timelines)


def check(run: CleanRun, problem: str = "Without any fault, {}. Fix that first.") -> CleanRun:
    trial = run.trial
    if trial.ending != "passed":
        errors = (finding.text for finding in trial.run.host.findings() if finding.fails)
        hint = "If it is a server, use --service." * (trial.ending == "timed_out")
        no_request = NO_REQUEST * (not trial.request_count)
        told = [problem.format(trial.symptom), hint, trial.last_output, *errors, no_request]
        raise HostingError("\n".join(filter(None, told)))
    if not trial.request_count:
        raise HostingError(NO_REQUEST)
    return run


async def _run_two_at_once(client: ClientUnderTest) -> list[CleanRun]:
    """Those that passed."""
    both = await asyncio.gather(*(run_undisturbed(client) for _ in "12"), return_exceptions=True)
    for run in both:
        if isinstance(run, BaseException) and not isinstance(run, HostingError):
            raise run
    runs = [run for run in both if isinstance(run, CleanRun)]
    return [run for run in runs if run.trial.ending == "passed" and run.trial.request_count]


def _compare(first: CleanRun, second: CleanRun, clean: CleanRuns) -> None:
    renamed, failing = [], []
    for label, record in first.records.items():
        if not (other := second.records.get(label)):
            renamed.append(label or "one without a name")
        elif record.has_passed and other.has_passed:
            clean.references[label] = Reference(record, other)
        else:
            failing.append(label)
    if not clean.references:
        raise HostingError("No project passed under the same name in both undisturbed runs.")
    if clean.client.restart and any(record.is_test for record in first.records.values()):
        raise HostingError("--restart is for a job or a service, and this command is a test suite.")
    if renamed:
        clean.unchecked.append(
            f"These projects were not explored, because their names differ from run to run: "
            f"{first_few(renamed, 3)}. Give them fixed names."
        )
    if failing:
        names = first_few(failing, 3)
        clean.remarks.append(f"Tests that don't pass undisturbed are left out: {names}.")
    if names := ", ".join(dict.fromkeys(first.trial.outlived_by)):
        clean.remarks.append(
            f"The command leaves processes behind ({names}). They are ended after each run."
        )
    if first.trial.service and first.trial.service.was_killed:
        clean.remarks.append(
            f"The service does not exit on SIGTERM, so each run waits {GRACE_SECONDS} s to kill it."
        )
    limits = dict.fromkeys(why for each in clean.references.values() for why in each.output.limits)
    clean.remarks += (f"A part of the output is not compared: {why}" for why in list(limits)[:5])
