"""Artifacts and orphan downloads, which are copies of files that never change."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.records import Record

if TYPE_CHECKING:
    from mock_computer.domain.sandbox import Sandbox
    from mock_computer.domain.session import Session

Origin = Literal["agent", "upload", "download"]


@dataclass(frozen=True, slots=True)
class Blob:
    """Bytes on disk that never change. `name` is unique within their owner's folder."""

    name: str
    size: int
    sha256: str


def check_filename(name: str) -> str:
    forbidden = any(char in "/\\\x7f" or char < " " for char in name)
    if forbidden or name in ("", ".", "..") or len(name.encode()) > 255:
        detail = "Send one file name of at most 255 bytes, without folders or control characters."
        raise Problem("invalid-filename", detail)
    return name


class Artifact(Record):
    id: str
    parent: Session
    filename: str
    content_type: str
    blob: Blob
    origin: Origin
    created_at: int
    turn_id: str | None = None
    source_path: str | None = None  # where an agent's output lay in the working directory

    def attach(self) -> None:
        self.parent.artifacts[self.id] = self

    @classmethod
    def register(
        cls,
        session: Session,
        origin: Origin,
        filename: str,
        content_type: str,
        blob: Blob,
        *,
        turn_id: str | None = None,
        source_path: str | None = None,
    ) -> Artifact:
        artifact = cls(
            id=ids.derived("art", session.id, len(session.artifacts)),
            parent=session,
            filename=filename,
            content_type=content_type,
            blob=blob,
            origin=origin,
            created_at=session.clock.now(),
            turn_id=turn_id,
            source_path=source_path,
        )
        session.world.artifact_registered.emit(artifact)
        return artifact


def newest_first(session: Session, turn_id: str | None = None) -> list[Artifact]:
    artifacts = reversed(session.artifacts.values())
    return [artifact for artifact in artifacts if not turn_id or artifact.turn_id == turn_id]


class Orphan(Record):
    id: str
    parent: Sandbox
    filename: str
    blob: Blob

    def attach(self) -> None:
        self.parent.orphans[self.id] = self

    @classmethod
    def register(cls, sandbox: Sandbox, filename: str, blob: Blob) -> Orphan:
        sandbox.download_count += 1
        guid = ids.derived("dl", sandbox.computer_id, sandbox.attach_epoch, sandbox.download_count)
        return cls(id=guid, parent=sandbox, filename=filename, blob=blob)

    def remove(self) -> None:
        del self.parent.orphans[self.id]
        self.forget()
        self.world.files_discarded.emit(self)
