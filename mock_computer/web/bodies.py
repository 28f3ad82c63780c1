"""Reads a request's body, within limits."""

import codecs
import math
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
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
        call.check_project()  # the stream always ends with an empty chunk, so this comes last too
        yield chunk


async def small_body(call: Call, limit: int = MAX_BYTES) -> bytes:
    if call.header(b"content-encoding") not in ("", "identity"):
        raise Problem("malformed-request", "Send this body without a `Content-Encoding`.")
    refusal = Problem("payload-too-large", f"Keep this body within {limit >> 20} MiB.")
    return b"".join([chunk async for chunk in upload(call, limit, refusal)])


async def read_payload(call: Call) -> None:
    """Reads the JSON body, whatever its content type, so that plain `curl -d` works."""
    operation = call.operation
    if operation and operation.endpoint.body_model:
        try:
            raw = await small_body(call, operation.max_body or MAX_BYTES)
            call.payload, call.raw_payload = parse_object(raw), raw
        except Problem as refusal:
            call.refusal = call.refusal or refusal  # a bad token outranks a bad body
    elif operation and not (operation.accepts or call.refusal) and _has_body(call):
        with suppress(Problem):  # the handler ignores this body, so only the audit reads it
            if fields := parse_object(raw := await small_body(call)):
                call.payload, call.raw_payload = fields, raw


def _has_body(call: Call) -> bool:
    return call.fields.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in call.fields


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
