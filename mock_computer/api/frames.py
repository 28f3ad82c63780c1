"""Encodes an event as the `id`, `event` and `data` lines of a server-sent event."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from mock_computer.domain.events import Fact, Source
from mock_computer.domain.frozen import FrozenDict
from mock_computer.domain.times import rfc3339
from mock_computer.web.streaming import data_line, json_line

Encode = Callable[[Fact], bytes]
_HOLES = {"event_id": b"%d", "ts": b'"%s"', "payload": b"%s"}  # in the order of an event's fields
_the_rest = attrgetter(
    *"kind turn_id thread_id controller mode_epoch task_state reason redactions".split()  # noqa: SIM905
)


def frame(fact: Fact, event: Mapping[str, Any]) -> bytes:
    return f"id: {fact.id}\nevent: {event['type']}\n".encode() + data_line(event)


def encoder(
    source: Source,
    event: Callable[[Source, Fact], Mapping[str, Any]],
    payload: Callable[[Source, Fact], object],
) -> Encode:
    """Produces the same bytes as `frame`, but caches the fields that many events share."""
    patterns: dict[object, bytes | None] = {}  # none while a single event has had it

    def pattern_of(fact: Fact) -> bytes:
        shown = {**event(source, fact), **{name: f"\0{name}" for name in _HOLES}}
        pattern = (f"event: {shown['type']}\n".encode() + data_line(shown)).replace(b"%", b"%%")
        for name, hole in _HOLES.items():
            pattern = pattern.replace(json_line(f"\0{name}"), hole)
        return b"id: %d\n" + pattern

    def encode(fact: Fact) -> bytes:
        if not (pattern := patterns.get(key := _the_rest(fact))):
            if key not in patterns or fact.kind == "emitted":  # whose type is in its data
                if fact.kind == "input":
                    patterns.clear()  # those of earlier turns
                patterns[key] = None
                return frame(fact, event(source, fact))
            pattern = patterns[key] = pattern_of(fact)
        if type(shown := payload(source, fact)) is FrozenDict:
            shown = shown.copy()  # a plain dict, which is encoded six times as fast
        return pattern % (fact.id, fact.id, rfc3339(fact.at).encode(), json_line(shown))

    return encode
