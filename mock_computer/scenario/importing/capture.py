"""Reads captured agent events, from an SSE dump, JSON Lines, pages or a HAR, and picks a turn."""

import base64
import builtins
import json
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any, TypeVar

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from mock_computer.domain.problems import suggestion

_FORMATS = "Give an SSE dump of the agent's events, JSON Lines, an events page or a HAR file."
_SPACE = re.compile(r"\s*")
# What a CI log puts ahead of a line: `gh`'s job and step, a timestamp, and GitLab's stream number.
_LOG_PREFIX = re.compile(
    r"^(?:[^\t{]*\t){0,2}\ufeff?\[?\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?\]?(?: \d\d[OE]\+?)?"
)
_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")

Model = TypeVar("Model", bound=BaseModel)


class CaptureError(Exception):
    pass


class Event(BaseModel):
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
        return _validated(model, self.payload, self.line, f"the payload of this `{self.type}`")


class _Exchange(BaseModel):
    """An entry of a HAR file."""

    url: str = Field(validation_alias=AliasPath("request", "url"))
    text: str | None = Field(None, validation_alias=AliasPath("response", "content", "text"))
    encoding: str | None = Field(
        None, validation_alias=AliasPath("response", "content", "encoding")
    )
    # Chrome keeps what an `EventSource` got apart from the body.
    messages: list[dict[str, Any]] = Field([], validation_alias="_eventSourceMessages")

    def body(self) -> bytes:
        if self.text and self.encoding == "base64":
            return base64.b64decode(self.text)
        text = self.text or "\n".join(str(message.get("data")) for message in self.messages)
        return text.encode()


def turn_in(data: bytes, turn_id: str | None) -> list[Event]:
    """One turn's events in order, once each. On /v2 that includes the turns its answers opened."""
    works = _works(_events(data))
    if not works:
        raise CaptureError(f"The capture holds no event of a turn. {_FORMATS}")
    if turn_id is not None:
        for work in works:
            if any(event.turn_id == turn_id for event in work):
                return work
        hint = suggestion(turn_id, (str(work[0].turn_id) for work in works))
        raise CaptureError(f"The capture has no turn `{turn_id}`. {hint}")
    if len(works) > 1:
        choices = "".join(
            f"\n  {work[0].turn_id}  {str(work[0].field('text') or '')[:60]!r}" for work in works
        )
        raise CaptureError(f"The capture holds {len(works)} turns. Pick one with --turn:{choices}")
    return works[0]


def _works(events: list[Event]) -> list[list[Event]]:
    if all(event.event_id is not None for event in events):
        once = {(event.task_id or "", event.event_id or 0): event for event in events}
        events = [once[key] for key in sorted(once)]
    if any(event.turn_id for event in events):
        events = [event for event in events if event.turn_id]
    turns: dict[str | None, list[Event]] = {}
    for event in events:
        turns.setdefault(event.turn_id, []).append(event)
    works: list[list[Event]] = []
    asked = False
    for turn in turns.values():
        # A scenario can send nothing but usage after its result.
        end = next((at for at, event in enumerate(turn) if event.type == "result"), len(turn))
        turn[end:] = sorted(turn[end:], key=lambda e: {"result": 1, "usage": 2}.get(e.type, 0))
        answers = turn[0].type == "input" and turn[0].field("kind") == "answer"
        if answers and asked:
            works[-1] += turn
        else:
            works.append(turn)
        asked = any(event.field("terminal_reason") == "needs_input" for event in turn[end:])
    return works


def _events(data: bytes) -> list[Event]:
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CaptureError(f"Line {line} isn't UTF-8 text. Save the capture as UTF-8.") from None
    # What is no data, such as HTTP headers, is blanked so that the lines keep their numbers.
    lines = [_LOG_PREFIX.sub("", line).lstrip() for line in _COLOR.sub("", text).split("\n")]
    if any(line.startswith("data:") for line in lines):
        text = "\n".join(line[5:] if line.startswith("data:") else "" for line in lines)
    else:
        data_lines = list(dropwhile(lambda line: not line.startswith(("{", "[")), lines))
        text = "\n" * (len(lines) - len(data_lines)) + "\n".join(data_lines)
    events = []
    for line, value in _json_values(text):
        match value:
            case {"log": {"entries": list(entries)}}:
                events += _har_events(entries, line)
                continue
        page = value.get("events", value) if isinstance(value, dict) else value
        for item in page if isinstance(page, list) else [page]:
            located = item | {"line": line} if isinstance(item, dict) else item
            events.append(_validated(Event, located, line, "an event"))
    return events


def _har_events(entries: list[Any], line: int) -> list[Event]:
    """From answers at any URL, since a page may get the stream through its own backend."""
    events = []
    for entry in entries:
        exchange = _validated(_Exchange, entry, line, "an entry of the HAR file")
        path = exchange.url.partition("?")[0]
        try:
            body = exchange.body()
            if b'"turn_id"' in body:
                events += [event for event in _events(body) if event.turn_id]
        except (CaptureError, ValueError) as error:
            # Other answers, such as scripts and refusals, may name a turn too.
            if path.endswith(("/agent/events", "/agent/events/page")):
                raise CaptureError(f"In the answer from {path}: {error}") from None
    if not events:
        raise CaptureError(
            "No answer in this HAR file holds an event of a turn. Export it with content, after "
            "the stream has ended: a browser leaves out the body of one that is still open."
        )
    return events


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_constant=str)
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decoder.raw_decode(text, start)
            # JSON can spell half of a surrogate pair, which no file can hold.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} on line {error.lineno}"
            raise CaptureError(f"Line {line}: this JSON is broken or cut short: {cause}.") from None
        except (ValueError, RecursionError):
            raise CaptureError(f"Line {line}: this JSON is too deep, or too large.") from None
        yield line, value


def _validated(model: type[Model], value: Any, line: int, what: str) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        cause = f"`{field}`: {first['msg']}" if field else "it is no JSON object"
        raise CaptureError(f"Line {line}: {what} can't be read: {cause}.") from None
