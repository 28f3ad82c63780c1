"""Runs the chosen cases, each with a new adapter process and a new server."""

import asyncio
from collections.abc import Sequence
from time import monotonic

from mock_computer.conform.case import Check, ContractCase
from mock_computer.conform.outcomes import (
    AdapterLost,
    AdapterProtocolError,
    CaseFailed,
    CaseSkipped,
)
from mock_computer.conform.process import start_adapter
from mock_computer.conform.protocol import SdkInfo
from mock_computer.conform.report import CaseRun, ConformOptions, build_report, transcript
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting.pool import Job, drain
from mock_computer.hosting.runner import Runner
from mock_computer.reports.baseline import Baseline
from mock_computer.reports.events import Handler, Notice, Progress, ReportReady

_HINT_SECONDS = 5
_HINT = "Waiting for the adapter's first answers. Does it flush stdout after each line?"
_LONGEST_LINE_KEPT = 10_000


async def conform(
    options: ConformOptions, cases: Sequence[ContractCase], emit: Handler, baseline: Baseline
) -> int:
    began = monotonic()
    runner = Runner(options.settings, options.proxy, options.command, options.timeout)
    hint = asyncio.get_running_loop().call_later(_HINT_SECONDS, emit, Notice(_HINT))
    try:
        info, trial = await _try_adapter(runner)
    finally:
        hint.cancel()
    runs: dict[ContractCase, CaseRun] = {}

    async def run_case(case: ContractCase, info: SdkInfo) -> None:
        try:
            case.check_applies_to(info.generation)
            runs[case] = await _attempt(runner, case.run)
        except CaseSkipped as skip:
            runs[case] = CaseRun(skip)
        emit(Progress(len(runs), len(cases)))

    if info and not trial.outcome:
        waiting = iter(sorted(cases, key=lambda case: not case.waits))

        def next_job() -> Job | None:
            case = next(waiting, None)
            return run_case(case, info) if case else None

        emit(Progress(0, len(cases)))
        await drain(runner, options.jobs, next_job)
        for case in cases if options.cases_were_picked else ():
            emit(Notice(transcript(case, runs[case]), is_result=True))
    not_run = CaseRun(CaseSkipped("The adapter didn't get through `hello` and `open`."))
    results = {case: runs.get(case, not_run) for case in cases}
    report = build_report(options, info, trial, results, baseline, monotonic() - began)
    emit(ReportReady(report))
    return report.status


async def _try_adapter(runner: Runner) -> tuple[SdkInfo | None, CaseRun]:
    """An adapter that can't open a session would fail every case for that one reason."""
    info = None

    async def greet(sdk: Sdk, server: CaseServer) -> None:
        nonlocal info
        info = await sdk.hello()
        (await sdk.open()).expect_success()
        server.expect_session()

    trial = await _attempt(runner, greet)
    return info, trial


async def _attempt(runner: Runner, check: Check) -> CaseRun:
    began, outcome = monotonic(), None
    async with runner.run() as run, start_adapter(run) as adapter:
        running, sdk = run.host.server, Sdk(adapter, runner.timeout)
        server = CaseServer(running, running.world.projects[run.variables["MOCK_COMPUTER_PROJECT"]])
        try:
            await check(sdk, server)
        except (CaseFailed, CaseSkipped, AdapterLost, AdapterProtocolError) as error:
            outcome = error.with_traceback(None)  # which would keep the whole server in memory
            outcome.__context__ = None
        timeline = timeline_lines(server.history)
    dialogue = [_clipped(line) for line in sdk.dialogue]
    stderr = [_clipped(line) for line in adapter.stderr.splitlines()[-200:]]
    return CaseRun(outcome, dialogue, timeline, stderr, monotonic() - began)


def _clipped(line: str) -> str:
    extra = len(line) - _LONGEST_LINE_KEPT
    return f"{line[:_LONGEST_LINE_KEPT]}… and {extra} more characters" if extra > 0 else line
