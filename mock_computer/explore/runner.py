"""Runs one command again and again. `explore` and `sweep` differ in their cases and verdicts."""

import asyncio
import gc
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import psutil

from mock_computer.explore.cases import Case
from mock_computer.explore.run import Run
from mock_computer.faults.rule import FaultRule
from mock_computer.hosting.errors import HostingError
from mock_computer.hosting.host import hosting
from mock_computer.hosting.process import Process
from mock_computer.runtime.disk import remove_tree
from mock_computer.scenario.language.loader import ScenarioError
from mock_computer.scenario.library import Library
from mock_computer.settings import Settings

RESTARTS = 3
_RUNS_PER_COLLECTION = 8
_RESTING_CPU_SECONDS = 0.011  # one tick of the kernel's accounting


class Runner:
    def __init__(
        self,
        settings: Settings,
        proxy: bool | None,
        command: Sequence[str],
        timeout: float,
        *,
        restart: bool = False,
    ) -> None:
        self.timeout = timeout
        self.restart = restart
        self._settings = settings
        self._proxy = proxy
        self._numbers = count(1)
        self.command = command
        self._cpu_seconds: dict[int, float | None] = {}  # by the session of each running command
        try:
            self._library = Library(settings.scenarios)
        except ScenarioError as error:
            raise HostingError(str(error)) from None

    @asynccontextmanager
    async def run(
        self,
        cases: Iterable[Case] = (),
        *,
        faults: Iterable[FaultRule] = (),
        echo: bool = False,
        has_shown_enough: Callable[[Run], bool] = lambda _: False,
    ) -> AsyncIterator[Run]:
        """Inside the block the command has ended, and its server is as the command left it."""
        # A closed server is one big cycle, and Python would let hundreds of them pile up.
        if next(self._numbers) % _RUNS_PER_COLLECTION == 0:
            gc.collect()
        scratch = Path(tempfile.mkdtemp(prefix="mock-computer-scratch-"))
        try:
            async with hosting(self._settings, self._proxy, self._library) as host:
                planned = {case.project: case for case in cases}
                run = Run(host, planned, scratch, self.timeout, echo=echo)
                run.restarts = self.restart
                # Or what a Python job had printed would die with it, and count as missed.
                variables = {"MOCK_COMPUTER_SCRATCH": str(scratch), "PYTHONUNBUFFERED": "1"}
                variables |= host.open_project(faults)
                for _ in range(1 + RESTARTS if self.restart and planned else 1):
                    process = Process(self.command, variables, run.capture)
                    self._cpu_seconds[process.pid] = None
                    try:
                        await run.follow(process, has_shown_enough)
                    finally:
                        del self._cpu_seconds[process.pid]
                    if run.ending != "failed":
                        break
                await asyncio.gather(*(watch.settle() for watch in run.watches.values()))
                yield run
        finally:
            remove_tree(scratch)

    def count_resting(self) -> int:
        """The commands that have used no processor since the last call."""
        used, awake = dict.fromkeys(self._cpu_seconds, 0.0), set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if (session := os.getsid(pid)) in used:
                    process = psutil.Process(pid)
                    used[session] += sum(process.cpu_times()[:4])
                    if process.status() != psutil.STATUS_SLEEPING:
                        awake.add(session)
        resting = [
            session
            for session, before in self._cpu_seconds.items()
            if before is not None and abs(used[session] - before) < _RESTING_CPU_SECONDS
        ]
        self._cpu_seconds.update(used)
        return len(set(resting) - awake)
