"""A command, once for each point at which its plain run could break."""

from collections.abc import Sequence
from pathlib import Path

from mock_computer.explore import pool
from mock_computer.explore.clean_runs import (
    check_requests,
    failure_when_clean,
    mention_children,
    say,
)
from mock_computer.explore.reports.files import writing
from mock_computer.explore.reports.junit import write_junit
from mock_computer.explore.run import Run
from mock_computer.explore.runner import Runner
from mock_computer.explore.sweep.cases import Attempt, Case, cases_of, spread
from mock_computer.explore.sweep.report import Report
from mock_computer.faults.rule import FaultRule
from mock_computer.hosting.errors import HostingError
from mock_computer.testing.verdict import counted


async def sweep(
    runner: Runner,
    flags: Sequence[str],
    *,
    only: Sequence[str],
    max_cases: int | None,
    jobs: int,
    junit: Path | None,
) -> int:
    cases = await _plan(runner, only)
    chosen, left_out = spread(cases, max_cases or len(cases))
    attempts: dict[int, Attempt] = {}

    async def attempt(position: int, case: Case) -> None:
        async with runner.run(faults=[FaultRule.model_validate(case.fault)]) as run:
            attempts[position] = _attempt_of(run)
        mark = "FAIL" if attempts[position].failed else "ok"
        say(f"[{len(attempts):>{len(str(len(chosen)))}}/{len(chosen)}] {mark:<4} {case.name}")

    waiting = (attempt(*numbered) for numbered in enumerate(chosen))
    await pool.drain(runner, jobs, lambda: next(waiting, None))
    results = [(case, attempts[position]) for position, case in enumerate(chosen)]
    report = Report(results, left_out, flags, runner.command)
    print("\n".join(["", *report.lines()]), flush=True)
    if junit:
        with writing(junit) as file:
            write_junit(file, "mock-computer sweep", report.checks())
    if all(attempt.missed for attempt in attempts.values()):
        raise HostingError("No fault fired in any case, so nothing was checked.")
    return 1 if report.failures else 0


async def _plan(runner: Runner, only: Sequence[str]) -> list[Case]:
    """Runs the command without faults, and refuses a run that gives no ground to start from."""
    async with runner.run() as run:
        if (attempt := _attempt_of(run)).failed:
            raise failure_when_clean(run, attempt.symptom)
    check_requests(run)
    made = (request for history in run.host.histories for request in history.requests)
    requests = sorted((r for r in made if r.operation), key=lambda request: request.began)
    if not (cases := cases_of(requests, only)):
        listed = ", ".join(dict.fromkeys(str(request.operation) for request in requests))
        raise HostingError(f"--only matches none of the command's requests: {listed}.")
    count = counted(len(requests), "request")
    say(f"Without faults it passes, with {count} in {run.seconds:.1f} s.")
    mention_children(run)
    return cases


def _attempt_of(run: Run) -> Attempt:
    missed = not any(armed.fired for armed in run.host.faults.all)
    findings = run.host.findings()
    return Attempt(
        run.ending == "passed", run.symptom, run.capture.tail, run.seconds, findings, missed
    )
