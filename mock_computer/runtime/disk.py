"""The layout of a server's files. Each is written whole or not at all, and checked when read."""

import errno
import hashlib
import logging
import os
import shutil
import stat
from collections.abc import AsyncIterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mock_computer.domain import ids
from mock_computer.domain.artifacts import Artifact, Blob, Orphan
from mock_computer.domain.computer import Computer
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import ProjectState
from mock_computer.domain.records import Record
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.store import StoredObject, Upload
from mock_computer.runtime.digests import sha256_of
from mock_computer.runtime.watcher import owner_id

if TYPE_CHECKING:
    from mimetypes import MimeTypes

log = logging.getLogger("mock_computer")

CHUNK = 256 * 1024
# What is wrong with the path itself, or with what lies there. Any other error is the machine's.
_PATH_ERRORS = {
    errno.EEXIST,
    errno.EILSEQ,
    errno.EISDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.ENXIO,  # a socket, on Linux
    errno.EOPNOTSUPP,  # a socket, on macOS
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MORE_TYPES = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".md": "text/markdown",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


@cache
def _known_types() -> "MimeTypes":
    from mimetypes import MimeTypes

    return MimeTypes()  # Python's own table, since the host's would make results differ


def content_type_of(filename: str) -> str:
    """The first call reads files, so it can fail."""
    suffix = Path(filename).suffix.lower()
    known = _MORE_TYPES.get(suffix) or _known_types().types_map[True].get(suffix)
    return known or "application/octet-stream"


def is_about_path(error: OSError) -> bool:
    return error.errno in _PATH_ERRORS


def link(source: Path, destination: Path) -> None:
    """Gives bytes that never change a second name, which a killed server may have given already."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        destination.hardlink_to(source)


def remove_tree(path: Path) -> None:
    """Removes a file or a folder, even one that a command made read-only.

    It never raises: nothing refers to the path any more, so failing only costs room.
    """
    try:
        _remove_tree(path)
    except OSError as error:
        log.warning("%s can't be removed: %s.", path, error.strerror)


def _remove_tree(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                with suppress(OSError):
                    if not folder.is_symlink():
                        folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def _damaged(record: Artifact | Orphan | StoredObject, path: Path, state: str) -> Problem:
    if isinstance(record, StoredObject):
        name = f"The stored object `{record.path}`"
    else:
        name = f"The {'download' if isinstance(record, Orphan) else 'artifact'} {record.id}"
        name += f" (`{record.filename}`)"
    log.error("A stored file is damaged: %s %s.", path, state)
    detail = f"{name} is damaged: its file on the server {state}. The server's log has its path."
    return Problem("artifact-error", detail)


class StagedFile:
    """A file that is being written out of sight."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.size = 0
        self._file = file
        self._digest = hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self._digest.update(data)
        self.size += len(data)

    async def receive(self, chunks: AsyncIterable[bytes]) -> None:
        async for chunk in chunks:
            self.write(chunk)

    def move_to(self, destination: Path) -> None:
        self._file.close()  # which is where a full disk may first show
        if not self.path.exists():  # or the error would seem to be about the destination
            raise OSError(errno.ESTALE, "Its temporary folder was cleaned during the write")
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.path.replace(destination)

    def keep_in(self, folder: Path) -> Blob:
        os.fchmod(self._file.fileno(), 0o444)
        self.move_to(folder / self.path.name)
        return Blob(self.path.name, self.size, self._digest.hexdigest())


class Disk:
    """The layout. Blobs lie outside session folders, so that no command changes one by accident."""

    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, exist_ok=True)
        self.root = root.resolve()
        self._owner = root.stat().st_uid
        self.scratch = self.root / "tmp"
        # Named for this process, so that its watcher can't remove the secrets of the next server.
        self.secrets = self.root / "secrets" / owner_id()
        self.wipe_passing_files()
        self.restore()

    def restore(self) -> None:
        """Call it before making a file, since the temporary folder may have been cleaned."""
        with suppress(FileExistsError):
            self.root.mkdir(mode=0o700, parents=True)
        if self.root.lstat().st_uid not in (self._owner, os.geteuid()):
            raise PermissionError(errno.EPERM, "Another user has replaced the server's folder")
        for folder in (self.scratch, self.secrets.parent, self.secrets):
            with suppress(FileExistsError):
                folder.mkdir(mode=0o700)

    def wipe_passing_files(self) -> None:
        remove_tree(self.scratch)
        remove_tree(self.secrets.parent)

    @contextmanager
    def staging(self) -> Iterator[StagedFile]:
        self.restore()
        path = self.scratch / ids.random(size=12)
        try:
            with path.open("wb") as file:
                yield StagedFile(path, file)
        finally:
            remove_tree(path)

    def session_folder(self, sandbox: Sandbox, session_id: str) -> Path:
        return self.root.joinpath(sandbox.parent.life, sandbox.id, session_id)

    def blob_folder(self, owner: Session | Sandbox) -> Path:
        if isinstance(owner, Session):
            return self.blob_folder(owner.parent) / owner.id
        return self.root.joinpath(owner.parent.life, "blobs", owner.id)

    def store_folder(self, computer: Computer) -> Path:
        return self.root.joinpath(computer.parent.life, "store", computer.id)

    def file_of(self, record: Artifact | Orphan | StoredObject | Upload) -> Path:
        if isinstance(record, Artifact | Orphan):
            return self.blob_folder(record.parent) / record.blob.name
        return self.store_folder(record.parent) / record.id

    async def open_intact(self, record: Artifact | StoredObject) -> BinaryIO:
        """Opens a stored file. Refuses it unless it has exactly the bytes that were stored."""
        file = self.existing_file_of(record).open("rb")
        try:
            self._check_digest(record, await sha256_of(file))
        except BaseException:
            file.close()
            raise
        return file

    def read_intact(self, record: StoredObject) -> bytes:
        """Like `open_intact`, for a file that is small enough to read at once."""
        data = self.existing_file_of(record).read_bytes()
        self._check_digest(record, hashlib.sha256(data).hexdigest())
        return data

    def _check_digest(self, record: Artifact | StoredObject, digest: str) -> None:
        stored = record.sha256 if isinstance(record, StoredObject) else record.blob.sha256
        if stored not in (digest, None):
            raise _damaged(record, self.file_of(record), "has other bytes than were stored")

    def existing_file_of(self, record: Artifact | Orphan | StoredObject) -> Path:
        """Checks only the size. That is enough for a copy, which inherits the digest."""
        path = self.file_of(record)
        stored = record.size if isinstance(record, StoredObject) else record.blob.size
        try:
            size = path.stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            raise _damaged(record, path, "is missing") from None
        if size != stored:
            raise _damaged(record, path, f"has {size} bytes, where {stored} were stored")
        return path

    def everything_of(self, record: Record) -> list[Path]:
        match record:
            case ProjectState():
                return [self.root / record.life]
            case Computer():
                return [self.store_folder(record)]
            case Sandbox():
                return [self.root / record.parent.life / record.id, self.blob_folder(record)]
            case Session():
                return [self.session_folder(record.parent, record.id), self.blob_folder(record)]
        assert isinstance(record, Orphan | StoredObject)
        return [self.file_of(record)]
