"""Reading JSON bodies, within limits."""

import codecs
import math
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from mock_computer.domain.problems import Problem

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 100

Text = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    """Types are strict, as in Go, and unknown fields are ignored."""

    model_config = ConfigDict(strict=True, defer_build=True)


def parse_object(raw: bytes) -> dict[str, Any]:
    raw = raw.removeprefix(codecs.BOM_UTF8)
    if not raw.strip():
        return {}
    try:
        value = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        if "recursion" in str(error):
            raise _too_deep() from None
        raise Problem("malformed-json", f"The body isn't valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Problem("invalid-field", "The body must be a JSON object.")
    _check_members(value.values(), 1)
    return value


def _check_members(members: Iterable[object], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _too_deep()
    for member in members:
        if isinstance(member, dict):
            _check_members(member.values(), depth + 1)
        elif isinstance(member, list):
            _check_members(member, depth + 1)
        elif isinstance(member, float) and math.isinf(member):
            raise Problem("malformed-json", "Keep the body's numbers within the range of a double.")


def _too_deep() -> Problem:
    return Problem("malformed-json", f"Nest the body at most {MAX_DEPTH} levels deep.")
