"""The report of an exploration: its findings, its exit status, and what it did not check."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mock_computer.explore.clean_runs import CleanRuns
from mock_computer.explore.judging.harm import harms
from mock_computer.explore.judging.harms.gave_up import GaveUp
from mock_computer.explore.ledger import Ledger
from mock_computer.explore.options import UNJUDGED, ExploreOptions
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.kinds import KINDS
from mock_computer.explore.reporting.cases import OUTCOMES, case_reports
from mock_computer.explore.reporting.results import Timelines
from mock_computer.findings import Finding
from mock_computer.reports.baseline import ACCEPTED, BaselineEntry
from mock_computer.reports.model import CaseReport, Report, merged
from mock_computer.wording import counted, duration

_INTRODUCTION = (
    "`explore` ran this command without any failure, and then again with failures injected. One "
    "failure at one place is a case. A finding is a harm that a case caused and that came back "
    "when the case ran again. Its Replay line runs that case alone, and its Pin line causes the "
    "same failure in a pytest test."
)


@dataclass(frozen=True, slots=True)
class Exploration:
    options: ExploreOptions
    clean: CleanRuns
    ledger: Ledger
    all_cases: Sequence[Case]  # selected or not
    timelines: Timelines
    seconds: float
    failure: str = ""  # why it stopped
    was_interrupted: bool = False

    def replay_line(self, case_id: str) -> str:
        words = ["mock-computer", "explore", *self.options.flags, "--replay", case_id, "--"]
        return shlex.join([*words, *self.options.command])


def build_report(exploration: Exploration) -> Report:
    options, ledger = exploration.options, exploration.ledger
    findings = [
        replace(
            finding,
            accepted="allowed" if options.allows_finding(finding) else "",
            commands={"Replay": exploration.replay_line(finding.cases[0]), **finding.commands},
        )
        for finding in ledger.findings()
    ]
    gaps = list(_gaps(exploration))
    findings, stale = options.baseline.apply(findings, _checked_entries(exploration))
    findings.sort(key=lambda finding: not finding.fails)
    status = 1 if stale or any(finding.fails for finding in findings) else 2 if gaps else 0
    if options.baseline.update and not (exploration.was_interrupted or ledger.results == {}):
        status = 0
    cases = case_reports(
        ledger, exploration.clean, exploration.timelines, exploration.replay_line, options
    )
    report = Report(
        title="mock-computer explore",
        command=shlex.join(options.command),
        status=2 if exploration.failure else status,
        summary="",
        outcomes=list(OUTCOMES.values()),
        cases=cases,
        findings=[*findings, *ledger.warnings],
        json=partial(
            _json, findings, ledger.warnings, cases, exploration.clean.client.runner.run_count
        ),
        remarks=list(_remarks(exploration)),
        problems=[*stale, *gaps],
        costs={name: harm.cost for name, harm in harms().items()},
        introduction=_INTRODUCTION,
        columns=[*((kind.family, name) for name, kind in KINDS.items()), ("pairs", "pairs")],
    )
    return replace(report, summary=_summary(exploration, report))


def _checked_entries(exploration: Exploration) -> Callable[[BaselineEntry], bool]:
    """Says whether a baseline's entry would have come back in this run, if it were still true."""
    results, options = exploration.ledger.results.values(), exploration.options
    is_whole = (
        not (exploration.ledger.left_out or exploration.failure)
        and len(results) == len(exploration.all_cases)
        and not (options.selection.flags or options.is_replay)
    )
    # In a part of the cases, an excuse may stand that the other cases would take away.
    judged = ("survived", "gave_up", "harmed", *(["excused"] * is_whole))
    checked = {r.case.id for r in results if r.outcome in judged and not r.unsteady}
    checked |= {Case(label, ()).id for label in exploration.clean.references}
    # A pair from the baseline runs even if the client no longer recovers that way.
    existing = {r.case.id for r in results if r.outcome != "not_reached"}
    is_all_checked = checked >= existing
    unconfirmed = {finding.name for finding in exploration.ledger.unconfirmed}

    def was_checked(entry: BaselineEntry) -> bool:
        is_off = entry.harm == GaveUp.name and not options.must_pass
        if is_off or entry.test not in exploration.clean.references or entry.harm in unconfirmed:
            return False
        if not entry.cases:  # it was written by hand, and may be about any case
            return is_whole and is_all_checked
        if is_whole:
            return checked.issuperset(existing.intersection(entry.cases))
        return checked.issuperset(entry.cases)

    return was_checked


