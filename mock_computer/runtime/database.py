"""Saves the state to SQLite. Requests read from memory, and one task writes the changes."""

from __future__ import annotations

import asyncio
import logging
import os
import sqlite3
from contextlib import suppress
from pathlib import Path

import aiosqlite

from mock_computer.domain.events import EventLog, Fact
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record
from mock_computer.domain.world import World
from mock_computer.runtime import codec, data_folder, migrations
from mock_computer.runtime.data_folder import DataDirError

__all__ = ["CommitFailed", "DataDirError", "Database"]

logger = logging.getLogger(__name__)

_REMOVE = "DELETE FROM records WHERE key >= ? AND key < ?"
_SAVE = """
    INSERT INTO records (key, kind, body) VALUES (?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET body = excluded.body
"""
_APPEND = "INSERT INTO events VALUES ((SELECT position FROM records WHERE key = ?), ?, ?)"
_MAY_HAVE_HAPPENED = "This request may have taken effect. Fix the cause, and look before resending."


class CommitFailed(Problem):
    """Memory is ahead of the disk, so nothing may be acknowledged until a commit succeeds."""

    def __init__(self, cause: str, outcome: str) -> None:
        super().__init__("internal", f"Can't write to the data directory ({cause}). {outcome}")


class _Batch:
    """What changed between two commits."""

    def __init__(self) -> None:
        self.removals: list[tuple[str, str]] = []
        self.saves: dict[Record, None] = {}  # new records are in creation order
        self.facts: dict[EventLog, list[Fact]] = {}
        self.begun = asyncio.Event()
        self.settled = asyncio.Event()
        self.stored = False

    def take_over(self, earlier: _Batch) -> None:
        self.removals = earlier.removals + self.removals
        self.saves = earlier.saves | self.saves
        for log, facts in earlier.facts.items():
            self.facts[log] = facts + self.facts.get(log, [])

    async def write(self, connection: aiosqlite.Connection) -> None:
        # Everything is encoded before the first await, so the disk gets a state that memory had.
        records = [codec.record_row(record) for record in self.saves if _alive(record)]
        events = [
            row
            for log, facts in self.facts.items()
            if _alive(log)
            for row in codec.event_rows(log, facts)
        ]
        # Removals go first, since a record may have been made anew under the same key.
        for statement, rows in ((_REMOVE, self.removals), (_SAVE, records), (_APPEND, events)):
            if rows:
                await connection.executemany(statement, rows)
        await connection.commit()
        self.stored = True


class Database:
    """The `Changes` of a world with a data directory. Call `open`, `load` and at last `close`."""

    def __init__(self, folder: Path, lock: int, contents: data_folder.Contents) -> None:
        self._folder = folder
        self._lock: int | None = lock
        self._contents = contents
        self._connection: aiosqlite.Connection | None = None
        self._writer: asyncio.Task[None] | None = None
        self._batch = _Batch()  # takes new changes
        self._unstored: _Batch | None = None  # the newest that has changes and isn't on disk
        self.failure: str | None = None  # the cause, while the latest commit is a failed one
        self._closing = False

    @classmethod
    async def open(cls, folder: Path) -> Database:
        lock = data_folder.lock(folder)
        try:
            return cls(folder, lock, data_folder.read(folder))
        except BaseException:
            os.close(lock)
            raise

    async def load(self, world: World) -> None:
        """Fills an empty world. The folder is first written to once that has succeeded."""
        contents, self._contents = self._contents, data_folder.Contents()
        try:
            codec.rebuild(world, contents.records, contents.events)
            self._batch, self._unstored = _Batch(), None  # loading looks like making
            data_folder.make_private(self._folder)
            self._connection = await aiosqlite.connect(self._folder / data_folder.DATABASE)
            for name, function in migrations.FUNCTIONS.items():
                await self._connection.create_function(name, -1, function)
            await self._connection.executescript(migrations.upgrade_script(contents.stored_format))
            # A commit then survives the process without waiting for the disk.
            await self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"
            )
        except codec.Damage as error:
            await self.close()
            raise data_folder.damaged(self._folder, error) from error
        except sqlite3.Error as error:
            await self.close()
            raise data_folder.unusable(self._folder, error) from error
        self._writer = asyncio.create_task(self._write_batches(self._connection))

    async def close(self) -> None:
        """Commits what is left, and frees the folder."""
        self._closing = True
        if self._writer:
            self._batch.begun.set()
            await self._writer
            self._writer = None
        self._batch.settled.set()
        self.failure = self.failure or "it is closed"
        if self._connection:
            await self._connection.close()
            self._connection = None
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def save(self, record: Record) -> None:
        self._changing().saves[record] = None

    def append(self, log: EventLog, fact: Fact) -> None:
        self._changing().facts.setdefault(log, []).append(fact)

    def remove(self, record: Record) -> None:
        # Below a removed parent there is nothing left, and the key may be a successor's by now.
        if _alive(record.parent):
            self._changing().removals.append(codec.key_range(record))

    @property
    def pending(self) -> bool:
        return self._unstored is not None

    async def committed(self, outcome: str = _MAY_HAVE_HAPPENED) -> None:
        """Returns once everything that has changed so far is on disk. It retries what failed."""
        if batch := self._unstored:
            batch.begun.set()
            await batch.settled.wait()
            if not batch.stored:
                raise CommitFailed(self.failure or "it failed a moment ago", outcome)

    def _changing(self) -> _Batch:
        batch = self._unstored = self._batch
        if not self.failure:  # or each event of a turn would try all that has piled up
            batch.begun.set()
        return batch

    async def _write_batches(self, connection: aiosqlite.Connection) -> None:
        while self._batch.begun.is_set() or not self._closing:
            await self._batch.begun.wait()
            batch, self._batch = self._batch, _Batch()
            await self._commit(batch, connection)
            batch.settled.set()

    async def _commit(self, batch: _Batch, connection: aiosqlite.Connection) -> None:
        try:
            await batch.write(connection)
        except Exception as error:
            with suppress(sqlite3.Error):
                await connection.rollback()
            if not self.failure:
                message = (
                    "Can't write to the data directory %s (%s). Until it can, requests get 500."
                )
                logger.error(message, self._folder, error)
            self.failure = str(error) or repr(error)
            self._batch.take_over(batch)
            self._unstored = self._batch
            return
        if self.failure:
            logger.warning("The data directory can be written again, and has all changes.")
            self.failure = None
        if self._unstored is batch:
            self._unstored = None
        elif self._unstored:
            self._unstored.begun.set()


def _alive(record: Record | World) -> bool:
    while isinstance(record, Record):
        if record.removed:
            return False
        record = record.parent
    return True
