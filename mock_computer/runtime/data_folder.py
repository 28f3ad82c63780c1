"""Claims a data directory, reads it without changing it, and makes its files private."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path

from mock_computer.runtime import migrations
from mock_computer.runtime.codec import Damage, EventRow, RecordRow
from mock_computer.runtime.temporary import temporary_folder

DATABASE = "mock-computer.db"
_JOURNAL = f"{DATABASE}-journal"
_WAL = f"{DATABASE}-wal"
# A folder with only these in it is empty to its owner.
_CLUTTER = {".DS_Store", ".gitignore", ".gitkeep", "lost+found"}
_NO_ROOM = ("SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR")  # which say nothing of the contents


class DataDirError(Exception):
    """Why a data directory was refused, in one line."""


@dataclass
class Contents:
    """What was stored, in today's format. `stored_format` is the one that it has on disk."""

    stored_format: int = 0
    records: list[RecordRow] = field(default_factory=list)
    events: list[EventRow] = field(default_factory=list)


def damaged(folder: Path, cause: object) -> DataDirError:
    return DataDirError(
        f"The data directory {folder} is damaged ({cause}). Restore a copy, or use another folder."
    )


def unusable(folder: Path, error: Exception) -> DataDirError:
    cause = getattr(error, "strerror", None) or error
    return DataDirError(f"Can't use {folder} as a data directory: {cause}.")


def lock(folder: Path) -> int:
    """Makes the folder if needed. It is ours until the returned descriptor or the process ends."""
    import fcntl

    try:
        if not folder.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it will hold tokens
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise unusable(folder, error) from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if not isinstance(error, BlockingIOError):
            raise unusable(folder, error) from error
        raise DataDirError(
            f"The data directory {folder} is in use by another server. "
            "Stop that one, or use another folder."
        ) from None
    return descriptor


def make_private(folder: Path) -> None:
    """Hides the server's files from other users, whatever the folder's own mode is."""
    try:
        (folder / DATABASE).touch(0o600)  # SQLite gives the files beside it the same mode
        for path in folder.iterdir():
            is_ours = path.name == "files" or path.name.startswith(DATABASE)
            if is_ours and (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
    except OSError as error:
        raise unusable(folder, error) from error


def read(folder: Path) -> Contents:
    try:
        names = {path.name for path in folder.iterdir()} - _CLUTTER
        if not names:
            return Contents()
        if DATABASE not in names:
            raise DataDirError(
                f"{folder} is not a data directory: it isn't empty, and has no {DATABASE}. "
                "Use an empty or new folder."
            )
        with ExitStack() as stack:
            parts = names & {DATABASE, _JOURNAL, _WAL}
            sources = {name: stack.enter_context((folder / name).open("rb")) for name in parts}
            with _copy_of(sources, folder) as copy:
                return _read_copy(copy, folder, may_be_blank=names <= {DATABASE, _JOURNAL})
    except OSError as error:
        raise unusable(folder, error) from error
    except (sqlite3.Error, Damage, UnicodeDecodeError) as error:
        raise damaged(folder, " ".join(str(error).split())[:200]) from error


@contextmanager
def _copy_of(sources: dict[str, BufferedReader], folder: Path) -> Iterator[sqlite3.Connection]:
    """SQLite writes even when it only reads a database with a WAL, so it gets a copy."""
    try:
        with temporary_folder() as scratch:
            for name, source in sources.items():
                with Path(scratch, name).open("wb") as target:
                    shutil.copyfileobj(source, target)
            with closing(sqlite3.connect(Path(scratch, DATABASE))) as copy:
                yield copy
    except (OSError, sqlite3.OperationalError) as error:
        if isinstance(error, sqlite3.Error) and not getattr(
            error, "sqlite_errorname", ""
        ).startswith(_NO_ROOM):
            raise
        cause = getattr(error, "strerror", None) or error
        raise DataDirError(
            f"Can't check the data directory {folder} on a temporary copy: {cause}. "
            "Set TMPDIR to a folder with room for its database."
        ) from error


def _read_copy(copy: sqlite3.Connection, folder: Path, *, may_be_blank: bool) -> Contents:
    def pragma(name: str) -> int:
        return int(copy.execute(f"PRAGMA {name}").fetchone()[0])

    if may_be_blank and not pragma("page_count"):
        return Contents()  # the very first start was cut off
    if pragma("application_id") != migrations.APPLICATION_ID:
        raise Damage(f"{DATABASE} is empty, or another program's")
    stored_format = pragma("user_version")
    if stored_format > migrations.current_format():
        raise DataDirError(
            f"The data directory {folder} has format {stored_format}, which is newer than this "
            f"version's {migrations.current_format()}. "
            "Upgrade mock-computer, or use another folder."
        )
    if (verdict := copy.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise Damage(verdict)
    if copy.execute("PRAGMA foreign_key_check").fetchone():
        raise Damage("there are events without a log")
    for name, function in migrations.FUNCTIONS.items():
        copy.create_function(name, -1, function)
    copy.executescript(migrations.upgrade_script(stored_format))
    records = copy.execute("SELECT key, kind, body FROM records ORDER BY position")
    events = copy.execute(
        "SELECT key, id, events.body FROM events JOIN records ON position = log ORDER BY log, id"
    )
    return Contents(
        stored_format, list(map(RecordRow._make, records)), list(map(EventRow._make, events))
    )
