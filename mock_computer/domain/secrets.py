"""A session's secrets, and their redaction from text. Secrets are never written to storage."""

import json
import re
from collections import ChainMap
from collections.abc import Mapping
from itertools import chain
from typing import Any

from mock_computer.domain.problems import invalid

MAX_COUNT = 64
MAX_BYTES = 32 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_RESERVED = ("PINE_", "AGENT_BROWSER_")
_UNMISTAKABLE_LINE = 8  # characters
_FREE_FORM = ("payload", "facts", "findings", "remember")  # fields whose keys a user chooses


class _Indexed(dict[str, str]):
    """Maps secret values to names, with an index that keeps searches fast for thousands."""

    def __init__(self) -> None:
        self._by_length: dict[int, set[str]] = {}
        self.lines: _Indexed | None = None  # of the values that have a line break

    def add(self, value: str, name: str) -> None:
        for line in _lines_of(value):
            self.lines = self.lines or _Indexed()
            self.lines.add(line, name)
        self[value] = name
        self._by_length.setdefault(len(value), set()).add(value)

    def occurring_in(self, text: str) -> dict[str, str]:
        found: list[str] = []
        for length, values in list(self._by_length.items()):  # a thread may be asking
            starts = range(len(text) - length + 1)
            # In nanoseconds, roughly: a look-up at each place, or a search for each value.
            if len(starts) * (100 + length) < len(values) * (30 + len(text)):
                found += values.intersection(text[start : start + length] for start in starts)
            else:
                found += (value for value in list(values) if value in text)
        return {value: self[value] for value in sorted(found)}


def layered(*parts: Mapping[str, str]) -> Mapping[str, str]:
    """Combines the mappings without copying them, since they can be large. The first one wins."""
    filled: list[Any] = [part for part in parts if part]
    return ChainMap(*filled) if len(filled) > 1 else filled[0] if filled else {}


def occurring_in(text: str, names_by_value: Mapping[str, str]) -> dict[str, str]:
    """Finds the secrets whose values appear in the text."""
    if isinstance(names_by_value, _Indexed):
        return names_by_value.occurring_in(text)
    if isinstance(names_by_value, ChainMap):
        parts = (occurring_in(text, part) for part in reversed(names_by_value.maps))
        return {value: name for part in parts for value, name in part.items()}
    return {value: name for value, name in names_by_value.items() if value in text}


def _lines_of(value: str) -> list[str]:
    """The lines of a value that has a line break, apart from those such as `}`."""
    lines = value.split("\n") if "\n" in value else ()
    return [line.strip() for line in lines if any(map(str.isalnum, line))]


def _names_by_line(names_by_value: Mapping[str, str]) -> Mapping[str, str]:
    if isinstance(names_by_value, _Indexed):
        return names_by_value.lines or {}
    if isinstance(names_by_value, ChainMap):
        return layered(*map(_names_by_line, names_by_value.maps))
    return {line: name for value, name in names_by_value.items() for line in _lines_of(value)}


class Redaction:
    """Replaces secret values with `$NAME`, and records in `names` which ones it replaced.

    It also replaces each line of a multi-line value, since output is often handled line by line.
    """

    def __init__(self, names_by_value: Mapping[str, str]) -> None:
        self._names_by_value = names_by_value
        self._names_by_line = _names_by_line(names_by_value) if names_by_value else {}
        self.names: set[str] = set()

    def text(self, text: str) -> str:
        if not self._names_by_value:
            return text
        whole = occurring_in(text, self._names_by_value)
        if not (found := self._lines_in(text) | whole):
            return text
        # A `$NAME` may happen to hold a value. It stays whole, since some text passes twice.
        names = sorted(set(self._names_by_value.values())) if "$" in text else ()
        kept = [(f"${name}", name) for name in names if any(v in f"${name}" for v in found)]
        taken = bytearray(len(text))
        replaced: dict[int, tuple[int, str]] = {}  # by its start, a value's end and reference
        for wanted, name in sorted([*kept, *found.items()], key=lambda item: -len(item[0])):
            mark, reference, start = b"\1" * len(wanted), f"${name}", 0
            while (start := text.find(wanted, start)) >= 0:
                end = start + len(wanted)
                if (last_taken := taken.rfind(1, start, end)) >= 0:
                    start = last_taken + 1
                    continue
                taken[start:end], replaced[start] = mark, (end, reference)
                if wanted != reference and wanted in whole:
                    self.names.add(name)
                start = end
        pieces, end = [], 0
        while (start := taken.find(1, end)) >= 0:
            pieces.append(text[end:start])
            end, reference = replaced.pop(start)
            pieces.append(reference)
        return "".join(pieces) + text[end:]

    def _lines_in(self, text: str) -> dict[str, str]:
        """A short line counts only as a whole line of the text, since it may occur by chance."""
        if not (self._names_by_line and (found := occurring_in(text, self._names_by_line))):
            return {}
        own = set(map(str.strip, text.split("\n")))
        return {
            line: name
            for line, name in found.items()
            if len(line) >= _UNMISTAKABLE_LINE or line in own
        }

    def strings(self, value: Any, *, keys: bool = False) -> Any:
        """Redacts the strings of a JSON value. Keys stay, unless a user chose them."""
        if not self._names_by_value:
            return value
        if isinstance(value, dict):
            return {
                self.text(key) if keys else key: self.strings(item, keys=keys or key in _FREE_FORM)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.strings(item, keys=keys) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def as_json(self, value: Any) -> str:
        """A caller's JSON value as text, without secrets."""
        text = _to_json(value)
        secrets = chain(self._names_by_value, self._names_by_line)
        if any(_to_json(secret)[1:-1] in text for secret in secrets):
            return _to_json(self.everything(value))  # first, or a secret would be escaped
        return text

    def everything(self, value: Any) -> Any:
        """Redacts all of a JSON value, since its keys and numbers can also contain a secret."""
        if not self._names_by_value or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self.text(key): self.everything(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.everything(item) for item in value]
        redacted = self.text(str(value))
        return value if redacted == str(value) else redacted


class Secrets:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        # Also holds replaced values, which stay secret.
        self.names_by_value = _Indexed()

    def check(self, added: Mapping[str, str]) -> None:
        for position, (name, value) in enumerate(added.items(), start=1):
            # A bad name isn't echoed: it may be a value in the wrong place.
            if not _NAME.fullmatch(name):
                raise invalid("secrets", f"entry {position} needs a name matching {_NAME.pattern}.")
            if name.upper().startswith(_RESERVED):
                raise invalid(f"secrets.{name}", f"must not start with {' or '.join(_RESERVED)}.")
            if not value or "\0" in value:
                raise invalid(f"secrets.{name}", "must not be empty or contain a NUL character.")
        merged = {**self.values, **added}
        if len(merged) > MAX_COUNT:
            raise invalid("secrets", f"would exceed the limit of {MAX_COUNT} per session.")
        if sum(len(name) + len(value.encode()) for name, value in merged.items()) > MAX_BYTES:
            raise invalid("secrets", "would exceed the limit of 32 KiB per session.")

    def add(self, added: Mapping[str, str]) -> None:
        self.values.update(added)
        for name, value in added.items():
            self.names_by_value.add(value, name)

    def redaction(self, also: Mapping[str, str] | None = None) -> Redaction:
        """Covers the session's secrets, and `also` those of a call that hasn't been accepted."""
        if also:
            sent = {value: name for name, value in also.items()}
            return Redaction(layered(sent, self.names_by_value))
        return Redaction(self.names_by_value)