def _gaps(exploration: Exploration) -> Iterator[str]:
    """The reasons why a run without findings is no pass."""
    options, ledger = exploration.options, exploration.ledger
    results = ledger.results.values()
    if exploration.failure:
        yield exploration.failure
    if exploration.was_interrupted:
        yield "It was interrupted, so there is no verdict on the rest."
    for finding in ledger.unconfirmed:
        yield (
            f"{finding.name} was seen, and its case could not be run again to confirm it. "
            f"Try: {exploration.replay_line(finding.cases[0])}"
        )
    unjudged = sum(
        result.outcome == UNJUDGED and not options.allows_unjudged(result.case)
        for result in results
    )
    if unjudged:
        yield (
            f"{counted(unjudged, 'case')} could not be judged. Apply the remedy that is listed, "
            "or pass --allow unjudged."
        )
    if not options.allows(UNJUDGED, "*"):
        yield from exploration.clean.unchecked
    is_empty_shard = options.selection.shard[1] > 1 and not (results or ledger.left_out)
    if all(result.outcome == "not_reached" for result in results) and not is_empty_shard:
        yield "No case was reached, so nothing was checked."


def _remarks(exploration: Exploration) -> Iterator[str]:
    options, ledger = exploration.options, exploration.ledger
    yield from exploration.clean.remarks
    if options.allows(UNJUDGED, "*"):
        yield from exploration.clean.unchecked
    if options.selection.flags:
        yield f"The cases were narrowed by {' '.join(options.selection.flags)}."
    for reason, count in Counter(ledger.left_out.values()).items():
        families = Counter(case.family for case, why in ledger.left_out.items() if why == reason)
        listed = ", ".join(f"{number} {family}" for family, number in families.items())
        yield f"Left out {counted(count, 'case')}, since {reason}: {listed}."
    if unsteady := [result for result in ledger.results.values() if result.unsteady]:
        example = f"{unsteady[0].unsteady[0]} in {unsteady[0].case.id}"
        some = counted(len(unsteady), "unsteady case")
        yield f"In {some} a harm didn't come back when it ran again, such as {example}."
    if options.baseline.update:
        yield f"The baseline {options.baseline.path} was written."


def _summary(exploration: Exploration, report: Report) -> str:
    counts, ran = report.counts, len(exploration.ledger.results)
    always = ("survived", "gave_up", "harmed")
    shown = [o for o in report.outcomes if o.name in always or counts[o.name]]
    outcomes = ", ".join(f"{counts[o.name]} {o.label}" for o in shown if o.name != "left_out")
    errors = [finding for finding in report.by_cause() if finding.severity == "error"]
    failing = sum(finding.fails for finding in errors)
    found = counted(failing, "finding") if failing else "No findings"
    checked, total = ran - counts["not_reached"] - counts[UNJUDGED], len(exploration.all_cases)
    if checked < total:
        # "1 finding in 4 cases" would read as the number of cases that show the finding.
        found += f" after checking {checked}" if failing else f" in {checked}"
        found += f" of {total} cases"
    accepted = Counter(finding.accepted for finding in errors if finding.accepted)
    found += "".join(f", and {count} {why}" for why, count in accepted.items())
    return f"{counted(ran, 'case')} in {duration(exploration.seconds)}: {outcomes}. {found}."


def _json(
    findings: Sequence[Finding], warnings: Sequence[Finding], cases: Sequence[CaseReport], runs: int
) -> dict[str, object]:
    def entries(some: Sequence[Finding]) -> list[dict[str, object]]:
        return [
            {
                "harm": finding.name,
                "operation": finding.operation,
                "message": finding.message,
                "fix": finding.fix,
                "cases": finding.cases,
                "allowed": bool(finding.accepted),
                "baseline": finding.accepted == ACCEPTED,
                **{label.lower(): line for label, line in finding.commands.items()},
                **({"test": finding.test} if finding.test else {}),
            }
            for finding in merged(some, lambda f: (f.key, f.cause, f.accepted))
        ]

    def described(case: CaseReport) -> dict[str, object]:
        fields = {"id": case.id, "family": case.group, "description": case.description}
        return {**fields, "reason": case.reason}

    ran = [case for case in cases if case.outcome.name != "left_out"]
    return {
        "runs": runs,
        "findings": entries(findings),
        "warnings": entries(warnings),
        "cases": [described(c) | {"outcome": c.outcome.name, "harms": c.findings} for c in ran],
        "left_out": [described(case) for case in cases if case.outcome.name == "left_out"],
    }
