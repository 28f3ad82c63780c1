"""The runs without a disturbance, and what stands in the way of exploring."""

import asyncio
import sys
from dataclasses import dataclass

from mock_computer.domain.problems import first_few
from mock_computer.explore.baseline import Baseline
from mock_computer.explore.record import Record
from mock_computer.explore.results import CleanProject, Timelines
from mock_computer.explore.run import Run
from mock_computer.explore.runner import Runner
from mock_computer.history.project import MAX_REQUESTS
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting.errors import NO_REQUEST, HostingError
from mock_computer.wording import counted


@dataclass(frozen=True, slots=True)
class CleanRuns:
    baselines: dict[str, Baseline]  # by the label of a project
    timelines: dict[str, list[str]]
    seconds: float
    can_overlap: bool

    def summarized(self, timelines: Timelines) -> dict[str, CleanProject]:
        return {
            label: CleanProject(
                list(base.first.points.requests), timelines.add(self.timelines[label])
            )
            for label, base in self.baselines.items()
        }


@dataclass(frozen=True, slots=True)
class _Clean:
    run: Run
    records: dict[str, Record]
    timelines: dict[str, list[str]]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def failure_when_clean(run: Run, symptom: str) -> HostingError:
    told = [run.capture.tail.rstrip(), *(f.text for f in run.host.findings() if f.fails)]
    verdict = f"Without any fault, {symptom}. Fix that first."
    return HostingError("\n".join([verdict, *filter(None, told)]))


def check_requests(run: Run) -> None:
    if not any(request.operation for h in run.host.histories for request in h.requests):
        raise HostingError(NO_REQUEST)
    if any(history.dropped_requests for history in run.host.histories):
        raise HostingError(
            f"The command made more than the {MAX_REQUESTS:,} requests that a project's journal "
            "keeps. Try a part of it."
        )


def mention_children(run: Run) -> None:
    if names := ", ".join(dict.fromkeys(run.outlived_by)):
        say(f"The command leaves processes behind ({names}). They are ended after each run.")


async def make_clean_runs(runner: Runner, *, overlap: bool) -> CleanRuns:
    """Two at once, which also shows whether the command can run beside itself."""
    runs: list[_Clean] = []
    if overlap:
        both = await asyncio.gather(_clean(runner), _clean(runner), return_exceptions=True)
        runs = [run for run in both if isinstance(run, _Clean) and run.run.ending == "passed"]
        ended = [run for run in both if isinstance(run, _Clean) and run.run.ending != "failed"]
        if ended and not runs:
            _check(ended[0])  # such as a timeout, which isn't worth another wait
    can_overlap = len(runs) == 2
    while len(runs) < 2:
        runs.append(await _clean(runner))
        _check(runs[-1])
    first, second = runs
    _check(first)
    if overlap and not can_overlap:
        say("The command failed beside a copy of itself, so it runs one at a time.")
    baselines = _baselines(first, second, restart=runner.restart)
    seconds = max(clean.run.seconds for clean in runs)
    requests = counted(first.run.host.request_count, "request")
    tests = sum(baseline.first.is_test for baseline in baselines.values())
    where = f" from {counted(tests, 'test')}" if tests else ""
    say(f"Undisturbed it passes, with {requests}{where} in {seconds:.1f} s.")
    mention_children(first.run)
    if any(b.output and not b.output.is_comparable for b in baselines.values()):
        say(
            "Its output can't be compared: it varies too much, is too long, or has a binary file. "
            "Harms that show only there may be missed."
        )
    if unheard := [label for label, baseline in baselines.items() if not baseline.output]:
        names = first_few(unheard, 3)
        say(f"It can't see what these tests print, and so may miss harms there: {names}.")
    return CleanRuns(baselines, first.timelines, seconds, can_overlap)


async def _clean(runner: Runner) -> _Clean:
    async with runner.run() as run:
        records = {label: run.record(label) for label in run.watches}
        timelines = {label: timeline_lines(record.history) for label, record in records.items()}
    return _Clean(run, records, timelines)


def _check(clean: _Clean) -> None:
    if clean.run.ending != "passed":
        raise failure_when_clean(clean.run, clean.run.symptom)
    check_requests(clean.run)


def _baselines(first: _Clean, second: _Clean, *, restart: bool) -> dict[str, Baseline]:
    if restart and any(record.is_test for record in first.records.values()):
        raise HostingError("--restart is for a job, and this command is a test suite.")
    baselines = {
        label: Baseline(record, other)
        for label, record in first.records.items()
        if (other := second.records.get(label)) and record.has_passed and other.has_passed
    }
    if skipped := [label for label in first.records if label not in baselines]:
        names = first_few(skipped, 3)
        say(f"Left out, since they didn't pass under one name in both clean runs: {names}.")
    if not baselines:
        raise HostingError("No project is left to explore.")
    return baselines
