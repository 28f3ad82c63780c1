"""`mock-computer run`: one command against a server of its own, and the audit of it."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from mock_computer.faults.rule import FaultRule
from mock_computer.findings import audit_report, errors_in
from mock_computer.hosting.errors import NO_REQUEST
from mock_computer.hosting.host import hosting
from mock_computer.hosting.process import Process
from mock_computer.hosting.stopping import stop_signals
from mock_computer.settings import Settings


async def run(
    settings: Settings, proxy: bool | None, command: Sequence[str], faults: Sequence[FaultRule]
) -> int:
    async with hosting(settings, proxy) as host:

        def pass_on(number: int) -> None:
            if not _came_from_terminal(number):
                process.send_signal(number)

        for number in (signal.SIGINT, signal.SIGQUIT, *stop_signals()):
            asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
        process = Process(command, host.open_project(faults))
        try:
            status = await asyncio.shield(process.status)
        finally:
            await process.close()
        findings = [finding.as_json() for finding in host.findings()]
    print(audit_report(findings, host.request_count), file=sys.stderr)
    if not host.request_count:
        print(NO_REQUEST, file=sys.stderr)
    if status:
        return status if status > 0 else 128 - status
    return 1 if errors_in(findings) else 0


def _came_from_terminal(number: int) -> bool:
    """The terminal sends its keys' signals to the command too, and twice would mean more."""
    with suppress(OSError):
        in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        return in_foreground and number in (signal.SIGINT, signal.SIGQUIT)
    return False
