"""Reads steps that come from outside a scenario. Their text is literal, and they have no files."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from mock_computer.domain.problems import Problem
from mock_computer.scenario import document, mistakes
from mock_computer.scenario.schema import Script
from mock_computer.scenario.steps import Step

_ERRORS_SHOWN = 20


def literal_steps(steps: Sequence[Mapping[str, Any]]) -> tuple[Step, ...]:
    return read_steps(json.dumps(steps).encode())


def read_steps(data: bytes) -> tuple[Step, ...]:
    """From a list in YAML or JSON. If a step is invalid, it raises a Problem with the cause."""
    try:
        tree = document.read(data)
    except document.Unreadable as error:
        raise Problem("invalid-field", f"Line {error.line}: {error.cause}") from None
    if not isinstance(tree, list):
        raise Problem("invalid-field", 'Send a list of steps, such as [{"step": "Opening it"}].')
    try:
        context = {"literal": True, "read_beside": _refuse_file}
        return Script.model_validate({"steps": tree}, context=context).steps
    except ValidationError as error:
        causes = [f"Step {int(at[1]) + 1}: {cause}" for at, cause in mistakes.causes(error).items()]
        raise Problem("invalid-field", "\n".join(causes[:_ERRORS_SHOWN])) from None


def _refuse_file(_: str) -> bytes:
    raise ValueError("works only in a scenario's file. Use `text` or `base64` here")
