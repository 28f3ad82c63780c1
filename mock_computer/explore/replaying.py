"""`explore --replay`: one case alone, with the command's output and the whole timeline."""

from contextlib import closing
from time import monotonic

from mock_computer.explore.cases import Case
from mock_computer.explore.clean_runs import CleanRuns, say
from mock_computer.explore.harm import Damage
from mock_computer.explore.judging import judge
from mock_computer.explore.record import Record
from mock_computer.explore.request import Request, on_ctrl_c, prepare, report
from mock_computer.explore.results import (
    CaseResult,
    Exploration,
    Finding,
    Story,
    Timelines,
)
from mock_computer.explore.run import Run
from mock_computer.findings import Finding as Pinned
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting.errors import HostingError
from mock_computer.inspector.links import inspector_address


async def replay(request: Request, case: Case, *, keep: bool) -> int:
    began = monotonic()
    if not request.selection.restart and any(d.kind.family == "crash" for d in case.disturbances):
        raise HostingError("A crash is only a case with --restart.")
    runner, clean = await prepare(request, overlap=False)
    if not (baseline := clean.baselines.get(case.project)):
        names = ", ".join(label or "one without a name" for label in list(clean.baselines)[:10])
        raise HostingError(f"The case's project isn't one of the command's, which are: {names}.")
    say(f"Replaying {case.id}. {case.description}\n")
    async with runner.run([case], echo=True) as run:
        if case.project not in run.watches:
            raise HostingError(f"This time its project wasn't used, and {run.symptom}.")
        record = run.record(case.project)
        damages = judge(record, baseline)
        status = _report(request, clean, record, damages, monotonic() - began)
        if keep:
            await _show_in_inspector(run, record, damages)
    return status


def _report(
    request: Request, clean: CleanRuns, record: Record, damages: list[Damage], seconds: float
) -> int:
    lines, result = timeline_lines(record.history), CaseResult.of(record)
    print("\n".join(["", *lines, f"In the end, {record.symptom}."]))
    findings = []
    for damage in damages:
        result.note_harm(damage.harm)
        allowed = any(allowance.covers(*damage.key) for allowance in request.allowed)
        findings.append(Finding(*damage.key, Story.of(record, damage), [record.case], allowed))
    with closing(Timelines()) as timelines:
        result.timeline = timelines.add(lines)
        command, flags, usual = request.command, request.flags, clean.summarized(timelines)
        return report(
            request,
            Exploration(command, flags, findings, [result], {}, [], seconds, timelines, usual),
        )


async def _show_in_inspector(run: Run, record: Record, damages: list[Damage]) -> None:
    for damage in damages:
        involved = damage.requests or filter(None, record.struck.values())
        message, numbers = Story.of(record, damage).message, [entry.seq for entry in involved]
        pinned = Pinned(damage.harm, message, damage.fix, requests=numbers)
        run.host.server.observers.pin(record.observer, [pinned])
    interrupted = on_ctrl_c()
    address = inspector_address(run.host.server.url, record.observer)
    print(f"\nThe inspector is at {address}\nPress Ctrl-C to stop.", flush=True)
    await interrupted
