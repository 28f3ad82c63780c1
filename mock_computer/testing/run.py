"""`mock-computer run`: one command against a server of its own, and the audit of it."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from mock_computer.testing import verdict
from mock_computer.testing.hosting import Fault, Host


def stop_signals() -> list[signal.Signals]:
    """Under nohup SIGHUP stays ignored, for the command too."""
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM] if under_nohup else [signal.SIGTERM, signal.SIGHUP]


def run(host: Host, faults: Sequence[Fault]) -> int:
    project = host.prepare(faults)
    early: list[int] = []
    passed_on = [signal.SIGINT, signal.SIGQUIT, *stop_signals()]
    for number in passed_on:
        signal.signal(number, lambda received, _: early.append(received))
    with host.launch(project) as process:

        def pass_on(number: int, _: object = None) -> None:
            if not _came_from_terminal(number):
                process.send_signal(number)

        for number in passed_on:
            signal.signal(number, pass_on)
        for received in early:
            process.send_signal(received)
        status = process.wait()
    seen = host.conclude(project)
    print(verdict.report(seen.findings, seen.count), file=sys.stderr)
    if status:
        return status if status > 0 else 128 - status
    return 1 if verdict.errors_in(seen.findings) else 0


def _came_from_terminal(number: int) -> bool:
    """The terminal sends its keys' signals to the command too, and twice would mean more."""
    with suppress(OSError):
        in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        return in_foreground and number in (signal.SIGINT, signal.SIGQUIT)
    return False
