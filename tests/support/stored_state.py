"""Opens a data directory without a server, and looks at it and its world without the codec."""

import asyncio
import dataclasses
import sqlite3
from contextlib import asynccontextmanager, closing

from mock_computer.domain.events import EventLog
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.records import Record
from mock_computer.domain.skills import SkillShelf
from mock_computer.domain.store import Store
from mock_computer.domain.world import World
from mock_computer.runtime.data_folder import DATABASE
from mock_computer.runtime.database import Database


@asynccontextmanager
async def opened(folder):
    database = await Database.open(folder)
    world = World(ProjectConfig(), None, changes=database)
    await database.load(world)
    try:
        assert not database.pending
        world.open_default_project()
        yield database, world
    finally:
        await database.close()


def play(folder, change):
    """Opens the folder, awaits `change(database, world)`, closes it and returns the world."""

    async def main():
        async with opened(folder) as (database, world):
            await change(database, world)
        return world

    return asyncio.run(main())


def load(folder):
    return play(folder, lambda database, world: database.committed())


def bytes_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / DATABASE, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def state_of(world):
    """Each record's fields, its children in order and its facts, and where credentials lead."""
    state = {
        f"{index} {credential}": _path(owner)
        for index in ("projects_by_key", "sandboxes", "tokens")
        for credential, owner in getattr(world, index).items()
    }
    state["projects"] = list(world.projects)
    unvisited = list(world.projects.values())
    while unvisited:
        record = unvisited.pop()
        fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
        del fields["parent"]
        if isinstance(fields.get("options"), ProjectConfig):
            fields["options"] = dict(fields["options"])
        if isinstance(record, EventLog):
            fields["facts"] = list(record.facts)
        for name, value in vars(record).items():
            if children := [other for other in _records_in(value) if _is_below(other, record)]:
                fields[name] = [_path(child) for child in children]
                unvisited += children
        state[_path(record)] = fields
    return state


def _is_below(record, ancestor):
    above = record.parent
    return above is ancestor or (isinstance(above, Record) and _is_below(above, ancestor))


def _path(record):
    above = _path(record.parent) if isinstance(record.parent, Record) else ()
    return (*above, type(record).__name__, record.id)


def _records_in(value):
    if isinstance(value, Record):
        yield value
    elif isinstance(value, Store | SkillShelf):
        yield from _records_in(vars(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _records_in(item)
