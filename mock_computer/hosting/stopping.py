"""Runs a job until it ends or a signal arrives, and lets it clean up."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

import uvloop


def stop_signals() -> list[signal.Signals]:
    """Under nohup SIGHUP stays ignored, for the command too."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM] if under_nohup else [signal.SIGTERM, signal.SIGHUP]


def run_until_stopped(job: Coroutine[Any, Any, int]) -> int:
    """The job's exit status, or a shell's for the signal that canceled it."""
    received: list[int] = []

    async def main() -> int:
        task = asyncio.create_task(job)

        def stop(number: int) -> None:
            if not received:  # a second one must not cut the cleaning up short
                task.cancel()
            received.append(number)

        for number in (signal.SIGINT, *stop_signals()):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        await asyncio.wait([task])
        return 128 + received[0] if task.cancelled() else task.result()

    return uvloop.run(main())
