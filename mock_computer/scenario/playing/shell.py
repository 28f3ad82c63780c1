"""The `shell` step: runs a command for the agent, and logs it without its secrets."""

from collections.abc import Mapping
from functools import partial
from os.path import commonprefix
from typing import Any

from mock_computer.domain import ids
from mock_computer.domain.events import Fact
from mock_computer.domain.problems import Problem
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.work import Work
from mock_computer.runtime.machine import Machine
from mock_computer.runtime.sharing import aside_if
from mock_computer.runtime.shell import Command
from mock_computer.scenario.playing.waiter import Stopped

MAX_OUTPUT = 1024 * 1024
CLIPPED = "\n[output clipped at 1 MiB]\n"
_KEPT = 4 * MAX_OUTPUT  # more than is shown, since redaction can shorten it
_REDACTED_AT_ONCE = 16 * 1024


def check_enabled(machine: Machine) -> None:
    if not machine.shell_enabled:
        raise Problem("feature-disabled", "The server runs with --no-shell.")


async def run(machine: Machine, work: Work, script: str, env: Mapping[str, str]) -> dict[str, Any]:
    """Returns the output and the exit code, for the step's `as`."""
    command = machine.workspace(work.session).shell.start(script, as_agent=True, env=env)
    work.report("command_started", {"command": script})
    activity_id = ids.of_activity(work.turn_id, work.leg.last_event_id)
    printed = await _follow(command, machine, work)
    exit_code = await command.wait()
    if work.ending:
        raise Stopped

    redaction = work.redaction()
    data: dict[str, Any] = {"command": redaction.text(script), "activity_id": activity_id}
    output = printed.decode(errors="replace")
    longest = max(map(len, work.session.secrets.names_by_value), default=0)
    redact = partial(_redacted, output, redaction, longest if len(printed) >= _KEPT else None)
    shown = await aside_if(longest > 0 and len(printed) > _REDACTED_AT_ONCE, redact)
    if work.ending:
        raise Stopped
    if len(printed) >= _KEPT or len(shown.encode()) > MAX_OUTPUT:
        output = shown = shown.encode()[:MAX_OUTPUT].decode(errors="ignore") + CLIPPED
        data["clipped"] = True
    data |= {"output": shown, "exit_code": exit_code}
    work.parent.append(Fact("command", work.clock.now(), data), redaction)
    return {"output": output, "exit_code": exit_code}


def _redacted(output: str, redaction: Redaction, longest_if_cut: int | None) -> str:
    """`longest_if_cut` is the length of the longest secret, if the output was cut short."""
    shown = redaction.text(output)
    if not longest_if_cut:
        return shown
    # A cut can split a secret, but two cuts this far apart never split the same one,
    # so what both agree on is safe.
    both = [shown[:MAX_OUTPUT], redaction.text(output[: -1 - longest_if_cut])]
    return commonprefix(both)  # noqa: RUF071 (these are no paths)


async def _follow(command: Command, machine: Machine, work: Work) -> bytearray:
    clock_driver = machine.clock_driver(work.session.project)

    def kill_if_stopping() -> None:
        if work.stopping:
            clock_driver.busy(work, in_shell=True)  # a clock advance may have stopped waiting
            command.kill()

    printed = bytearray()
    work.waiting_for = "a shell command"
    work.changed.connect(kill_if_stopping)
    clock_driver.busy(work, in_shell=True)
    try:
        while chunk := await command.read():
            if len(printed) < _KEPT:
                printed += chunk
    finally:
        command.kill()
        work.changed.disconnect(kill_if_stopping)
        work.waiting_for = ""
        clock_driver.busy(work)
    return printed
