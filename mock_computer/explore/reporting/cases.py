"""Each case as the reports show it: its outcome, its place on the map, and its timeline."""

from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

from mock_computer.explore.clean_runs import CleanRuns
from mock_computer.explore.judging.comparison import masked
from mock_computer.explore.ledger import Ledger
from mock_computer.explore.options import UNJUDGED, ExploreOptions
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.points import TURN, RunPoint
from mock_computer.explore.reporting.results import CaseResult, Timelines, shortened
from mock_computer.reports.model import CaseOutcome, CaseReport, Cell, Panel
from mock_computer.wording import counted

_TABLE = (
    CaseOutcome("survived", "Everything came about as in a run without any failure.", "good", "✓"),
    CaseOutcome(
        "gave_up",
        "The command reported a failure, and did no harm. That is correct behaviour, but a cause "
        "that you don't expect may be a bug.",
        "neutral",
        "○",
        "Gave up without harm (not findings)",
    ),
    CaseOutcome(
        "excused",
        "The command passed although something never came about, and its output says so.",
        "neutral",
        "◐",
        "Excused by the output",
    ),
    CaseOutcome("harmed", "The failure cost something. A finding says what.", "bad", "✕"),
    CaseOutcome(
        UNJUDGED,
        "`explore` could not see enough to tell whether there was harm. This is no pass.",
        "unknown",
        "?",
        "Not judged",
    ),
    CaseOutcome("not_reached", "The failure never happened, or changed nothing.", "skipped", "·"),
    CaseOutcome("left_out", "The case was selected, and did not run.", "skipped", "…"),
)
OUTCOMES = {outcome.name: outcome for outcome in _TABLE}


def case_reports(
    ledger: Ledger,
    clean: CleanRuns,
    timelines: Timelines,
    replay_line: Callable[[str], str],
    options: ExploreOptions,
) -> list[CaseReport]:
    """In the order of the clean run, with each turn after its `run`."""
    places = {
        (label, point): (number, at)
        for number, (label, reference) in enumerate(clean.references.items())
        for at, point in enumerate(reference.first.points.requests)
    }

    def place(case: Case) -> tuple[object, ...]:
        point = case.disturbances[0].point if case.disturbances else RunPoint("", 0)
        row = places.get((case.project, RunPoint(point.operation, point.number)), (0, 0))
        return row, point.name == TURN, ledger.simplicity(case)

    def report(case: Case) -> CaseReport:
        plain = CaseReport(
            case.id,
            case.family,
            case.description,
            OUTCOMES["left_out"],
            ledger.left_out.get(case, ""),
            replay=replay_line(case.id),
            cell=_cell(case),
        )
        if not (result := ledger.results.get(case)):
            return plain
        outcome = OUTCOMES[result.outcome]
        if result.outcome == UNJUDGED and options.allows_unjudged(case):
            outcome = replace(outcome, tone="skipped")
        reason = "" if result.harms else result.judgement.reason.replace(f"{case.description} ", "")
        panels = partial(_panels, result, timelines, clean.timelines[case.project])
        return replace(
            plain,
            outcome=outcome,
            reason=reason,
            seconds=result.seconds,
            findings=result.harms,
            panels=panels,
        )

    return [report(case) for case in sorted([*ledger.results, *ledger.left_out], key=place)]


def _cell(case: Case) -> Cell | None:
    """A pair stands in the row of its first disturbance."""
    if not case.disturbances:
        return None
    first, *more = case.disturbances
    return Cell(case.project, str(first.point), "pairs" if more else first.kind.name)


def _panels(result: CaseResult, timelines: Timelines, usual: list[str]) -> list[Panel]:
    """The case's timeline and the clean run's. Lines that the other one lacks are marked."""
    sides = [[] if result.timeline is None else timelines.get(result.timeline), shortened(usual)]
    ours, theirs = [[masked(line).lstrip("#0123456789") for line in side] for side in sides]
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    shared = [{block[i] + at for block in blocks for at in range(block.size)} for i in (0, 1)]
    others = f", in one run with {counted(result.shared_with, 'other case')}"
    titles = f"This case{others if result.shared_with else ''}", "The run without any failure"
    return [
        Panel(titles[i], side, frozenset(range(len(side))) - shared[i])
        for i, side in enumerate(sides)
    ]
