"""`mock-computer run`: one command against a server of its own, and the audit of it."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from mock_computer.testing import verdict
from mock_computer.testing.hosting import Fault, Host

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def run(host: Host, faults: Sequence[Fault]) -> int:
    project = host.prepare(faults)
    early: list[int] = []
    for number in _PASSED_ON:
        signal.signal(number, lambda received, _: early.append(received))
    with host.launch(project) as process:

        def pass_on(number: int, _: object = None) -> None:
            if not _came_from_terminal(number):
                process.send_signal(number)

        for number in _PASSED_ON:
            signal.signal(number, pass_on)
        for received in early:
            process.send_signal(received)
        status = process.wait()
    findings = project.audit()
    print(verdict.report(findings, host.trace(project)["count"]), file=sys.stderr)
    if status:
        return status if status > 0 else 128 - status
    return 1 if verdict.errors_in(findings) else 0


def _came_from_terminal(number: int) -> bool:
    """The terminal sends its keys' signals to the command too, and twice would mean more."""
    with suppress(OSError):
        in_foreground = os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        return in_foreground and number in (signal.SIGINT, signal.SIGQUIT)
    return False
