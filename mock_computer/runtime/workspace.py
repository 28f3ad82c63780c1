"""A session's directory: its working files, its attachments, its secrets file and its shell."""

import asyncio
import os
import shlex
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from mock_computer.domain.artifacts import Artifact
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.results import FileRef
from mock_computer.domain.session import Session
from mock_computer.runtime.disk import CHUNK, Disk, Staged, content_type_of
from mock_computer.runtime.shell import Shell, Shells


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    status: os.stat_result


class Workspace:
    def __init__(self, session: Session, disk: Disk, shells: Shells) -> None:
        self._session = session
        self._disk = disk
        folder = disk.session_folder(session)
        self._files = folder / "files"
        self._attachments = folder / "attachments"
        self._secrets_file = disk.secrets / f"{session.parent.id}.{session.id}"
        self._make_folders()
        self.shell: Shell = shells.open(session.name, folder, self._secrets_file)
        self.save_secrets()

    def _make_folders(self) -> None:
        # A command may have removed any of them, or put something else there.
        with suppress(FileExistsError):
            self._files.mkdir(parents=True)
        with suppress(FileExistsError):
            self._attachments.mkdir()
        with suppress(FileExistsError, NotADirectoryError):
            (self._files / "attachments").symlink_to("../attachments")

    def remove_secrets(self) -> None:
        self._secrets_file.unlink(missing_ok=True)

    def save_secrets(self) -> None:
        values = self._session.secrets.values
        lines = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in values.items())
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        with os.fdopen(os.open(self._secrets_file, flags, 0o600), "w", encoding="utf-8") as file:
            file.write(lines)
        self.shell.hand_over(self._secrets_file)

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
        with suppress(OSError):
            # Non-blocking, or opening a FIFO would stall the server.
            descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fdopen(descriptor, "rb")
            os.close(descriptor)
        raise Problem("file-not-found", "No regular file has that path. `files/list` shows them.")

    def listing(self, path: str, pattern: str) -> list[Entry]:
        try:
            folder = self._resolve(path)
            names = sorted(child.name for child in folder.iterdir())
        except OSError:
            raise Problem("file-not-found", "No folder has that path. List its parent.") from None
        entries = []
        for name in names:
            if pattern and not fnmatchcase(name, pattern):
                continue
            relative = str(PurePosixPath(path, name))
            with suppress(OSError, Problem):  # it has vanished, or is a link that leads outside
                real = self._resolve(relative)
                if real != self._attachments or any(real.iterdir()):
                    shown = os.fsencode(relative).decode(errors="replace")
                    entries.append(Entry(shown, real.stat()))
        return entries

    def write(self, path: str, data: bytes) -> bool:
        """Writes a working file, and tells whether it is new. Raises Problem or OSError."""
        real = self._resolve(path, attachments=False)
        new = [place for place in (real, *real.parents) if not place.exists()]
        with self._disk.staging() as staged:
            staged.write(data)
            staged.move_to(real)
        for place in (real, *new):
            self.shell.hand_over(place)
        return real in new

    def attach(self, name: str, staged: Staged) -> None:
        self._make_folders()
        destination = self._resolve("../attachments") / name
        try:
            staged.move_to(destination)
        except OSError as error:
            detail = f"That name can't be written: {error.strerror}. Pick another."
            raise Problem("invalid-filename", detail) from None
        self.shell.hand_over(destination)
        self._session.add_attachment(name)

    def modified_at(self, status: os.stat_result) -> int:
        clock = self._session.clock
        return clock.now() if clock.manual else status.st_mtime_ns // 1_000_000

    async def deliver(self, paths: Iterable[str], turn_id: str) -> tuple[FileRef, ...]:
        """Copies each named regular file of the working directory into an artifact."""
        session, copies, delivered = self._session, [], []
        redaction = (session.work or session.secrets).redaction()
        for path in dict.fromkeys(os.path.normpath(path) for path in paths):
            try:
                source = self.open(path, attachments=False)
            except Problem:
                continue
            with source, self._disk.staging() as staged:
                modified_at = self.modified_at(os.fstat(source.fileno()))
                await asyncio.to_thread(shutil.copyfileobj, source, staged, CHUNK)
                if session.removed:
                    return ()
                blob = staged.keep_in(self._disk.blob_folder(session))
            copies.append((path, blob, modified_at))
        # All in one commit with the result, or a new start after a kill would deliver some twice.
        for path, blob, modified_at in copies:
            shown, content_type = redaction.text(path), content_type_of(path)
            Artifact.register(
                session,
                "agent",
                PurePosixPath(shown).name,
                content_type,
                blob,
                turn_id=turn_id,
                source_path=shown,
            )
            delivered.append(FileRef(path, content_type, blob.size, blob.sha256, modified_at))
        return tuple(delivered)
