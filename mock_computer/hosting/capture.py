"""Captures a command's output, up to a size limit."""

import asyncio
import os
from contextlib import suppress
from typing import IO

from mock_computer.domain.signals import Signal

STDOUT_KEPT = 64 * 1024 * 1024
FLOOD = 256 * 1024 * 1024
_STDERR_KEPT = 1024 * 1024
_TAIL_KEPT = 16 * 1024
_READ_SIZE = 1024 * 1024


class Capture:
    """It can follow several processes, one after another."""

    def __init__(self, *, echo: bool = False) -> None:
        self.stdout = bytearray()  # its start
        self.stderr = bytearray()  # its end
        self.size = 0  # of both streams
        self.grew: Signal[[]] = Signal()
        self._tail = bytearray()
        self._echo = echo
        self._pipes: dict[IO[bytes], bool] = {}  # whether it is stdout

    @property
    def tail(self) -> str:
        """The end of both streams, mixed as a terminal would show them."""
        return self._tail.decode(errors="replace")

    @property
    def is_flooded(self) -> bool:
        return self.size > FLOOD

    def follow(self, stdout: IO[bytes], stderr: IO[bytes]) -> None:
        self._pipes = {stdout: True, stderr: False}
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
            asyncio.get_running_loop().add_reader(pipe.fileno(), self._read, pipe)

    def finish(self) -> None:
        """Once the writers are dead. One read empties a pipe."""
        for pipe in self._pipes:
            self._read(pipe)
            asyncio.get_running_loop().remove_reader(pipe.fileno())
            pipe.close()
        self._pipes = {}

    def _read(self, pipe: IO[bytes]) -> None:
        with suppress(BlockingIOError):
            data = os.read(pipe.fileno(), _READ_SIZE)
            if not data or self.is_flooded:
                asyncio.get_running_loop().remove_reader(pipe.fileno())
            self.size += len(data)
            self._tail += data[-_TAIL_KEPT:]
            del self._tail[:-_TAIL_KEPT]
            if self._pipes[pipe]:
                self.stdout += data[: STDOUT_KEPT - len(self.stdout)]
            else:
                self.stderr += data
                del self.stderr[:-_STDERR_KEPT]
            self.grew.emit()
            if self._echo:
                with open(1 if self._pipes[pipe] else 2, "wb", closefd=False) as ours:
                    ours.write(data)
