"""A command's standard input: a pipe to it, and our own input for every run."""

import asyncio
import os
import stat
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mock_computer.hosting.errors import HostingError

_STDIN = 0
_LARGEST = 256 * 1024 * 1024


@asynccontextmanager
async def input_pipe() -> AsyncIterator[tuple[int, asyncio.WriteTransport]]:
    """A descriptor for a command's standard input, and the transport that writes to it."""
    reading, writing = os.pipe()
    try:
        pipe, _ = await asyncio.get_running_loop().connect_write_pipe(
            asyncio.Protocol, os.fdopen(writing, "wb", buffering=0)
        )
        try:
            yield reading, pipe
        finally:
            if not pipe.is_closing():
                pipe.abort()
    finally:
        os.close(reading)


class SharedInput:
    """It reads in the background, because some CI runners give a pipe that never ends."""

    def __init__(self) -> None:
        mode = os.fstat(_STDIN).st_mode
        self._is_given = stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._data = bytearray()
        self._has_ended = False
        self._pipes: set[asyncio.WriteTransport] = set()
        if self._is_given:
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._read, args=(loop,), daemon=True).start()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[int | None]:
        """A descriptor that gives the input from its start, or None if there is no input."""
        if not self._is_given:
            yield None
            return
        async with input_pipe() as (reading, pipe):
            self._pipes.add(pipe)
            try:
                self._send(pipe, bytes(self._data))
                yield reading
            finally:
                self._pipes.remove(pipe)
        if len(self._data) > _LARGEST:
            raise HostingError(f"Standard input has more than {_LARGEST >> 20} MiB. Use less.")

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has ended
            with suppress(OSError):
                while len(self._data) <= _LARGEST and (data := os.read(_STDIN, 1024 * 1024)):
                    loop.call_soon_threadsafe(self._add, data)
            loop.call_soon_threadsafe(self._add, b"")

    def _add(self, data: bytes) -> None:
        self._data += data
        self._has_ended = not data
        for pipe in self._pipes:
            self._send(pipe, data)

    def _send(self, pipe: asyncio.WriteTransport, data: bytes) -> None:
        if not pipe.is_closing():
            pipe.write(data)
            if self._has_ended:
                pipe.close()  # once it has sent what it holds
