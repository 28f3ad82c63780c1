"""Decides whether a scenario's `match` holds for a run, and explains why it doesn't."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.runtime.sharing import aside_if, paced, within
from mock_computer.scenario.language.goals import normalized
from mock_computer.scenario.language.loader import Scenario

if TYPE_CHECKING:
    from mock_computer.scenario.language.schema import Match

PATTERN_SECONDS = 1
Miss = tuple[Scenario, list[str]]


@dataclass(frozen=True, slots=True)
class SelectedScenario:
    scenario: Scenario
    groups: dict[str, str] = field(default_factory=dict)  # what `goal_regex` captured
    pattern_timed_out: bool = False  # the turn then fails
    fallback_reason: str = ""  # why `default` was selected, for the log


async def search(scenario: Scenario, goal: str) -> SelectedScenario | None:
    """Selects the scenario, unless it has a `goal_regex` that isn't found in the goal."""
    match = scenario.script.match
    if not (match and (pattern := match.goal_regex)):
        return SelectedScenario(scenario)
    try:
        found = await within(
            PATTERN_SECONDS,
            # The short first try keeps the GIL, or other threads' time would count toward it.
            lambda limit: pattern.search(goal, timeout=limit, concurrent=limit == PATTERN_SECONDS),
        )
    except TimeoutError:
        return SelectedScenario(scenario, pattern_timed_out=True)
    return SelectedScenario(scenario, found.groupdict("")) if found else None


async def first_match(
    scenarios: Iterable[Scenario], session: Session, run: Run
) -> SelectedScenario | list[Miss]:
    """Returns the first scenario that matches. If none does, returns why each one doesn't."""
    candidates = [(each, each.script.match) for each in scenarios if each.script.match]
    folded, whole = run.goal.casefold(), normalized(run.goal)
    missed: list[Miss] = []
    async for scenario, match in paced(candidates):
        reasons = [*_goal_mismatches(match, folded, whole), *_mismatches(match, session, run)]
        if not reasons:  # the regex comes last, since it can be slow
            if selection := await search(scenario, run.goal):
                return selection
            assert match.goal_regex
            reasons = [f"the goal doesn't match `{match.goal_regex.pattern}`"]
        missed.append((scenario, reasons))
    return missed


def _goal_mismatches(match: Match, folded_goal: str, whole_goal: str) -> Iterator[str]:
    if match.goal is not None and match.goal.casefold() not in folded_goal:
        yield f"the goal doesn't contain `{match.goal}`"
    if match.goal_equals is not None and normalized(match.goal_equals) != whole_goal:
        yield f"the goal isn't `{match.goal_equals}`"


def _mismatches(match: Match, session: Session, run: Run) -> Iterator[str]:
    if match.session is not None and match.session != session.name:
        yield f"the session isn't `{match.session}`"
    if match.skill is not None and match.skill not in run.skills:
        yield f"the run doesn't name the skill `{match.skill}`"
    turn = len(session.task.works) + 1 if session.task else 1
    if match.turn is not None and match.turn != turn:
        yield f"this is the session's run {turn}, not {match.turn}"
    memory = session.task.memory if session.task else {}
    if match.remembers is not None and match.remembers not in memory:
        yield f"the memory has no `{match.remembers}`"


async def explain(missed: Sequence[Miss], run: Run, count: int) -> str:
    """Says that nothing matches, and names the `count` scenarios that come nearest."""
    goal = run.goal[:500].casefold()

    def distance(miss: Miss) -> tuple[int, float]:
        scenario, reasons = miss
        match = scenario.script.match
        assert match
        pattern = match.goal_regex.pattern if match.goal_regex else ""
        wanted = (match.goal or match.goal_equals or pattern)[:500]
        shared = SequenceMatcher(None, wanted.casefold(), goal).find_longest_match().size
        return len(reasons), -shared / len(wanted) if wanted else -1

    nearest = await aside_if(len(missed) > 50, lambda: sorted(missed, key=distance)[:count])
    misses = "".join(f" `{scenario.name}`: {' and '.join(why)}." for scenario, why in nearest)
    return f"No scenario matches this run.{' Nearest:' if nearest else ''}{misses}"
