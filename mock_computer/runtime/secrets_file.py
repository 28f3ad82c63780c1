"""The file behind a session's `$SESSION_SECRETS`."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


class SecretsFile:
    """It is rewritten in place, since a jail mounts it. So a failed write leaves it wrong, and
    then no command starts until `refresh` has put it right."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values: Mapping[str, str] = {}
        self._stale = True

    def replace(self, values: Mapping[str, str]) -> None:
        """If it raises, the earlier values stand."""
        try:
            self._write(values)
        except OSError:
            with suppress(OSError):
                self.refresh()
            raise
        self._values = values

    def clear(self) -> None:
        if self._values:
            self._values = {}
            with suppress(OSError):
                self._write({})

    def refresh(self) -> None:
        if self._stale or not self.path.exists():
            self._write(self._values)

    def _write(self, values: Mapping[str, str]) -> None:
        self._stale = True
        lines = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in values.items())
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        with os.fdopen(os.open(self.path, flags, 0o600), "w", encoding="utf-8") as file:
            file.write(lines)
        self._stale = False
