"""The command `explore`, from its clean runs to its reports."""

import asyncio
from contextlib import closing
from time import monotonic

from mock_computer.explore import pool, progress
from mock_computer.explore.clean_runs import CleanRuns
from mock_computer.explore.request import Request, on_ctrl_c, prepare, report
from mock_computer.explore.results import (
    Exploration,
    Timelines,
)
from mock_computer.explore.search import Search
from mock_computer.hosting.errors import HostingError


async def explore(request: Request) -> int:
    began = monotonic()
    runner, clean = await prepare(request, overlap=request.jobs != 1)
    with closing(Timelines()) as timelines:
        kept = timelines if "html" in request.reports else None
        search = Search(runner, clean.baselines, request.selection, kept, progress.announce)
        if not search.agenda:
            raise _nothing_selected(clean)
        jobs = request.jobs if clean.can_overlap else 1
        searching = asyncio.create_task(pool.drain(runner, jobs, search.next_job))
        showing = asyncio.create_task(progress.show(search, began))
        interrupted = on_ctrl_c()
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
            dict.fromkeys(search.pending, reason) | search.skipped,
            search.unconfirmed,
            monotonic() - began,
            timelines,
            clean.summarized(timelines),
        )
        return report(request, exploration)


def _nothing_selected(clean: CleanRuns) -> HostingError:
    points = (point for base in clean.baselines.values() for point in base.first.points.requests)
    made = ", ".join(dict.fromkeys(point.name for point in points))
    return HostingError(f"--only and --family leave no case. The command's requests are: {made}.")
