"""Reading a request's body, within limits."""

import codecs
import math
from collections.abc import AsyncIterator, Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from mock_computer.domain.problems import Problem
from mock_computer.web.call import Call

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 100

Text = Annotated[str, Field(pattern=r"\S")]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    """Types are strict, as in Go, and unknown fields are ignored."""

    model_config = ConfigDict(strict=True, defer_build=True)


def upload(call: Call, limit: int, refusal: Problem) -> AsyncIterator[bytes]:
    """The raw body, refused as soon as it is known to pass the limit."""
    if int(call.header(b"content-length") or 0) > limit:
        raise refusal
    return _limited(call, limit, refusal)


async def _limited(call: Call, room: int, refusal: Problem) -> AsyncIterator[bytes]:
    async for chunk in call.stream():
        if (room := room - len(chunk)) < 0:
            raise refusal
        yield chunk


async def small_body(call: Call, limit: int = MAX_BYTES) -> bytes:
    if call.header(b"content-encoding") not in ("", "identity"):
        raise Problem("malformed-request", "Send this body without a `Content-Encoding`.")
    refusal = Problem("payload-too-large", f"Keep this body within {limit >> 20} MiB.")
    return b"".join([chunk async for chunk in upload(call, limit, refusal)])


async def read_payload(call: Call) -> None:
    """Reads the JSON body, if the operation has one. A bad token outranks a bad body."""
    if not (call.operation and call.operation.body_model):
        return
    # FastAPI would go by the content type. We don't, so that plain `curl -d` works.
    call.scope["headers"] = [f for f in call.scope["headers"] if f[0] != b"content-type"]
    try:
        raw = await small_body(call)
        call.payload, call.raw_payload = parse_object(raw), raw
    except Problem as refusal:
        call.refusal = call.refusal or refusal
    if not call.refusal:
        call.check_access()  # again, since what it addresses may have ended meanwhile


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
