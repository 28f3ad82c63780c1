"""The server's end of the pipe that a command prints to."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

CHUNK_BYTES = 64 * 1024
LARGEST_PIPE_BYTES = 1024 * 1024


class OutputPipe:
    """Reads only when asked to, so a slow reader holds the command back and nothing piles up."""

    def __init__(self, descriptor: int, on_closed: Callable[[], None]) -> None:
        os.set_blocking(descriptor, False)
        self.closed = False
        self._descriptor = descriptor
        self._on_closed = on_closed
        self._loop = asyncio.get_running_loop()
        self._ready = asyncio.Event()
        self._last_chunk = b""
        self._discard_pause: float | None = None
        self._pause: asyncio.TimerHandle | None = None

    async def read(self) -> bytes:
        """The next bytes, or none at the end. It always gives other tasks a turn first."""
        while self._delivering:
            self._ready.clear()
            self._loop.add_reader(self._descriptor, self._ready.set)
            try:
                await self._ready.wait()
            finally:
                if self._delivering:
                    self._loop.remove_reader(self._descriptor)
            if self._delivering and (chunk := self._take(CHUNK_BYTES)):
                return chunk
        chunk, self._last_chunk = self._last_chunk, b""
        return chunk

    def cut_off(self, discard_pause: float) -> None:
        """Ends the output after what is in the pipe now.

        Closing the pipe would kill a job at its next write, so later output is read and dropped,
        with a pause between chunks that keeps an endless writer from using up a processor.
        """
        if self._delivering:
            self._last_chunk = self._take(LARGEST_PIPE_BYTES)
            if not self.closed:
                self._watch_to_discard()
        self._discard_pause = discard_pause
        self._ready.set()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            if self._pause:
                self._pause.cancel()
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._ready.set()
            self._on_closed()

    @property
    def _delivering(self) -> bool:
        return not self.closed and self._discard_pause is None

    def _take(self, limit: int) -> bytes:
        with suppress(BlockingIOError):
            if chunk := os.read(self._descriptor, limit):
                return chunk
            self.close()
        return b""

    def _watch_to_discard(self) -> None:
        self._loop.add_reader(self._descriptor, self._discard)

    def _discard(self) -> None:
        if self._take(CHUNK_BYTES):
            self._loop.remove_reader(self._descriptor)
            self._pause = self._loop.call_later(self._discard_pause or 0, self._watch_to_discard)
