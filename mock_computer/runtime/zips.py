"""Zip archives that are made while they are sent."""

import io
import time
import zipfile
from collections.abc import Generator, Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath

from mock_computer.runtime.disk import CHUNK


class _ZipBuffer(io.RawIOBase):
    def __init__(self) -> None:
        self._pending = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._pending += data
        return len(data)

    def take(self) -> bytes:
        taken, self._pending = bytes(self._pending), bytearray()
        return taken


def archive(entries: Iterable[tuple[str, Path, int, int]]) -> Generator[bytes]:
    """From names, files, sizes and times in Unix milliseconds. Names that collide get a number."""
    outlet = _ZipBuffer()
    taken: set[str] = set()
    variants: dict[str, Iterator[str]] = {}
    with zipfile.ZipFile(outlet, "w") as zipped:
        for wanted, path, size, moment in entries:
            untried = variants.setdefault(wanted, _variants(wanted))
            name = next(name for name in untried if name.casefold() not in taken)
            taken.add(name.casefold())
            info = zipfile.ZipInfo.from_file(path, name)
            info.date_time = min(time.gmtime(moment // 1000)[:6], (2107, 12, 31, 0, 0, 0))
            info.external_attr = 0o100644 << 16
            # Java can't read an entry that is both streamed and uncompressed.
            info.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, zipped.open(info, "w") as target:
                while chunk := source.read(CHUNK // 4):
                    target.write(chunk)
                    yield outlet.take()
                if source.tell() < size:
                    raise EOFError(f"{path} was shortened while the zip was sent")
            if not size:  # or a run of empty files would never give way
                yield outlet.take()
    yield outlet.take()


def _variants(name: str) -> Iterator[str]:
    yield name
    path = PurePosixPath(name)
    yield from (f"{path.stem} ({number}){path.suffix}" for number in count(2))
