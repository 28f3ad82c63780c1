"""A user's command as a process, with all that it starts."""

import asyncio
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from mock_computer.hosting.capture import Capture
from mock_computer.hosting.errors import HostingError


class Process:
    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        capture: Capture | None = None,
        stdin: int | None = None,
    ) -> None:
        """With `capture` it gets a session of its own, and without it the terminal."""
        self._mark = variables["MOCK_COMPUTER_PROJECT"]
        self._older = set(psutil.pids())
        pipe = subprocess.PIPE if capture else None
        try:
            self._popen = subprocess.Popen(
                command,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL if capture and stdin is None else stdin,
                stdout=pipe,
                stderr=pipe,
                start_new_session=bool(capture),
            )
        except OSError as error:
            status = 127 if isinstance(error, FileNotFoundError) else 126  # as in a shell
            raise HostingError(f"Can't run `{command[0]}`: {error.strerror}.", status) from None
        self.pid = self._popen.pid
        self._capture = capture
        if capture:
            assert self._popen.stdout and self._popen.stderr
            capture.follow(self._popen.stdout, self._popen.stderr)
        loop = asyncio.get_running_loop()
        self.status: asyncio.Future[int] = loop.create_future()  # negative for a signal

        def wait() -> None:
            loop.call_soon_threadsafe(self.status.set_result, self._popen.wait())

        threading.Thread(target=wait, daemon=True).start()

    def send_signal(self, number: int) -> None:
        self._popen.send_signal(number)

    async def close(self) -> list[str]:
        """Ends what is left of it. Returns the names of the processes that had outlived it."""
        has_exited = self.status.done()
        ended = self.kill()
        await asyncio.shield(self.status)
        if self._capture:
            self._capture.finish()
        return ended if has_exited else []

    def kill(self) -> list[str]:
        """The command, its session, all that carry its project's id, and their descendants."""
        ended: dict[psutil.Process, str] = {}
        # Until a scan finds no more, since one may fork behind a scan's back.
        while found := self.family() - ended.keys():
            for process in found:
                ended[process] = ""
                with suppress(psutil.Error):
                    if process.status() != psutil.STATUS_ZOMBIE:
                        ended[process] = process.name()
                    process.kill()
        return sorted(filter(None, ended.values()))

    def family(self) -> set[psutil.Process]:
        """Its processes that are still there, zombies included."""
        running = self.pid if self._popen.returncode is None else None
        found: set[psutil.Process] = set()
        for pid in set(psutil.pids()) - self._older:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if (
                    pid == running
                    or os.getsid(pid) == self.pid
                    or process.environ().get("MOCK_COMPUTER_PROJECT") == self._mark
                ):
                    found.update([process, *process.children(recursive=True)])
        return found
