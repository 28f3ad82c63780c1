"""A session's secrets, which are never stored, and their removal from text."""

import re
from collections.abc import Mapping
from typing import Any

from mock_computer.domain.problems import invalid

MAX_COUNT = 64
MAX_BYTES = 32 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = ("PINE_", "AGENT_BROWSER_")


class Redaction:
    """Replaces values by `$NAME`, and notes in `names` which ones it met."""

    def __init__(self, names_by_value: Mapping[str, str]) -> None:
        self._longest_first = sorted(names_by_value.items(), key=lambda item: -len(item[0]))
        self.names: set[str] = set()

    def text(self, text: str) -> str:
        found = [(value, name) for value, name in self._longest_first if value in text]
        if not found:
            return text
        # A `$NAME` may happen to hold a value. It stays whole, since some text passes twice.
        references = {(f"${name}", name) for _, name in self._longest_first}
        kept = sorted(item for item in references if any(value in item[0] for value, _ in found))
        pieces = [text]  # open text at the even places, and references between
        for wanted, name in sorted(kept + found, key=lambda item: -len(item[0])):
            split: list[str] = []
            for place, piece in enumerate(pieces):
                first, *rest = [piece] if place % 2 else piece.split(wanted)
                split.append(first)
                for part in rest:
                    split += (f"${name}", part)
            if len(split) > len(pieces) and wanted != f"${name}":
                self.names.add(name)
            pieces = split
        return "".join(pieces)

    def strings(self, value: Any) -> Any:
        """Redacts the strings of a JSON value, and leaves its structure alone."""
        if not self._longest_first:
            return value
        if isinstance(value, dict):
            return {key: self.strings(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.strings(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def everything(self, value: Any) -> Any:
        """Redacts a caller's JSON value, whose keys and numbers can give a secret away too."""
        if not self._longest_first or value is None or isinstance(value, bool):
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
        self.names_by_value: dict[str, str] = {}

    def check(self, added: Mapping[str, str]) -> None:
        for position, (name, value) in enumerate(added.items(), start=1):
            # A bad name isn't echoed: it may be a value in the wrong place.
            if not _NAME.fullmatch(name):
                raise invalid("secrets", f"entry {position} needs a name matching {_NAME.pattern}.")
            if name.upper().startswith(_RESERVED):
                raise invalid(f"secrets.{name}", f"must not start with {' or '.join(_RESERVED)}.")
            if not value or "\0" in value:
                raise invalid(f"secrets.{name}", "must not be empty or hold a NUL character.")
        merged = {**self.values, **added}
        if len(merged) > MAX_COUNT:
            raise invalid("secrets", f"would pass the limit of {MAX_COUNT} per session.")
        if sum(len(name) + len(value.encode()) for name, value in merged.items()) > MAX_BYTES:
            raise invalid("secrets", "would pass the limit of 32 KiB per session.")

    def add(self, added: Mapping[str, str]) -> None:
        self.values.update(added)
        self.names_by_value.update({value: name for name, value in added.items()})

    def redaction(self, also: Mapping[str, str] | None = None) -> Redaction:
        """Covers the session's secrets, and `also` those of a call that hasn't been accepted."""
        if also:
            return Redaction(self.names_by_value | {value: name for name, value in also.items()})
        return Redaction(self.names_by_value)
