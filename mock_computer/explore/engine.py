"""The command `explore`, from its clean runs to its report. It emits events, and prints nothing."""

import asyncio
import signal
from collections import Counter
from contextlib import closing
from dataclasses import replace
from time import monotonic

from mock_computer.domain.operations import selects
from mock_computer.explore.clean_runs import CleanRuns, make_clean_runs
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.reporting.report import Exploration, build_report
from mock_computer.explore.reporting.results import Timelines
from mock_computer.explore.search import Search
from mock_computer.hosting import pool
from mock_computer.hosting.errors import HostingError
from mock_computer.reports.events import Handler, Notice, Progress, ReportReady
from mock_computer.wording import counted, duration

_SECONDS_BETWEEN_UPDATES = 0.2


async def explore(options: ExploreOptions, emit: Handler) -> int:
    began = monotonic()
    overlap = options.jobs != 1 and not options.settings.port
    clean = await make_clean_runs(options, emit, overlap=overlap)
    with closing(Timelines()) as timelines:
        search = Search(options, clean, timelines if options.keeps_timelines else None, emit)
        for entry in options.baseline.entries:
            search.run_first(entry.test, list(entry.cases))
        jobs, interrupted = options.jobs if clean.can_overlap else 1, on_ctrl_c()
        _announce(search, options, clean, jobs or pool.usable_cores(), emit)

        async def search_for(seconds: float | None) -> None:
            searching = asyncio.create_task(pool.drain(clean.client.runner, jobs, search.next_job))
            showing = asyncio.create_task(_show_progress(search, emit))
            try:
                await asyncio.wait(
                    [searching, interrupted], timeout=seconds, return_when="FIRST_COMPLETED"
                )
            finally:
                for task in (searching, showing):
                    task.cancel()
                await asyncio.wait([searching, showing])
            if not searching.cancelled():
                searching.result()

        failure = ""
        try:
            await search_for(options.budget and max(began + options.budget - monotonic(), 0))
            if not interrupted.done():
                search.leave_out_the_rest("the budget was spent")
                if search.ledger.unconfirmed:  # a harm that was seen must not pass
                    await search_for(None)
        except HostingError as error:
            failure = str(error)
            emit(Notice(f"mock-computer: {failure}"))
        search.leave_out_the_rest("the exploration stopped" if failure else "it was interrupted")
        exploration = Exploration(
            options,
            clean,
            search.ledger,
            list(search.all_cases()),
            timelines,
            monotonic() - began,
            failure,
            was_interrupted=interrupted.done(),
        )
        emit(ReportReady(report := build_report(exploration)))
        return report.status


def on_ctrl_c() -> asyncio.Task[bool]:
    pressed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.set)
    return asyncio.create_task(pressed.wait())


def _announce(
    search: Search, options: ExploreOptions, clean: CleanRuns, jobs: int, emit: Handler
) -> None:
    """Says how much there is to do, or refuses a selection that matches nothing."""
    selection = replace(options.selection, shard=(1, 1))
    cases = list(filter(selection.needs, search.all_cases()))
    if not cases:
        points = (
            point for each in clean.references.values() for point in each.first.points.requests
        )
        made = ", ".join(dict.fromkeys(point.name for point in points))
        raise HostingError(
            f"--only and --family leave no case. The command's requests are: {made}."
        )
    operations = {case.disturbances[0].point.operation for case in cases}
    for pattern in selection.only:
        if not any(selects(pattern, operation) for operation in operations):
            clean.remarks.append(f"--only {pattern} matches no request of the clean run.")
    by_project = Counter(case.project for case in cases if options.selection.needs(case))
    tests = [count for label, count in by_project.items() if clean.references[label].first.is_test]
    runs = by_project.total() - sum(tests) + max(tests, default=0)
    estimate = duration(max(1, runs * clean.seconds / jobs))
    planned = counted(by_project.total(), "case")
    emit(Notice(f"Starting with {planned}, which may take {estimate}. Their results can add more."))


async def _show_progress(search: Search, emit: Handler) -> None:
    while True:
        done = len(search.ledger.results)
        emit(Progress(done, done + len(search.pending)))
        await asyncio.sleep(_SECONDS_BETWEEN_UPDATES)
