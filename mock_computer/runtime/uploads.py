"""Writes uploads to the artifact store. The length of the file is the progress of an upload."""

from collections.abc import AsyncIterable
from pathlib import Path

from mock_computer.domain.computer import Computer
from mock_computer.domain.problems import Problem
from mock_computer.domain.store import Upload
from mock_computer.runtime.digests import sha256_of
from mock_computer.runtime.disk import Disk, StagedFile, content_type_of


def keep(disk: Disk, computer: Computer, path: str, staged: StagedFile) -> None:
    """Puts a whole file into the store at once."""
    computer.store.check_room(path, staged.size)
    content_type = content_type_of(path)
    blob = staged.keep_in(disk.store_folder(computer))
    computer.store.put(blob.name, path, blob.size, blob.sha256, content_type, {})


def progress(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _ensure(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()


async def append(upload: Upload, file: Path, start: int, chunks: AsyncIterable[bytes]) -> None:
    """Adds what is new of bytes that begin at `start`."""
    # A client may resume while its earlier request still hangs. The later one wins.
    upload.writer = writer = object()
    _ensure(file)
    with file.open("ab") as target:
        repeated = target.tell() - start
        async for chunk in chunks:
            _check_writer(upload, writer)
            target.write(chunk[repeated:])  # buffered, since a raw write may stop short
            target.flush()
            repeated = max(repeated - len(chunk), 0)


async def finish(upload: Upload, file: Path, size: int) -> None:
    """Makes a stored object of an upload whose bytes have all arrived."""
    upload.writer = writer = object()
    _ensure(file)
    with file.open("rb") as source:
        sha256 = await sha256_of(source)
    _check_writer(upload, writer)
    upload.parent.store.finish_upload(upload, size, sha256)


def _check_writer(upload: Upload, writer: object) -> None:
    if upload.removed or upload.parent.parent.removed:
        raise Problem("not-found", "This upload's Computer was deleted meanwhile.")
    if upload.writer is not writer or upload.finished_at is not None:
        raise Problem("precondition-failed", "A later request has taken this upload over.")
