"""Parses agent events from an SSE dump, JSON Lines or pages of events."""

import builtins
import codecs
import json
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from mock_computer.domain.validation import field_problem

# What a CI log puts ahead of a line: `gh`'s job and step, a timestamp, and GitLab's stream number.
_LOG_PREFIX = re.compile(
    r"^(?:[^\t{]*\t){0,2}\ufeff?\[?\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?\]?(?: \d\d[OE]\+?)?"
)
_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")
_SPACE = re.compile(r"\s*")
# Also the lines of a stream that can't be part of an event, such as `ping` and `[DONE]`.
_SPACE_OR_PINGS = re.compile(r"(?:\s++|(?!\[\s*\{)[^{}\n]++$)*", re.MULTILINE)
_EVENT_KEYS = ("type", "turn_id", "event_id", "events")

Model = TypeVar("Model", bound=BaseModel)


class CaptureError(Exception):
    pass


class CapturedEvent(BaseModel):
    line: int
    type: str
    payload: Any = None
    event_id: int | None = None
    task_id: str | None = None
    turn_id: str | None = None
    controller: str | None = None
    ts: AwareDatetime | None = None

    def field(self, key: str) -> Any:
        return self.payload.get(key) if isinstance(self.payload, dict) else None

    def payload_as(self, model: builtins.type[Model]) -> Model:
        return validated(model, self.payload, self.line, f"the payload of this `{self.type}`")


def decode(data: bytes) -> str:
    """Drops an unfinished last character, since a stream can be cut anywhere."""
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CaptureError(f"Line {line} isn't UTF-8 text. Save the capture as UTF-8.") from None


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each JSON value with its line. Other lines, such as HTTP headers, are skipped."""
    lines = re.split(r"\r\n?|\n", _COLOR.sub("", text))
    lines = [_LOG_PREFIX.sub("", line).lstrip() for line in lines]
    lines = ["" if line.startswith("```") else line for line in lines]  # copied from Markdown
    if any(line.startswith("data:") for line in lines):
        return _stream_values(lines)
    data = list(dropwhile(lambda line: not line.startswith(("{", "[")), lines))
    return _parse("\n" * (len(lines) - len(data)) + "\n".join(data), _SPACE)


def events_in(value: Any, line: int) -> Iterator[CapturedEvent]:
    """`value` is an event, a list of events or a page."""
    page = value.get("events", value) if isinstance(value, dict) else value
    for item in page if isinstance(page, list) else [page]:
        located = item | {"line": line} if isinstance(item, dict) else item
        yield validated(CapturedEvent, located, line, "an event")


def _stream_values(lines: list[str]) -> Iterator[tuple[int, Any]]:
    data = [line[5:] if line.startswith("data:") else "" for line in lines]
    starts = (number for number, line in enumerate(data, 1) if line.lstrip().startswith("{"))
    last = max(starts, default=0)
    # A blank line ends an event. The SSE standard discards a last event that lacks one.
    unfinished = None if "" in lines[last:-1] else last
    for line, value in _parse("\n".join(data), _SPACE_OR_PINGS, unfinished):
        if not isinstance(value, dict) or any(key in value for key in _EVENT_KEYS):
            yield line, value


def _parse(
    text: str, gap: re.Pattern[str], unfinished_line: int | None = None
) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_constant=str)
    line, start, end = 1, 0, 0
    while (skipped := gap.match(text, end)) and skipped.end() < len(text):
        line += text.count("\n", start, skipped.end())
        start = skipped.end()
        try:
            value, end = decoder.raw_decode(text, start)
            # JSON can spell half of a surrogate pair, which no file can hold.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except json.JSONDecodeError as error:
            if line == unfinished_line:
                return
            cause = f"{error.msg.removesuffix(' at')} on line {error.lineno}"
            raise CaptureError(f"Line {line}: this JSON is broken or cut short: {cause}.") from None
        except (ValueError, RecursionError):
            raise CaptureError(f"Line {line}: this JSON is too deep, or too large.") from None
        yield line, value


def validated(model: type[Model], value: Any, line: int, what: str) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        cause = field_problem(error.errors()[0]).detail
        raise CaptureError(f"Line {line}: {what} can't be read. {cause}") from None
