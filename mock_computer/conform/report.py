"""Turns the outcomes of the cases into the report that `explore` shares."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mock_computer.conform.case import ContractCase
from mock_computer.conform.outcomes import AdapterProtocolError, CaseFailed, CaseSkipped
from mock_computer.conform.protocol import SdkInfo
from mock_computer.findings import Finding
from mock_computer.reports.baseline import Baseline
from mock_computer.reports.model import CaseOutcome, CaseReport, Panel, Report
from mock_computer.settings import Settings
from mock_computer.wording import counted, duration, printable, wrapped

PASSED = CaseOutcome("passed", "The SDK met the requirement.", "good", "✓")
FAILED = CaseOutcome("failed", "The SDK didn't meet the requirement.", "bad", "✗")
SKIPPED = CaseOutcome("skipped", "The case checked nothing.", "skipped", "-", heading="Skipped")
_STDERR_LINES_SHOWN = 12
_STDERR_WIDTH = 300


@dataclass(frozen=True, kw_only=True)
class ConformOptions:
    command: Sequence[str]
    settings: Settings
    proxy: bool | None
    timeout: float  # for each answer of the adapter
    jobs: int | None
    strict: bool
    cases_were_picked: bool  # with --case
    replay_flags: Sequence[str]


@dataclass(frozen=True)
class CaseRun:
    outcome: Exception | None  # one of `outcomes`, or none for a pass
    dialogue: Sequence[str] = ()
    timeline: Sequence[str] = ()
    stderr: Sequence[str] = ()
    seconds: float = 0

    @property
    def verdict(self) -> CaseOutcome:
        if self.outcome is None:
            return PASSED
        return SKIPPED if isinstance(self.outcome, CaseSkipped) else FAILED

    @property
    def message(self) -> str:
        return str(self.outcome or "")

    @property
    def last_stderr(self) -> list[str]:
        return [f"stderr: {line[:_STDERR_WIDTH]}" for line in self.stderr[-_STDERR_LINES_SHOWN:]]

    def panels(self) -> list[Panel]:
        parts = {"Dialogue": self.dialogue, "Timeline": self.timeline, "Stderr": self.stderr}
        return [Panel(title, lines) for title, lines in parts.items() if lines]


def describe(case: ContractCase, suffix: str = "") -> str:
    only = f", /{case.only} only" if case.only else ""
    heading = f"{case.id} ({case.level}{only}){suffix}"
    return "\n".join([heading, *wrapped(case.requirement), *wrapped(case.source, "Source: ")])


def transcript(case: ContractCase, run: CaseRun) -> str:
    lines = [describe(case, f": {run.verdict.name}")]
    for panel in run.panels():
        lines += [f"  {panel.title}:", *(f"    {printable(line)}" for line in panel.lines)]
    return "\n".join([*lines, ""])


def build_report(
    options: ConformOptions,
    info: SdkInfo | None,
    trial: CaseRun,
    runs: Mapping[ContractCase, CaseRun],
    baseline: Baseline,
    seconds: float,
) -> Report:
    """`trial` is the first start of the adapter, ahead of the cases."""
    failed = [case for case, run in runs.items() if run.verdict is FAILED]
    failed.sort(key=lambda case: case.level == "must")  # the worst are nearest to the prompt
    findings = [_finding(options, case, runs[case]) for case in failed]
    passed = {case.id for case, run in runs.items() if run.verdict is PASSED}
    if problems := list(_reasons_for_no_verdict(options, trial, runs)):
        status = 2
    else:
        findings, problems = baseline.apply(findings, lambda entry: entry.harm in passed)
        status = int(bool(problems) or any(finding.fails for finding in findings))
    cases = [
        {"id": case.id, "level": case.level, "outcome": run.verdict.name, "message": run.message}
        for case, run in runs.items()
    ]
    is_lenient = any(finding.severity == "warning" for finding in findings)
    return Report(
        title="mock-computer conform",
        command=shlex.join(options.command),
        status=status,
        summary=printable(_summary(info, runs, findings, seconds)),
        outcomes=(PASSED, FAILED, SKIPPED),
        cases=[_case_report(options, case, run) for case, run in runs.items()],
        findings=findings,
        json=lambda: {"sdk": info and info.model_dump(), "cases": cases},
        remarks=["A warning is a failed `should` case. It fails the run only with --strict."]
        if is_lenient
        else [],
        problems=problems,
        introduction="Each case calls the SDK, and checks what it returned and what it sent.",
    )


def _reasons_for_no_verdict(
    options: ConformOptions, trial: CaseRun, runs: Mapping[ContractCase, CaseRun]
) -> Iterator[str]:
    broken = [case for case, run in runs.items() if isinstance(run.outcome, AdapterProtocolError)]
    if trial.outcome:
        yield "\n".join([f"No case was run. {trial.message}", *trial.last_stderr])
    elif broken:
        where = f"{counted(len(broken), 'case')}, such as {broken[0].id}"
        yield f"The adapter broke the protocol in {where}. {runs[broken[0]].message}"
    elif not any(run.verdict is PASSED for run in runs.values()):
        # The replay of a failure passes no case, and has a verdict all the same.
        has_failure = any(isinstance(run.outcome, CaseFailed) for run in runs.values())
        if not (options.cases_were_picked and has_failure):
            yield "No case passed."


def _summary(
    info: SdkInfo | None,
    runs: Mapping[ContractCase, CaseRun],
    findings: Sequence[Finding],
    seconds: float,
) -> str:
    counts = Counter(run.verdict for run in runs.values())
    levels = Counter(case.level for case, run in runs.items() if run.verdict is FAILED)
    details = [f"{count} {level}" for level, count in sorted(levels.items())]
    if known := sum(bool(finding.accepted) for finding in findings):
        details.append(f"{known} of them in the baseline")
    failed = f"{counts[FAILED]} failed" + (f" ({', '.join(details)})" if details else "")
    sdk = f"{info.name} on /{info.generation}: " if info else ""
    totals = f"{counts[PASSED]} passed, {failed}, {counts[SKIPPED]} skipped"
    return f"{sdk}{totals}, in {duration(seconds)}."


def _replay(options: ConformOptions, case: ContractCase) -> str:
    flags = ["--case", case.id, *options.replay_flags]
    return shlex.join(["mock-computer", "conform", *flags, "--", *options.command])


def _finding(options: ConformOptions, case: ContractCase, run: CaseRun) -> Finding:
    if isinstance(run.outcome, CaseFailed):
        notes = {"Expected": run.outcome.expected, "Got": run.outcome.got}
    else:
        notes = {"Expected": "an answer from the adapter", "Got": run.message}
    return Finding(
        case.id,
        case.requirement,
        severity="error" if case.level == "must" or options.strict else "warning",
        cases=[case.id],
        evidence=run.last_stderr,
        notes={**notes, "Source": f"{case.source} ({case.level})"},
        commands={"Replay": _replay(options, case)},
    )


def _case_report(options: ConformOptions, case: ContractCase, run: CaseRun) -> CaseReport:
    return CaseReport(
        case.id,
        group=case.id.partition("/")[0],
        description=case.requirement,
        outcome=run.verdict,
        reason=run.message,
        seconds=run.seconds,
        replay=_replay(options, case),
        panels=run.panels,
    )
