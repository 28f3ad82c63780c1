"""Starts a user's command, and ends it together with its child processes."""

import asyncio
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence

import psutil

from mock_computer.hosting.capture import Capture
from mock_computer.hosting.errors import HostingError
from mock_computer.runtime.processes import find_family, kill_family
from mock_computer.runtime.tags import discard_tags, new_tag, tagging
from mock_computer.runtime.watcher import watch


class Process:
    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        capture: Capture | None = None,
        stdin: int | None = None,
    ) -> None:
        """With `capture` the command gets its own process session. Without, it has the terminal."""
        self._tag = new_tag()
        pipe = subprocess.PIPE if capture else None
        try:
            with tagging(self._tag, {**os.environ, **variables}) as tagged:
                self._popen = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL if capture and stdin is None else stdin,
                    stdout=pipe,
                    stderr=pipe,
                    start_new_session=bool(capture),
                    **tagged,
                )
        except OSError as error:
            status = 127 if isinstance(error, FileNotFoundError) else 126  # as in a shell
            raise HostingError(f"Can't run `{command[0]}`: {error.strerror}.", status) from None
        self.pid = self._popen.pid
        watch(self.pid, "running")
        self._capture = capture
        if capture:
            assert self._popen.stdout and self._popen.stderr
            capture.follow(self._popen.stdout, self._popen.stderr)
        loop = asyncio.get_running_loop()
        self.status: asyncio.Future[int] = loop.create_future()  # negative for a signal

        def wait() -> None:
            code = self._popen.wait()
            watch(self.pid, "exited")
            loop.call_soon_threadsafe(self.status.set_result, code)

        threading.Thread(target=wait, daemon=True).start()

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    async def close(self) -> list[str]:
        """Kills what is left. Returns the names of the processes that outlived the command."""
        has_exited = self.status.done()
        ended = self.kill()
        await asyncio.shield(self.status)
        watch(self.pid, None)
        discard_tags(self._tag)
        if self._capture:
            self._capture.finish()
        return ended if has_exited else []

    def kill(self) -> list[str]:
        """Kills the command and everything that it started. Returns those processes' names."""
        return kill_family([self._tag], *self._running_and_exited())

    def family(self) -> set[psutil.Process]:
        """Its processes that are still there, zombies included."""
        return set(find_family([self._tag], *self._running_and_exited()))

    def _running_and_exited(self) -> tuple[list[int], list[int]]:
        return ([self.pid], []) if self._popen.returncode is None else ([], [self.pid])
