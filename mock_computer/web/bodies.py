"""Reading JSON bodies, within limits."""

import codecs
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
    too_deep = Problem("malformed-json", f"Nest the body at most {MAX_DEPTH} levels deep.")
    try:
        value = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        if "recursion" in str(error):
            raise too_deep from None
        raise Problem("malformed-json", f"The body isn't valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Problem("invalid-field", "The body must be a JSON object.")
    if raw.count(b"{") + raw.count(b"[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise too_deep
    return value


def _depth(value: object) -> int:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return 1 + max(map(_depth, items), default=0)
    return 0
