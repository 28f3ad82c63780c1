"""One running command of a session: its process, its output and its timeout."""

from __future__ import annotations

import asyncio
import errno
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import IO

from mock_computer.runtime.isolation import ShellHost
from mock_computer.runtime.output import OutputPipe
from mock_computer.runtime.processes import kill_family
from mock_computer.runtime.tags import tagging
from mock_computer.runtime.watcher import watch

DRAIN_SECONDS = 0.1  # for output that is still on its way through something like `> >(tee log)`
DETACHED_PAUSE_SECONDS = 0.001
BACKGROUND_PAUSE_SECONDS = 0.02
REAP_SECONDS = 0.5
UMASK = 0o022
_RESTORED_BY_POPEN = ("SIGPIPE", "SIGXFSZ")
_SIGNALS = [number for number in signal.Signals if number.name not in _RESTORED_BY_POPEN]


class Command:
    def __init__(
        self,
        arguments: Sequence[str],
        *,
        stdin: IO[bytes],
        tag: str,
        place: ShellHost,
        timeout_seconds: float,
        on_exit: Callable[[Command], None],
        on_released: Callable[[Command], None],
    ) -> None:
        """`on_released` is called once the process has exited and nothing holds its output open."""
        self.timed_out = False
        self.killed = False
        self.milliseconds = 0  # that it ran for, once it has exited
        self._started = time.monotonic()
        self._tag = tag
        self._on_exit = on_exit
        self._on_released = on_released
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        spawn = partial(_spawn, arguments, stdin, tag, place)
        spawned: Future[int] = Future()
        self._waiter = threading.Thread(
            target=self._run_in_thread, args=[spawn, spawned], daemon=True
        )
        try:
            place.start_thread(self._waiter)
        except RuntimeError:  # how Python reports the system's limit on threads
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from None
        self._output = OutputPipe(spawned.result(), self._release_if_over)
        self.pid = self._process.pid
        self._timer = self._loop.call_later(timeout_seconds, self._time_out)

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    async def read(self) -> bytes:
        """The next piece of standard output and error. It is empty once the command is over."""
        chunk = await self._output.read()
        if not chunk:
            await self._exited.wait()
        return chunk

    async def wait(self) -> int:
        """The exit code as a shell reports it: 128 + N for signal N."""
        await self._exited.wait()
        code = self._process.returncode
        return code if code >= 0 else 128 - code

    def kill(self) -> None:
        """Kills it and its descendants. Once it has exited, its background jobs are left alone."""
        if self.running:
            self.killed = True
            kill_family([self._tag], [self.pid])

    def detach(self) -> None:
        """Nobody will read any more. The command runs to its end."""
        if self.running:
            self._output.cut_off(DETACHED_PAUSE_SECONDS)

    def release(self) -> None:
        """Frees everything without the loop's help, after its processes have been killed."""
        self._waiter.join(REAP_SECONDS)
        self._output.cut_off(BACKGROUND_PAUSE_SECONDS)
        self._output.close()
        if not self.running:
            self._note_exit()

    def _time_out(self) -> None:
        self.timed_out = self.running
        self.kill()

    def _run_in_thread(
        self, spawn: Callable[[], tuple[subprocess.Popen[bytes], int]], spawned: Future[int]
    ) -> None:
        """The process starts here, because it inherits its confinement from this thread."""
        try:
            self._process, reading = spawn()
        except BaseException as error:
            spawned.set_exception(error)
            return
        watch(self._process.pid, "running")
        spawned.set_result(reading)
        self._process.wait()
        self.milliseconds = round((time.monotonic() - self._started) * 1000)
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._note_exit)

    def _note_exit(self) -> None:
        if self._exited.is_set():
            return
        self._exited.set()
        self._timer.cancel()
        self._on_exit(self)
        if not self._output.closed:
            self._timer = self._loop.call_later(
                DRAIN_SECONDS, self._output.cut_off, BACKGROUND_PAUSE_SECONDS
            )
        self._release_if_over()

    def _release_if_over(self) -> None:
        if self._exited.is_set() and self._output.closed:
            self._timer.cancel()
            self._on_released(self)


def _spawn(
    arguments: Sequence[str],
    stdin: IO[bytes],
    tag: str,
    place: ShellHost,
) -> tuple[subprocess.Popen[bytes], int]:
    """The process, and the descriptor to read its output from."""
    # Not asyncio's subprocess, whose wait() lasts until background jobs close the pipe.
    reading, writing = os.pipe()
    try:
        if (user := place.owner) is not None:
            os.fchown(writing, user, user)  # or it couldn't open /dev/stdout
        with tagging(tag, env={}) as tagged:
            place.restrict_thread()
            process = subprocess.Popen(
                arguments,
                stdin=stdin,
                stdout=writing,
                stderr=writing,
                cwd="/",
                start_new_session=True,
                umask=UMASK,
                preexec_fn=_signal_reset(),
                **tagged,
            )
    except BaseException:
        os.close(reading)
        raise
    finally:
        os.close(writing)
    return process, reading


def _signal_reset() -> Callable[[], None] | None:
    """Undoes in the child what `nohup` or a script's `&` did to the server, which bash can't.

    It is None where there is nothing to undo, since running it takes a slow fork.
    """
    ignored = [number for number in _SIGNALS if signal.getsignal(number) == signal.SIG_IGN]

    def reset() -> None:
        for number in ignored:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    return reset if ignored or signal.pthread_sigmask(signal.SIG_BLOCK, []) else None
