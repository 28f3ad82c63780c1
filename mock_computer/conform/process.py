"""An adapter as a child process: lines go to its stdin, and answers come from its stdout."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mock_computer.conform.outcomes import AdapterLost, AdapterProtocolError
from mock_computer.hosting.capture import Capture
from mock_computer.hosting.process import Process
from mock_computer.hosting.runner import HostedRun
from mock_computer.hosting.stdin import input_pipe
from mock_computer.wording import quoted

_LONGEST_LINE = 16 * 1024 * 1024
_EXIT_SECONDS = 2  # for an adapter to write its last logs


class AdapterProcess:
    def __init__(self, process: Process, stdin: asyncio.WriteTransport, capture: Capture) -> None:
        self._process = process
        self._stdin = stdin
        self._capture = capture
        self._changed = asyncio.Event()
        capture.grew.connect(self._changed.set)
        process.status.add_done_callback(lambda _: self._changed.set())

    @property
    def stderr(self) -> str:
        return self._capture.stderr.decode(errors="replace")

    async def exchange(self, call: str, line: bytes) -> bytes:
        unread = self._capture.stdout
        if unread.strip():
            raise AdapterProtocolError(
                f"The adapter printed something on stdout before it was sent `{call}`: "
                f"{quoted(unread[:1000].decode(errors='replace'), 200)}. It must print one line "
                "for each call. Send all other output to stderr."
            )
        if not self._stdin.is_closing():
            self._stdin.write(line)
        while not (answer := self._next_line()):
            if len(unread) > _LONGEST_LINE:
                raise AdapterProtocolError(
                    f"The adapter printed more than 16 MiB on stdout after `{call}`, without "
                    "ending the line."
                )
            if self._process.status.done():
                await self._process.close()  # which reads the rest of its output
                return self._next_line() or self._report_exit(call)
            self._changed.clear()
            await self._changed.wait()
        return answer

    async def finish(self) -> str:
        self._stdin.close()
        await asyncio.wait([self._process.status], timeout=_EXIT_SECONDS)
        await self._process.close()
        return self.stderr

    def _next_line(self) -> bytes:
        """Skips blank lines. The result is empty if no whole line has arrived."""
        unread, line = self._capture.stdout, b""
        while not line and (end := unread.find(b"\n") + 1):
            line = bytes(unread[:end]).strip()
            del unread[:end]
        return line

    def _report_exit(self, call: str) -> bytes:
        status = self._process.status.result()
        how = f"exited with status {status}" if status >= 0 else f"died of signal {-status}"
        raise AdapterLost(f"The adapter {how} before it answered `{call}`.")


@asynccontextmanager
async def start_adapter(run: HostedRun) -> AsyncIterator[AdapterProcess]:
    async with input_pipe() as (reading, stdin):
        yield AdapterProcess(run.start(stdin=reading), stdin, run.capture)
