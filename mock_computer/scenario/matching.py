"""Whether a scenario's `match` holds for a run, and why not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from mock_computer.domain.problems import Problem
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.runtime.sharing import within
from mock_computer.scenario.language.loader import Scenario

if TYPE_CHECKING:
    from mock_computer.scenario.language.schema import Match

PATTERN_SECONDS = 1
Miss = tuple[Scenario, list[str]]


@dataclass(frozen=True, slots=True)
class Selection:
    scenario: Scenario
    groups: dict[str, str] = field(default_factory=dict)  # what `goal_regex` captured
    pattern_ran_away: bool = False  # so its turn must fail


async def searched(scenario: Scenario, goal: str) -> Selection | None:
    """None if its `goal_regex` isn't found in the goal."""
    match = scenario.script.match
    if not (match and (pattern := match.goal_regex)):
        return Selection(scenario)
    try:
        found = await within(
            PATTERN_SECONDS,
            # Only the search in a thread lets other threads run, whose time would count as its own.
            lambda limit: pattern.search(goal, timeout=limit, concurrent=limit == PATTERN_SECONDS),
        )
    except TimeoutError:
        return Selection(scenario, pattern_ran_away=True)
    return Selection(scenario, found.groupdict("")) if found else None


def misses(match: Match, session: Session, run: Run, folded_goal: str) -> Iterator[str]:
    """Of all keys but `goal_regex`."""
    if match.goal is not None and match.goal.casefold() not in folded_goal:
        yield f"the goal doesn't contain `{match.goal}`"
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


def unmatched(missed: Sequence[Miss], run: Run) -> Problem:
    goal = run.goal[:500].casefold()

    def distance(miss: Miss) -> tuple[int, float]:
        match = miss[0].script.match
        assert match
        wanted = (match.goal or (match.goal_regex.pattern if match.goal_regex else ""))[:500]
        shared = SequenceMatcher(None, wanted.casefold(), goal).find_longest_match().size
        return len(miss[1]), -shared / len(wanted) if wanted else -1

    nearest = sorted(missed, key=distance)[:3]
    reasons = "".join(f" `{scenario.name}`: {' and '.join(why)}." for scenario, why in nearest)
    advice = "Add one, or name one in the goal with [scenario:NAME]."
    detail = f"No scenario matches this run. {advice}{' Nearest:' if nearest else ''}{reasons}"
    return Problem("action-not-implemented", detail)
