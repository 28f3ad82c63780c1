"""Opens what a server's requests need, and closes it again."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mock_computer.domain.problems import Problem
from mock_computer.domain.world import World
from mock_computer.runtime.descriptors import raise_open_file_limit
from mock_computer.runtime.isolation import IsolationError
from mock_computer.runtime.machine import Machine
from mock_computer.runtime.temporary import removed_at_the_end, temporary_folder
from mock_computer.scenario.language.loader import ScenarioError
from mock_computer.scenario.library import Library
from mock_computer.scenario.playing.player import ScenarioPlayer
from mock_computer.settings import Settings
from mock_computer.start_error import StartError
from mock_computer.web.call import Services

if TYPE_CHECKING:
    from mock_computer.runtime.database import Database


@asynccontextmanager
async def open_services(settings: Settings, library: Library | None) -> AsyncIterator[Services]:
    """A given `library` is used as it is, in place of loading and watching `settings.scenarios`."""
    async with AsyncExitStack() as stack:
        try:
            services = await _open(settings, library, stack)
        except (ScenarioError, IsolationError) as error:
            raise StartError(str(error)) from None
        except OSError as error:  # a full disk, say
            remedy = "" if settings.data_dir else " Set TMPDIR to a writable folder with room."
            raise StartError(f"Can't set up the server's files: {error}.{remedy}") from None
        raise_open_file_limit()
        yield services


async def _open(settings: Settings, library: Library | None, stack: AsyncExitStack) -> Services:
    reloads = library is None
    library = library or Library(settings.scenarios)
    database: Database | None = None
    if settings.data_dir:
        world, database = await _load(settings, settings.data_dir, stack)
        root = settings.data_dir / "files"
    else:
        world = World(settings.options, settings.api_key)
        root = stack.enter_context(temporary_folder())

    machine = Machine(
        world,
        root,
        database=database,
        shell_enabled=not settings.no_shell,
        isolate=settings.isolate,
        unconfined=settings.unconfined,
    )
    stack.enter_context(removed_at_the_end(machine.disk.secrets))
    stack.push_async_callback(machine.close)
    player = ScenarioPlayer(machine)
    stack.push_async_callback(player.close)
    for sandbox in world.sandboxes.values():
        if sandbox.state != "released":
            sandbox.restart_services()
    await player.recover()
    world.open_default_project()
    if database:
        try:
            await database.committed("Fix the cause, or use another folder.")
        except Problem as refusal:
            raise StartError(refusal.detail) from None

    if reloads:
        stack.push_async_callback(_cancel, asyncio.create_task(library.watch()))
    return Services(machine, library, player, settings)


async def _load(settings: Settings, folder: Path, stack: AsyncExitStack) -> tuple[World, Database]:
    from mock_computer.runtime.database import Database, DataDirError

    try:
        database = await Database.open(folder)
        stack.push_async_callback(database.close)
        world = World(settings.options, settings.api_key, database)
        await database.load(world)
    except DataDirError as error:
        raise StartError(str(error)) from None
    return world, database


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
