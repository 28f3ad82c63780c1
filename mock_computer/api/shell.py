"""Routes that run a command in a session and recreate its terminal."""

import asyncio
from collections.abc import AsyncIterator
from typing import Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from mock_computer.api.access import EITHER
from mock_computer.domain.problems import Problem
from mock_computer.runtime.lines import LineSplitter
from mock_computer.runtime.shell import DEFAULT_TIMEOUT_MS, Command
from mock_computer.web.bodies import Body, Count, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import EVENT_STREAM, EventBatch, EventStream, data_line

routes = Routes("/sessions/{name}", EITHER)

_LINES_PER_WRITE = 256


class Exec(Body):
    command: Text
    cwd: str | None = Field(
        None, description="The working directory. As with `cd`, later commands keep it."
    )
    timeout_ms: Count | None = Field(
        None,
        description="The timeout, in real time. If it is absent or 0, the timeout is 24 hours.",
    )


class ExecError(TypedDict):
    ename: Literal["CommandExecError", "Timeout"]
    evalue: str
    traceback: list[str]


class ExecEvent(TypedDict):
    type: Literal["init", "stdout", "execution_complete", "error"]
    timestamp: int
    text: NotRequired[str]
    execution_time: NotRequired[int]
    error: NotRequired[ExecError]


@routes.add("POST /exec", "exec", produces=EVENT_STREAM, shape=ExecEvent)
async def execute(call: Call, body: Exec) -> EventStream:
    session = call.agent_session
    shell = call.machine.workspace(session).shell
    if not call.machine.shell_enabled:
        detail = "The shell is disabled on this server. Start it without `--no-shell`."
        raise Problem("feature-disabled", detail)
    session.check_agent_drives()
    if session.terminal_lost:
        detail = (
            "The session's terminal was lost. "
            f"Send `POST /sessions/{session.name}/terminal/recreate` first."
        )
        raise Problem("terminal-lost", detail)
    timeout_ms = body.timeout_ms or DEFAULT_TIMEOUT_MS
    command = shell.start(body.command, cwd=body.cwd, timeout_ms=timeout_ms)
    session.note_activity()
    if call.on_command:
        call.on_command(command)

    def close() -> None:
        if call.reply.delivery.broken_by_fault:
            command.detach()
        else:
            command.kill()  # if it still runs, the client has hung up

    return EventStream(call, _events(call, command, timeout_ms), close)


@routes.add("POST /terminal/recreate", "terminal.recreate", status=204)
async def recreate_terminal(call: Call) -> None:
    session = call.agent_session
    call.machine.workspace(session).shell.reset()
    session.terminal_lost = False
    session.note_activity()


async def _events(call: Call, command: Command, timeout_ms: int) -> AsyncIterator[EventBatch]:
    now = call.agent_session.clock.now
    yield EventBatch([data_line(ExecEvent(type="init", timestamp=now(), text="bash"))], 0)

    splitter, more, position = LineSplitter(), True, 1
    while more:
        chunk = await command.read()
        more = bool(chunk)
        lines = splitter.feed(chunk) if more else splitter.finish()
        timestamp = now()
        for start in range(0, len(lines), _LINES_PER_WRITE):
            if start:
                await asyncio.sleep(0)  # a flood of short lines must not stall other requests
            frames = [
                data_line({"type": "stdout", "timestamp": timestamp, "text": line})
                for line in lines[start : start + _LINES_PER_WRITE]
            ]
            yield EventBatch(frames, position + start)
        position += len(lines)

    exit_code = await command.wait()
    if command.timed_out:
        reason = f"command timed out after {timeout_ms} ms"
        error = ExecError(ename="Timeout", evalue=reason, traceback=[reason])
        last = ExecEvent(type="error", timestamp=now(), error=error)
    elif command.killed:  # with its shell, so nothing is left to report how it ended
        call.handling.interrupted = True
        return
    elif exit_code:
        traceback = [f"exit status {exit_code}"]
        error = ExecError(ename="CommandExecError", evalue=str(exit_code), traceback=traceback)
        last = ExecEvent(type="error", timestamp=now(), error=error)
    else:
        took = command.milliseconds
        last = ExecEvent(type="execution_complete", timestamp=now(), execution_time=took)
    call.handling.closing_event = position
    yield EventBatch([data_line(last)], position)
