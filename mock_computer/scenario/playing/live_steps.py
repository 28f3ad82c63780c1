"""Reads steps that come from outside a scenario. Their text is literal, and they have no files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import Ending
from mock_computer.scenario.language import document, errors
from mock_computer.scenario.language.schema import Script
from mock_computer.scenario.language.steps import Step
from mock_computer.scenario.playing import actions

if TYPE_CHECKING:
    from mock_computer.scenario.playing.playback import Playback

_ERRORS_SHOWN = 20


def literal_steps(steps: Sequence[Mapping[str, Any]]) -> tuple[Step, ...]:
    return read_steps(json.dumps(steps).encode())


def read_steps(data: bytes) -> tuple[Step, ...]:
    """From a list in YAML or JSON. If a step is invalid, it raises a Problem with the cause."""
    try:
        tree = document.read(data)
    except document.DocumentError as error:
        raise Problem("invalid-field", f"Line {error.line}: {error.cause}") from None
    if not isinstance(tree, list):
        raise Problem("invalid-field", 'Send a list of steps, such as [{"step": "Opening it"}].')
    try:
        context = {"literal": True}
        return Script.model_validate({"steps": tree}, context=context).steps
    except ValidationError as error:
        causes = [f"Step {int(at[1]) + 1}: {cause}" for at, cause in errors.causes(error).items()]
        raise Problem("invalid-field", "\n".join(causes[:_ERRORS_SHOWN])) from None


def check_playable(playback: Playback, steps: Sequence[Step]) -> None:
    """Refuses what is sure to fail in this turn, before any step has played."""
    for number, outermost in enumerate(steps, start=1):
        for step in _with_inner(outermost):
            try:
                actions.check(playback, step)
            except Problem as refusal:
                raise Problem("invalid-field", f"Step {number}: {refusal.detail}") from None


def has_screenshot(steps: Sequence[Step]) -> bool:
    """Checking one can take long, even if its file is small."""
    return any(step.screenshot for outermost in steps for step in _with_inner(outermost))


def too_late(ending: Ending | None) -> Problem:
    how = f" as `{ending.reason}`" if ending else ""
    return Problem("no-active-turn", f"This turn has ended{how}, so it plays no more steps.")


def _with_inner(step: Step) -> Iterator[Step]:
    yield step
    for inner in (*step.then, *step.otherwise, *step.steps):
        yield from _with_inner(inner)
