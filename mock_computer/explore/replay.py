"""`explore --replay`: one case alone, with the command's output and the whole timeline."""

from contextlib import AsyncExitStack, closing
from time import monotonic

from mock_computer.explore.clean_runs import make_clean_runs
from mock_computer.explore.engine import on_ctrl_c
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.reporting.report import Exploration, build_report
from mock_computer.explore.reporting.results import Timelines
from mock_computer.explore.running.trial import Plan
from mock_computer.explore.search import Search
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting import pool
from mock_computer.hosting.errors import HostingError
from mock_computer.inspector.links import inspector_address
from mock_computer.reports.events import Handler, Notice, ReportReady
from mock_computer.settings import key_from_environment


async def replay_case(options: ExploreOptions, emit: Handler, case: Case, *, keep: bool) -> int:
    began = monotonic()
    if not options.restart and any(d.kind.family == "crash" for d in case.disturbances):
        raise HostingError("A crash is only a case with --restart.")
    clean = await make_clean_runs(options, emit, overlap=False)
    if case.project not in clean.references:
        names = ", ".join(label or "one without a name" for label in list(clean.references)[:10])
        raise HostingError(f"The case's project isn't one of the command's, which are: {names}.")
    emit(Notice(f"Replaying {case.id}. {case.description}\n"))
    async with AsyncExitStack() as server:
        timelines = server.enter_context(closing(Timelines()))
        search = Search(options, clean, timelines, lambda _: None)
        search.narrow_to(case)
        running = await server.enter_async_context(AsyncExitStack())
        plans = {case.project: Plan([case])}
        trial = await running.enter_async_context(clean.client.trial(plans, echo=True))
        if case.project not in trial.watches:
            raise HostingError(f"This time its project wasn't used, and {trial.symptom}.")
        record = trial.record(case.project)
        lines = ["", *timeline_lines(record.history), f"In the end, {record.symptom}."]
        emit(Notice("\n".join(lines), is_result=True))
        search.note(case, trial)
        if not keep:
            await running.aclose()
        if not (keep and options.settings.port):  # which this run's server still holds
            # Whether a line is an excuse depends on what the client prints when it recovers.
            jobs = 1 if options.settings.port else options.jobs or 1
            await pool.drain(clean.client.runner, jobs, search.next_job)
        search.ledger.accept_all()
        seconds = monotonic() - began
        report = build_report(
            Exploration(options, clean, search.ledger, [case], timelines, seconds)
        )
        emit(ReportReady(report))
        if keep:
            host, interrupted = trial.run.host, on_ctrl_c()
            pinned = (f for f in report.findings if case.id in f.cases and f.severity == "error")
            host.server.observers.pin(record.observer, pinned)
            address = inspector_address(host.server.url, record.observer)
            if host.server.world.api_key != key_from_environment():  # the server made it up
                emit(Notice(f"The inspector asks for this key: {host.server.world.api_key}"))
            emit(Notice(f"\nThe inspector is at {address}\nPress Ctrl-C to stop.", is_result=True))
            await interrupted
    return report.status
