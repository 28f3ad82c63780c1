"""Parses and formats times and durations. Internally, both are in milliseconds."""

import re
import time
from functools import lru_cache
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 3650 * DAY

_UNITS = {"h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_NUMBER = r"[0-9]*\.?[0-9]+"
_PART = re.compile(rf"({_NUMBER}) ?(ms|s|m|h) ?")
_DURATION = rf"^(?:{_NUMBER}|(?:{_PART.pattern})+)$"


def real_now() -> int:
    return time.time_ns() // 1_000_000


def parse_duration(value: object) -> int:
    text = str(value).strip()
    if len(text) > 40 or not re.match(_DURATION, text):
        raise ValueError(
            "must be a duration such as 250ms, 2s, 5m or 1h30m, or a number of seconds"
        )
    parts = _PART.findall(text) or [(text, "s")]
    total = round(sum(float(amount) * _UNITS[unit] for amount, unit in parts))
    if total > LONGEST:
        raise ValueError("must be at most ten years")
    return total


def format_duration(duration: int) -> str:
    unit = next(unit for unit, size in _UNITS.items() if duration % size == 0)
    return f"{duration // _UNITS[unit]}{unit}" if duration else "0s"


@lru_cache(maxsize=256)
def rfc3339(moment: int) -> str:
    seconds, millis = divmod(moment, SECOND)
    text = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    return f"{text}.{millis:03}Z" if millis else f"{text}Z"


Duration = Annotated[
    int,
    PlainValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema(
        {"anyOf": [{"type": "string", "pattern": _DURATION}, {"type": "number", "minimum": 0}]}
    ),
]
