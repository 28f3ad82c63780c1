"""The command `explore`, from its clean runs to its reports."""

import asyncio
from contextlib import closing
from time import monotonic

from mock_computer.domain.operations import selects
from mock_computer.explore import pool, progress
from mock_computer.explore.clean_runs import CleanRuns, say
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
        for pattern in request.selection.only:
            if not any(
                selects(pattern, d.point.operation) for c in search.agenda for d in c.disturbances
            ):
                say(f"--only {pattern} matches no request of the clean run.")
        jobs, interrupted = request.jobs if clean.can_overlap else 1, on_ctrl_c()

        async def search_for(seconds: float | None) -> None:
            searching = asyncio.create_task(pool.drain(runner, jobs, search.next_job))
            showing = asyncio.create_task(progress.show(search, began))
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

        await search_for(max(began + request.budget - monotonic(), 0))
        search.leave_out_the_rest(
            "it was interrupted" if interrupted.done() else "the budget was spent"
        )
        if search.unconfirmed and not interrupted.done():  # a harm that was seen must not pass
            say("The budget is spent. Confirming the harms that were seen.")
            await search_for(None)
        exploration = Exploration(
            request.command,
            request.flags,
            search.findings(request.allowed),
            sorted(search.results.values(), key=lambda result: search.agenda.order[result.case]),
            search.skipped,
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
