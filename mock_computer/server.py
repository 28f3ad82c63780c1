"""Puts the layers together on a socket, and takes them apart again."""

from __future__ import annotations

import asyncio
import errno
import resource
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from uvicorn import Config
from uvicorn.server import ServerState

from mock_computer.app import App
from mock_computer.domain import ids
from mock_computer.domain.world import World
from mock_computer.harness.guards import is_loopback
from mock_computer.runtime.disk import remove_tree
from mock_computer.runtime.isolation import IsolationError
from mock_computer.runtime.machine import Machine
from mock_computer.scenario.library import Library
from mock_computer.scenario.loader import ScenarioError
from mock_computer.scenario.player import Director
from mock_computer.settings import Settings
from mock_computer.web.call import Services
from mock_computer.web.connection import Connection

if TYPE_CHECKING:
    from mock_computer.runtime.database import Database

# Longer than any client's, so that we never close a connection that one is about to reuse.
_KEEP_ALIVE_SECONDS = 3600
_BACKLOG = 4096
_OPEN_FILES = 65536


class StartError(Exception):
    """The server can't start. The message is for its user."""


@dataclass(frozen=True, slots=True)
class Running:
    url: str
    world: World


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_bind(settings.host, settings.port))
        address, port = listener.getsockname()[:2]
        key = settings.api_key or (None if is_loopback(address) else ids.random("pk_"))
        try:
            services = await _open_services(settings, key, stack)
        except (ScenarioError, IsolationError) as error:
            raise StartError(str(error)) from None
        except OSError as error:  # a full disk, say
            raise StartError(f"Can't set up the server's files: {error}.") from None
        app = App(services)
        _raise_open_file_limit()
        await stack.enter_async_context(_listening(listener, app))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield Running(f"http://{host}:{port}", services.machine.world)


def _bind(host: str, port: int) -> socket.socket:
    # Without the explicit protocol, Nagle's algorithm stays on and a request takes 40 ms.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(_BACKLOG)
    except (OSError, TypeError) as error:
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            reason = "it is in use. Pick another with --port, or any free one with --port 0"
        else:
            reason = str(getattr(error, "strerror", error))
        raise StartError(f"Can't listen on {host} port {port}: {reason}.") from None
    return listener


async def _open_services(settings: Settings, key: str | None, stack: AsyncExitStack) -> Services:
    library = Library(settings.scenarios)
    database: Database | None = None
    if settings.data_dir:
        world, database = await _load(settings, settings.data_dir, key, stack)
        root = settings.data_dir / "files"
    else:
        world = World(settings.options, key)
        root = Path(tempfile.mkdtemp(prefix="mock-computer-"))
        stack.callback(remove_tree, root)

    shell_enabled = not settings.no_shell
    machine = Machine(
        world, root, database=database, shell_enabled=shell_enabled, isolate=settings.isolate
    )
    stack.push_async_callback(machine.close)
    director = Director(machine)
    stack.push_async_callback(director.close)
    for sandbox in world.sandboxes.values():
        if sandbox.state != "released":
            sandbox.restart_services()
    await director.recover()
    world.open_default_project()

    reloading = asyncio.create_task(library.watch())
    stack.push_async_callback(_cancel, reloading)
    return Services(machine, library, director, settings)


async def _load(
    settings: Settings, folder: Path, key: str | None, stack: AsyncExitStack
) -> tuple[World, Database]:
    from mock_computer.runtime.database import Database, DataDirError

    try:
        database = await Database.open(folder)
        stack.push_async_callback(database.close)
        world = World(settings.options, key, database)
        await database.load(world)
    except DataDirError as error:
        raise StartError(str(error)) from None
    return world, database


@asynccontextmanager
async def _listening(listener: socket.socket, app: App) -> AsyncIterator[None]:
    # uvicorn's own Server would take over the process's signals and logging, and wait for streams.
    config = Config(
        app,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    config.load()
    state = ServerState()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(config, state, {}), sock=listener, backlog=_BACKLOG
    )
    try:
        yield
    finally:
        server.close()
        for connection in list(state.connections):
            connection.transport.abort()
        if state.tasks:
            _, stuck = await asyncio.wait(state.tasks, timeout=0.25)
            await asyncio.gather(*map(_cancel, stuck))


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


def _raise_open_file_limit() -> None:
    """At the usual 1,024, streams are reset without a word."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_OPEN_FILES, 10240):  # macOS may refuse more than the latter
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return
