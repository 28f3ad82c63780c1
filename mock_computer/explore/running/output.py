"""Collects a run's output: its stdout, and the files in its scratch folder."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from mock_computer.domain.operations import DOWNLOADS
from mock_computer.history.project import History
from mock_computer.hosting.capture import STDOUT_KEPT
from mock_computer.web.outcome import BODY_KEPT

_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_COMPANIONS = ("wal", "shm", "journal")  # after the database's name and a hyphen
_LARGEST_TEXT = STDOUT_KEPT


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A part of the output that has no lines to compare."""

    why: str  # with the remedy
    digest: str = ""  # if this is the same as in the clean runs, the part says nothing new


@dataclass(slots=True)
class Output:
    parts: dict[str, list[str]] = field(default_factory=dict)  # lines, by the part's name
    stderr: list[str] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    # Files that hold what the server sent, and so no word of the client's.
    downloads: set[str] = field(default_factory=set)
    sizes: dict[str, int] = field(default_factory=dict)  # of all files

    def add_stream(self, name: str, data: bytes | bytearray, scratch: Path) -> None:
        self.parts[name] = lines_of(data.decode(errors="replace"), scratch)
        if len(data) >= STDOUT_KEPT:
            size = STDOUT_KEPT >> 20
            self.unreadable.append(Unreadable(f"{name} has more than {size} MiB. Print less."))

    def add_files(self, scratch: Path, histories: Iterable[History]) -> None:
        received = _Received(histories)
        paths = (Path(folder, name) for folder, _, names in os.walk(scratch) for name in names)
        for path in sorted(paths):
            name = str(path.relative_to(scratch))
            try:
                # Opening a database may remove its companions.
                if path.is_file() and not _is_sqlite_companion(path):
                    self._add_file(name, path, scratch, received)
            except (OSError, sqlite3.Error) as error:
                self.unreadable.append(Unreadable(f"{name} can't be read: {error}."))

    def _add_file(self, name: str, path: Path, scratch: Path, received: "_Received") -> None:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            self.sizes[name] = size = file.tell()
            file.seek(0)
            content = file.read(min(size, _LARGEST_TEXT))
        start = content[:BODY_KEPT]
        if digest in received.digests or (size, start) in received.whole:
            self.downloads.add(name)
        elif size and start in received.broken:
            pass  # a part of a download, or an error page
        elif content.startswith(_SQLITE_HEADER):
            self.parts[name] = [row.replace(str(scratch), "$SCRATCH") for row in _rows(path)]
        elif b"\0" in content or size > _LARGEST_TEXT:
            what = "too large" if size > _LARGEST_TEXT else "a binary file"
            remedy = "Print the job's outcome on stdout too, or keep that file in another folder."
            why = f"{name} is {what}, which can't be compared. {remedy}"
            self.unreadable.append(Unreadable(why, digest))
        else:
            self.parts[name] = lines_of(content.decode(errors="replace"), scratch)


class _Received:
    """The bodies of a run's downloads. The history keeps the start of each."""

    def __init__(self, histories: Iterable[History]) -> None:
        self.digests: set[str] = set()  # of artifacts
        self.whole: set[tuple[int, bytes]] = set()  # sizes and starts of the others
        self.broken: set[bytes] = set()
        for history in histories:
            for session in history.sessions.values():
                self.digests |= session.saved_digests
            for request in history.requests:
                if request.operation in DOWNLOADS and (delivery := request.delivery).status:
                    if not request.succeeded:
                        self.broken.add(delivery.body)
                    elif request.operation != "artifacts.read":
                        self.whole.add((delivery.size, delivery.body))


def lines_of(text: str, scratch: Path) -> list[str]:
    """A line that is redrawn, such as a progress bar, is kept as it ends up, after a `\\r`."""
    text = text.replace(str(scratch), "$SCRATCH")
    lines = (line.rstrip("\r") for line in text.removesuffix("\n").split("\n"))
    return [line[max(line.rfind("\r"), 0) :] for line in lines]


def _is_sqlite_companion(path: Path) -> bool:
    database, _, ending = str(path).rpartition("-")
    return ending in _SQLITE_COMPANIONS and Path(database).is_file()


def _rows(path: Path) -> Iterator[str]:
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = bytes
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        for table in sorted(name.decode() for (name,) in database.execute(tables).fetchall()):
            rows = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            columns = [column[0] for column in rows.description]
            for row in rows:
                cells = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in row)
                listed = ", ".join(f"{c}={cell}" for c, cell in zip(columns, cells, strict=True))
                yield f"{table}: {listed}"
