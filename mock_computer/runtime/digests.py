"""The SHA-256 of a file, computed without stalling the server."""

import asyncio
import hashlib
import os
from io import BufferedReader
from typing import BinaryIO, cast

_LARGE_BYTES = 1024 * 1024
_REMEMBERED = 256
# Of large files only, which clients read in many ranges.
_known: dict[tuple[int, ...], str] = {}


async def sha256_of(file: BinaryIO) -> str:
    """The file must be at its start, and is left there."""
    status = os.fstat(file.fileno())
    if status.st_size <= _LARGE_BYTES:
        return _compute(file)
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if (digest := _known.get(version)) is None:
        digest = await asyncio.to_thread(_compute, file)
        if len(_known) >= _REMEMBERED:
            _known.clear()
        _known[version] = digest
    return digest


def _compute(file: BinaryIO) -> str:
    digest = hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
    file.seek(0)
    return digest
