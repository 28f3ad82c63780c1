"""Keeps several runs going at once."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

from mock_computer.hosting.runner import Runner

Job = Coroutine[Any, Any, None]
_MOST_CORES = 8  # a container may see many more than it may use
_RUNS_PER_CORE = 8
_SAMPLE_SECONDS = 0.1


def usable_cores() -> int:
    return min(os.cpu_count() or 1, _MOST_CORES)


async def drain(runner: Runner, jobs: int | None, next_job: Callable[[], Job | None]) -> None:
    """Runs jobs until there is no next job and none is running. Canceling this cancels them.

    Without a number of `jobs`, each core is kept busy, and a run that only waits isn't counted.
    """
    cores = usable_cores()
    busy = cores + 1  # the extra one fills the pauses in the others
    running: set[asyncio.Task[None]] = set()
    limit, sampled = jobs or busy, monotonic()
    try:
        while True:
            if not jobs and monotonic() - sampled >= _SAMPLE_SECONDS:
                limit = min(busy + runner.count_resting(), cores * _RUNS_PER_CORE)
                sampled = monotonic()
            while len(running) < limit and (job := next_job()):
                running.add(asyncio.create_task(job))
            if not running:
                return
            done, _ = await asyncio.wait(
                running, timeout=_SAMPLE_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                task.result()  # if it raises, the other tasks' errors are collected below
                running.remove(task)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
