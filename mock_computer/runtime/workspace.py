"""A session's directory: its working files, its attachments, its secrets file and its shell."""

import asyncio
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from mock_computer.domain.artifacts import Artifact, Blob
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import DeliveredFile
from mock_computer.domain.session import Session
from mock_computer.runtime.disk import (
    CHUNK,
    Disk,
    StagedFile,
    content_type_of,
    is_about_path,
    remove_tree,
)
from mock_computer.runtime.secrets_file import SecretsFile
from mock_computer.runtime.shell import Shell, Shells


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    status: os.stat_result


def make_folders(session_folder: Path) -> None:
    """A command may have removed any of them, or put something else there."""
    files = session_folder / "files"
    with suppress(FileExistsError):
        files.mkdir(parents=True)
    with suppress(FileExistsError):
        (session_folder / "attachments").mkdir()
    with suppress(FileExistsError, NotADirectoryError):
        if not files.is_symlink():  # or the server would write wherever a command pointed it
            (files / "attachments").symlink_to("../attachments")


@contextmanager
def _bad_path_as(slug: str, detail: str) -> Iterator[None]:
    """`{reason}` in the detail is the system's. The machine's own failures pass as they are."""
    try:
        yield
    except OSError as error:
        if not is_about_path(error):
            raise
        raise Problem(slug, detail.format(reason=error.strerror)) from None


class Workspace:
    """Making one touches no file, so it can't fail."""

    def __init__(self, session: Session, disk: Disk, shells: Shells) -> None:
        self._session = session
        self._disk = disk
        folder = disk.session_folder(session.parent, session.id)
        self._files = folder / "files"
        self._attachments = folder / "attachments"
        self.secrets_file = SecretsFile(disk.secrets / f"{session.parent.id}.{session.id}")
        self.shell: Shell = shells.open(session.name, folder, self.secrets_file)

    def _resolve(self, path: str, *, attachments: bool = True) -> Path:
        roots = (self._files, self._attachments) if attachments else (self._files,)
        if "\0" not in path and not path.startswith("/"):
            with suppress(RecursionError):  # from a chain of links that no system would follow
                real = Path(os.path.realpath(self._files / path))
                # `realpath` gives up at a loop, and so leaves `link` unresolved in `loop/../link`.
                if any(map(real.is_relative_to, roots)) and os.path.realpath(real) == str(real):
                    return real
        raise invalid("path", "must stay inside the working directory. Give a relative path.")

    def open(self, path: str, *, attachments: bool = True) -> BinaryIO:
        real = self._resolve(path, attachments=attachments)
        missing = "file-not-found", "No regular file has that path. `files/list` shows them."
        with _bad_path_as(*missing):
            # Non-blocking, or opening a FIFO would stall the server.
            flags = os.O_NOFOLLOW | os.O_NONBLOCK
            file = open(real, "rb", opener=lambda name, mode: os.open(name, mode | flags))  # noqa: SIM115
        try:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise Problem(*missing)
        except BaseException:
            file.close()
            raise
        return file

    def listing(self, path: str, pattern: str) -> Iterator[Entry]:
        """By name. Each is looked at only when it is asked for."""
        with _bad_path_as("file-not-found", "No folder has that path. List its parent."):
            folder = self._resolve(path)
            if folder == self._files and not os.path.lexists(folder):  # the next write remakes it
                return iter(())
            names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path costs more than a look)
        prefix = str(PurePosixPath(path, "_"))[:-1]
        wanted = (name for name in names if not pattern or fnmatchcase(name, pattern))
        return filter(None, (self._entry(f"{folder}/{name}", prefix + name) for name in wanted))

    def _entry(self, place: str, relative: str) -> Entry | None:
        with suppress(Problem), _bad_path_as("file-not-found", "It has vanished."):
            status = os.lstat(place)
            if stat.S_ISLNK(status.st_mode):
                real = self._resolve(relative)  # which refuses a link that leads outside
                if real == self._attachments and not any(real.iterdir()):
                    return None
                status = real.stat()
            return Entry(os.fsencode(relative).decode(errors="replace"), status)
        return None

    def check_inside(self, path: str) -> None:
        self._resolve(path, attachments=False)

    def check_writable(self, path: str) -> None:
        """Raises if the files that exist now would make `write` refuse the path."""
        real = self._resolve(path, attachments=False)
        with _bad_path_as("invalid-field", "{reason}."), suppress(FileNotFoundError):
            if stat.S_ISDIR(real.stat().st_mode):
                raise invalid("path", "names a folder. Add a file's name.")

    def write(self, path: str, staged: StagedFile) -> bool:
        """Writes a working file, and tells whether it is new."""
        real = self._resolve(path, attachments=False)
        self.shell.hand_over(staged.path)
        with _bad_path_as("invalid-field", "{reason}."):
            is_new = not real.exists()
            real.parent.mkdir(parents=True, exist_ok=True)
            for folder in real.parents:  # old ones too, which a failed write may have made
                if folder.is_relative_to(self._files):
                    self.shell.hand_over(folder)
            staged.move_to(real)
        return is_new

    def attach(self, name: str, staged: StagedFile) -> None:
        make_folders(self._files.parent)
        destination = self._resolve("../attachments") / name
        self.shell.hand_over(staged.path)
        with _bad_path_as(
            "invalid-filename", "That name can't be written: {reason}. Pick another."
        ):
            staged.move_to(destination)
        self._session.add_attachment(name)

    def modified_at(self, status: os.stat_result) -> int:
        clock = self._session.clock
        return clock.now() if clock.manual else status.st_mtime_ns // 1_000_000

    async def deliver(self, paths: Iterable[str], turn_id: str) -> tuple[DeliveredFile, ...]:
        """Copies each named regular file of the working directory into an artifact: all or none."""
        session, folder = self._session, self._disk.blob_folder(self._session)
        redaction = (session.work or session.secrets).redaction()
        copies: list[tuple[DeliveredFile, Blob]] = []
        try:
            for path in dict.fromkeys(os.path.normpath(path) for path in paths):
                if copy := await self._copy(path, folder):
                    copies.append(copy)
        except OSError:
            for _, blob in copies:
                remove_tree(folder / blob.name)
            raise
        if session.removed:
            return ()
        # All in one commit with the result, or a new start after a kill would deliver some twice.
        for file, blob in copies:
            shown = redaction.text(file.path)
            Artifact.register(
                session,
                "agent",
                PurePosixPath(shown).name,
                file.content_type,
                blob,
                turn_id=turn_id,
                source_path=shown,
            )
        return tuple(file for file, _ in copies)

    async def _copy(self, path: str, folder: Path) -> tuple[DeliveredFile, Blob] | None:
        try:
            source = self.open(path, attachments=False)
        except Problem:
            return None
        with source, self._disk.staging() as staged:
            content_type = content_type_of(path)
            modified_at = self.modified_at(os.fstat(source.fileno()))
            await asyncio.to_thread(shutil.copyfileobj, source, staged, CHUNK)
            if self._session.removed:
                return None
            blob = staged.keep_in(folder)
        return DeliveredFile(path, content_type, blob.size, blob.sha256, modified_at), blob
