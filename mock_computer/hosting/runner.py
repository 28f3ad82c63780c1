"""Runs one command many times, each time against a new server. `explore` and `conform` share it."""

import gc
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property

import psutil

from mock_computer.hosting.capture import Capture
from mock_computer.hosting.errors import HostingError
from mock_computer.hosting.host import Host, hosting
from mock_computer.hosting.process import Process
from mock_computer.scenario.language.loader import ScenarioError
from mock_computer.scenario.library import Library
from mock_computer.settings import Settings

_RUNS_PER_COLLECTION = 8
_RESTING_CPU_SECONDS = 0.011  # one tick of the kernel's accounting


class HostedRun:
    """One server, and the processes that use it."""

    def __init__(self, command: Sequence[str], host: Host, *, echo: bool) -> None:
        self.host = host
        self.capture = Capture(echo=echo)
        self.processes: list[Process] = []
        self.cpu_seconds: float | None = None  # that they had used at the last look
        self._command = command

    @cached_property
    def variables(self) -> dict[str, str]:
        """The first use makes the command's project."""
        return self.host.open_project(exploring=True)

    def start(self, stdin: int | None = None) -> Process:
        """Starts the command. `stdin` is a file descriptor, which the caller closes."""
        process = Process(self._command, self.variables, self.capture, stdin)
        self.processes.append(process)
        return process


class Runner:
    def __init__(
        self, settings: Settings, proxy: bool | None, command: Sequence[str], timeout: float
    ) -> None:
        self.command = command
        self.timeout = timeout
        self.run_count = 0
        self._settings = settings
        self._proxy = proxy
        self._active: set[HostedRun] = set()
        try:
            self._library = Library(settings.scenarios)
        except ScenarioError as error:
            raise HostingError(str(error)) from None

    @asynccontextmanager
    async def run(self, *, echo: bool = False) -> AsyncIterator[HostedRun]:
        """The command has not started yet. Leaving the block ends whatever is left of it."""
        self.run_count += 1
        # A closed server is one big cycle, and Python would let hundreds of them pile up.
        if self.run_count % _RUNS_PER_COLLECTION == 0:
            gc.collect()
        async with hosting(self._settings, self._proxy, self._library) as host:
            self._active.add(run := HostedRun(self.command, host, echo=echo))
            try:
                yield run
            finally:
                self._active.remove(run)
                while run.processes:
                    await run.processes.pop().close()

    def count_resting(self) -> int:
        """How many runs have used no processor since the last call."""
        # Each process that we start leads a session, which its descendants share.
        runs = {process.pid: run for run in self._active for process in run.processes}
        used, awake = dict.fromkeys(runs.values(), 0.0), set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if run := runs.get(os.getsid(pid)):
                    process = psutil.Process(pid)
                    used[run] += sum(process.cpu_times()[:4])
                    if process.status() != psutil.STATUS_SLEEPING:
                        awake.add(run)
        resting = 0
        for run, seconds in used.items():
            before, run.cpu_seconds = run.cpu_seconds, seconds
            if before is not None and run not in awake:
                resting += abs(seconds - before) < _RESTING_CPU_SECONDS
        return resting
