"""`mock-computer run`: runs one command against a new server, and audits its requests."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from mock_computer.audit.rules.unused_fault import UnusedFault
from mock_computer.faults.rule import FaultRule
from mock_computer.findings import audit_report, errors_in
from mock_computer.hosting.errors import NO_REQUEST
from mock_computer.hosting.host import Host, hosting
from mock_computer.hosting.process import Process
from mock_computer.hosting.service import Service
from mock_computer.hosting.stopping import stop_signals
from mock_computer.settings import Settings
from mock_computer.wording import counted

_CLEAN_UP_SECONDS = 60  # for an app that is still making requests when its command has ended


async def run(
    settings: Settings,
    proxy: bool | None,
    command: Sequence[str],
    faults: Sequence[FaultRule],
    service_line: str | None,
) -> int:
    async with hosting(settings, proxy) as host:
        variables = host.open_project(faults)
        if service_line:
            status = await _run_beside(
                Service(service_line, variables, echo=True), command, variables, host
            )
        else:
            status = await _run_command(command, variables)
            if settings.port:
                await host.wait_until_quiet(_CLEAN_UP_SECONDS)
        return _report(host, status)


async def _run_beside(
    service: Service, command: Sequence[str], variables: dict[str, str], host: Host
) -> int:
    try:
        await service.start()
        status = await _run_command(command, variables | service.variables)
        if service.has_exited and not status:
            raise await service.failure("exited while the command was running")
        await service.stop(host.is_busy, _CLEAN_UP_SECONDS)
        if service.was_killed:
            print(
                "mock-computer: The service did not exit on SIGTERM, and was killed.",
                file=sys.stderr,
            )
        return status
    finally:
        await service.close()


async def _run_command(command: Sequence[str], variables: dict[str, str]) -> int:
    def pass_on(number: int) -> None:
        if not _came_from_terminal(number):
            process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGQUIT, *stop_signals()):
        asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    process = Process(command, variables)
    try:
        return await asyncio.shield(process.status)
    finally:
        await process.close()


def _report(host: Host, status: int) -> int:
    """Prints the audit, and returns the exit status. 2 means that something was not checked."""
    findings = [finding.as_json() for finding in host.findings(faults_must_fire=not status)]
    print(audit_report(findings, host.request_count), file=sys.stderr)
    if not host.request_count:
        print(NO_REQUEST, file=sys.stderr)
        if strays := host.server.observers.unattributed.history.request_count:
            refused = f"The server did get {counted(strays, 'request')} without a valid credential."
            print(refused, file=sys.stderr)
    if status:
        return status if status > 0 else 128 - status
    broken_rules = {error["rule"] for error in errors_in(findings)}
    if broken_rules - {UnusedFault.name}:
        return 1
    return 2 if broken_rules or not host.request_count else 0


def _came_from_terminal(number: int) -> bool:
    """The terminal sends Ctrl-C to the command too, and a second one may force it to quit."""
    with suppress(OSError):
        in_foreground = os.tcgetpgrp(0) == os.getpgrp()
        return in_foreground and number in (signal.SIGINT, signal.SIGQUIT)
    return False
