from __future__ import annotations

import asyncio
import logging
import os
import re
import select
import shlex
import signal
import threading
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mock_computer import __version__
from mock_computer.cli.console import Console
from mock_computer.cli.flags import (
    flag,
    project_flags,
    read_settings,
    scenario_folders,
    shell_flags,
)
from mock_computer.cli.tuning import load_server
from mock_computer.settings import Settings, checked_key, checked_origin
from mock_computer.start_error import StartError, check_platform
from mock_computer.testing.environment import merged

if TYPE_CHECKING:
    from fastapi import FastAPI

    from mock_computer.server import Running

_STDIN = 0


@click.command()
@flag(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any address but loopback needs a key.",
)
@flag(
    "--port",
    type=click.IntRange(0, 65535),
    default=7463,
    show_default=True,
    help="The port to listen on. 0 picks a free one.",
)
@scenario_folders
@flag(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Store the state in this folder, so that it survives a restart.",
)
@flag(
    "--api-key",
    type=checked_key,
    metavar="KEY",
    help="The key for the admin API and the default project. Prefer MOCK_COMPUTER_API_KEY, "
    "because `ps` shows a flag to every user.",
)
@flag(
    "--allow-origin",
    multiple=True,
    type=lambda text: [checked_origin(part) for part in re.findall(r"[^,\s]+", text)],
    callback=lambda _context, _flag, lists: tuple(chain.from_iterable(lists)),
    metavar="ORIGIN",
    help="Allow requests from web pages of this origin, with CORS. Repeatable.",
)
@shell_flags
@flag("--quiet", is_flag=True, help="Log only faults, audit findings and errors.")
@flag(
    "--until-stdin-closes",
    is_flag=True,
    help="Stop when standard input ends. With a pipe, the server then ends with its parent.",
)
@flag(
    "--for-tests",
    is_flag=True,
    help="Send requests with the default project's credentials to the running test's project.",
)
@project_flags
def serve(quiet: bool, until_stdin_closes: bool, **given: Any) -> None:
    """Start a server.

    Each option can also come from a variable, such as MOCK_COMPUTER_DATA_DIR for --data-dir.
    """
    settings = read_settings(given)

    load_server()
    import uvloop

    console, log = Console(), logging.getLogger("mock_computer")
    log.addHandler(console)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        uvloop.run(_serve(settings, console, until_stdin_closes))
    finally:
        console.close()


def create_app() -> FastAPI:
    """The server as a FastAPI app, for any ASGI server. Its settings are `MOCK_COMPUTER_*`."""
    check_platform()
    from mock_computer.app import App

    # The address is the other server's affair.
    try:
        given = serve.make_context("serve", ["--port=0"]).params
        quiet = given.pop("quiet")
        del given["until_stdin_closes"]
        settings = read_settings(given)
    except click.UsageError as error:
        raise StartError(f"In a MOCK_COMPUTER_ variable: {error.format_message()}") from None
    log = logging.getLogger("mock_computer")
    handlers = (*log.handlers, *logging.getLogger().handlers)
    if all(isinstance(handler, logging.NullHandler) for handler in handlers):
        log.addHandler(logging.StreamHandler())  # or findings and tracebacks would go unseen
        log.setLevel(logging.WARNING if quiet else logging.INFO)
    return App(settings)


async def _serve(settings: Settings, console: Console, until_stdin_closes: bool) -> None:
    from mock_computer.server import running

    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, stopping.set)
    if until_stdin_closes:
        threading.Thread(target=_set_when_stdin_closes, args=(stopping, loop), daemon=True).start()
    async with running(settings) as server:
        # In one write, so that a fixture that reads the URL has the key too.
        greeting = f"mock-computer {__version__} is listening on {server.url}"
        if server.world.api_key and not settings.api_key:
            greeting += f"\n  Key, made up for this start: {server.world.api_key}"
        console.say(greeting)
        console.say(await asyncio.to_thread(_banner, server, settings))
        console.start_log()
        await stopping.wait()


def _set_when_stdin_closes(event: asyncio.Event, loop: asyncio.AbstractEventLoop) -> None:
    with suppress(OSError):
        # Past sys.stdin, whose lock would be held at exit. The pipe may be non-blocking.
        while select.select([_STDIN], [], []) and os.read(_STDIN, 65536):
            pass
    with suppress(RuntimeError):  # the loop has ended for another reason
        loop.call_soon_threadsafe(event.set)


def _banner(server: Running, settings: Settings) -> str:
    from mock_computer.admin.variables import sdk_variables, state_variables

    project = server.world.projects["default"]
    url = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//127.0.0.1:", server.url)
    # A key that the user chose may be one that logs mustn't hold.
    key = "${MOCK_COMPUTER_API_KEY:?set it to the key}" if settings.api_key else project.api_key
    variables = merged(sdk_variables(url, key))
    if url == server.url:
        variables |= state_variables(server.services.machine.disk.root / project.life)
    else:  # perhaps a container, whose paths would stop every Node outside it
        del variables["NODE_OPTIONS"]
    exports = (
        f"    export {name}={key if value == key else shlex.quote(value)}"
        for name, value in variables.items()
    )
    lines = [
        f"  Inspector  {url}/__mock/ui",
        f"  Try it     curl {url}/sessions -H 'Authorization: Bearer {project.token}' -d '{{}}'",
        "  For Pine's SDKs"
        + (", through the built-in proxy:" if "HTTP_PROXY" in variables else ":"),
        *exports,
    ]
    return "\n".join(lines)
