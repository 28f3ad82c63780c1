"""A Computer's artifact store, which outlives its sandboxes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.records import Record

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.sandbox import Sandbox

LIMIT_BYTES = 1024**3


def check_path(path: str) -> str:
    controls = any(char < " " or "\x7f" <= char <= "\x9f" for char in path)
    if controls or len(path.encode()) > 900 or {"", ".", ".."} & set(path.split("/")):
        reason = "must be 1 to 900 bytes, without control characters or empty, . or .. segments."
        raise invalid("path", reason)
    return path


def full() -> Problem:
    return Problem(
        "artifact-too-large",
        "The artifact store has no room for this file. Delete other files first.",
    )


class Upload(Record):
    """A resumable upload. Its file grows as bytes arrive, and then becomes the object's content."""

    id: str
    parent: Computer
    path: str
    content_type: str
    metadata: dict[str, str]
    size: int | None
    finished_at: int | None = None
    generation: int = 0

    def attach(self) -> None:
        self.parent.store.uploads[self.id] = self
        self.writer: object = None  # the one request that may append


class StoredObject(Record):
    id: str  # the id of the upload or copy that made it, which names its file
    parent: Computer
    path: str
    content_type: str
    metadata: dict[str, str]
    size: int
    sha256: str | None  # none if it was stored in format 1 or 2
    generation: int
    updated_at: int

    def attach(self) -> None:
        self.parent.store.objects[self.path] = self
        self.parent.store.used += self.size

    def remove(self) -> None:
        del self.parent.store.objects[self.path]
        self.parent.store.used -= self.size
        self.forget()
        self.world.files_discarded.emit(self)


class Link(Record):
    """A public link to a path in the store. It stops working when its sandbox ends."""

    id: str
    parent: Sandbox
    path: str
    expires_at: int | None

    def attach(self) -> None:
        self.parent.links[self.id] = self

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= self.parent.clock.now()


class Store:
    def __init__(self, computer: Computer) -> None:
        self.computer = computer
        self.prefix = f"computers/{computer.id}/"
        self.objects: dict[str, StoredObject] = {}
        self.uploads: dict[str, Upload] = {}
        self.used = 0

    def get(self, path: str) -> StoredObject:
        if path not in self.objects:
            raise Problem("artifact-not-found", "The artifact store has no file at this path.")
        return self.objects[path]

    @property
    def limit(self) -> int:
        return self.computer.parent.options.store_limit

    @property
    def writable(self) -> bool:
        return self.used < self.limit

    def room_for(self, path: str) -> int:
        """As at Pine, the write that fills a store may exceed a small limit."""
        free = max(self.limit, LIMIT_BYTES) - self.used if self.writable else 0
        replaced = self.objects.get(path)
        return free + (replaced.size if replaced else 0)

    def check_room(self, path: str, size: int) -> None:
        if size > self.room_for(path):
            raise full()

    def start_upload(
        self, path: str, content_type: str, metadata: dict[str, str], size: int | None
    ) -> Upload:
        self.check_room(path, size or 0)
        return Upload(
            id=ids.random(),
            parent=self.computer,
            path=path,
            content_type=content_type,
            metadata=metadata,
            size=size,
        )

    def finish_upload(self, upload: Upload, size: int, sha256: str) -> None:
        self.check_room(upload.path, size)
        stored = self.put(
            upload.id, upload.path, size, sha256, upload.content_type, upload.metadata
        )
        upload.size, upload.finished_at = size, stored.updated_at
        upload.generation = stored.generation

    def put(
        self,
        file_id: str,
        path: str,
        size: int,
        sha256: str | None,
        content_type: str,
        metadata: dict[str, str],
    ) -> StoredObject:
        if replaced := self.objects.get(path):
            replaced.remove()
        self.computer.store_writes += 1
        return StoredObject(
            id=file_id,
            parent=self.computer,
            path=path,
            content_type=content_type,
            metadata=metadata,
            size=size,
            sha256=sha256,
            generation=self.computer.store_writes,
            updated_at=self.computer.parent.clock.now(),
        )

    def listing(self, prefix: str, delimiter: str) -> list[tuple[str, StoredObject | None]]:
        """Full names in order. Those folded into a folder at `delimiter` have no object."""
        entries: dict[str, StoredObject | None] = {}
        for path, stored in self.objects.items():
            if (name := self.prefix + path).startswith(prefix):
                if delimiter and (fold := name.find(delimiter, len(prefix))) >= 0:
                    entries[name[: fold + len(delimiter)]] = None
                else:
                    entries[name] = stored
        return sorted(entries.items(), key=lambda entry: entry[0])

    def clear(self) -> None:
        for record in (*self.objects.values(), *self.uploads.values()):
            record.forget()
        self.objects.clear()
        self.uploads.clear()
        self.used = 0
        self.computer.world.files_discarded.emit(self.computer)
