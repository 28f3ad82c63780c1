"""The command `explore`, from its clean runs to its reports."""

import asyncio
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from mock_computer.explore import pool, progress
from mock_computer.explore.agenda import Selection
from mock_computer.explore.cases import Case
from mock_computer.explore.clean_runs import CleanRuns, make_clean_runs, say
from mock_computer.explore.judging import explanation_of, judge
from mock_computer.explore.reports import text
from mock_computer.explore.reports.files import write_reports
from mock_computer.explore.results import (
    Allowance,
    CaseResult,
    Exploration,
    Finding,
    Story,
    Timelines,
)
from mock_computer.explore.runner import Runner
from mock_computer.explore.search import REPEATS_A_FINDING, Search
from mock_computer.harness.inspector.links import inspector_address
from mock_computer.harness.observing import PinnedFinding
from mock_computer.harness.timeline import timeline_lines
from mock_computer.hosting.errors import HostingError
from mock_computer.settings import Settings

_SPARE_SECONDS = 60  # on top of three clean runs


@dataclass(frozen=True, slots=True)
class Request:
    """The command line of `explore`, whose flags explain each."""

    command: Sequence[str]
    settings: Settings = field(default_factory=Settings)
    proxy: bool | None = None
    flags: Sequence[str] = ()  # that a replay needs
    selection: Selection = field(default_factory=Selection)
    budget: float = 300
    timeout: float | None = None
    jobs: int | None = None
    allowed: Sequence[Allowance] = ()
    reports: Mapping[str, Path] = field(default_factory=dict)  # by format


async def explore(request: Request) -> int:
    began = monotonic()
    runner, clean = await _prepare(request, overlap=request.jobs != 1)
    with closing(Timelines()) as timelines:
        kept = timelines if "html" in request.reports else None
        search = Search(runner, clean.baselines, request.selection, kept, progress.announce)
        if not search.agenda:
            raise _nothing_selected(clean)
        jobs = request.jobs if clean.can_overlap else 1
        searching = asyncio.create_task(pool.drain(runner, jobs, search.next_job))
        showing = asyncio.create_task(progress.show(search, began))
        interrupted = _on_ctrl_c()
        try:
            left = max(began + request.budget - monotonic(), 0)
            await asyncio.wait(
                [searching, interrupted], timeout=left, return_when="FIRST_COMPLETED"
            )
        finally:
            for task in (searching, showing):
                task.cancel()
            await asyncio.wait([searching, showing])
        if not searching.cancelled():
            searching.result()
        reason = "it was interrupted" if interrupted.done() else "the budget was spent"
        exploration = Exploration(
            request.command,
            request.flags,
            search.findings(request.allowed),
            sorted(search.results.values(), key=lambda result: search.agenda.order[result.case]),
            dict.fromkeys(search.pending, reason)
            | dict.fromkeys(search.skipped, REPEATS_A_FINDING),
            [
                (s.harm, s.on_trial.case)
                for s in search.suspicions.values()
                if s.on_trial and not s.proof
            ],
            monotonic() - began,
            timelines,
            clean.summarized(timelines),
        )
        return _report(request, exploration)


async def replay(request: Request, case: Case, *, keep: bool) -> int:
    began = monotonic()
    if not request.selection.restart and any(d.kind.family == "crash" for d in case.disturbances):
        raise HostingError("A crash is only a case with --restart.")
    runner, clean = await _prepare(request, overlap=False)
    if not (baseline := clean.baselines.get(case.project)):
        names = ", ".join(label or "one without a name" for label in list(clean.baselines)[:10])
        raise HostingError(f"The case's project isn't one of the command's, which are: {names}.")
    say(f"Replaying {case.id}. {case.description}\n")
    with closing(Timelines()) as timelines:
        async with runner.run([case], echo=True) as run:
            if case.project not in run.watches:
                raise HostingError(f"This time its project wasn't used, and {run.symptom}.")
            record = run.record(case.project)
            damages, result = judge(record, baseline), CaseResult.of(record)
            lines = timeline_lines(record.history)
            print("\n".join(["", *lines, f"{record.symptom.capitalize()}."]))
            result.timeline = timelines.add(lines)
            if damages:
                result.outcome, result.harms = "harmed", list({d.harm: 0 for d in damages})
            findings = [
                Finding(
                    *damage.key,
                    Story.of(record, damage, explanation_of(record, damage)),
                    [case],
                    any(allowance.covers(*damage.key) for allowance in request.allowed),
                )
                for damage in damages
            ]
            usual = clean.summarized(timelines)
            seconds = monotonic() - began
            status = _report(
                request,
                Exploration(
                    request.command,
                    request.flags,
                    findings,
                    [result],
                    {},
                    [],
                    seconds,
                    timelines,
                    usual,
                ),
            )
            if keep:
                struck = [request.seq for request in record.struck.values() if request]
                pins = (
                    PinnedFinding(
                        f.harm, f.story.message, d.fix, [r.seq for r in d.requests] or struck
                    )
                    for f, d in zip(findings, damages, strict=True)
                )
                run.host.server.harness.pin(record.observer, pins)
                interrupted = _on_ctrl_c()
                address = inspector_address(run.host.server.url, record.observer)
                print(f"\nThe inspector is at {address}\nPress Ctrl-C to stop.", flush=True)
                await interrupted
    return status


async def _prepare(request: Request, *, overlap: bool) -> tuple[Runner, CleanRuns]:
    runner = Runner(
        request.settings,
        request.proxy,
        request.command,
        request.timeout or max(request.budget, _SPARE_SECONDS),
        restart=request.selection.restart,
    )
    clean = await make_clean_runs(runner, overlap=overlap)
    runner.timeout = request.timeout or _SPARE_SECONDS + 3 * clean.seconds
    return runner, clean


def _on_ctrl_c() -> asyncio.Task[bool]:
    pressed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.set)
    return asyncio.create_task(pressed.wait())


def _nothing_selected(clean: CleanRuns) -> HostingError:
    points = (point for base in clean.baselines.values() for point in base.first.points.requests)
    made = ", ".join(dict.fromkeys(point.name for point in points))
    return HostingError(f"--only and --family leave no case. The command's requests are: {made}.")


def _report(request: Request, exploration: Exploration) -> int:
    print("\n".join(["", *text.lines(exploration)]), flush=True)
    write_reports(exploration, request.reports)
    return exploration.status
