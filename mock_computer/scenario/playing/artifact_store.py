"""The agent's use of the artifact store, as far as its session's `artifact_access` allows."""

from collections.abc import Iterable
from typing import Literal

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import StoredRef
from mock_computer.domain.session import Session
from mock_computer.domain.store import check_path
from mock_computer.runtime.disk import Disk

MAX_READ = 16 * 1024 * 1024


def check(session: Session, path: str, needs: Literal["read_only", "read_write"]) -> None:
    if session.store_access not in (needs, "read_write"):
        detail = (
            f"The agent may not {'read' if needs == 'read_only' else 'write'} the artifact store. "
            f"Create the session with `artifact_access: {needs}`; it has `{session.store_access}`."
        )
        raise Problem("feature-disabled", detail)
    check_path(path)


def read(disk: Disk, session: Session, path: str) -> str:
    check(session, path, "read_only")
    stored = session.parent.computer.store.objects.get(path)
    if stored is None:
        raise Problem("artifact-not-found", f"The artifact store has no `{path}`.")
    if stored.size > MAX_READ:
        raise Problem("artifact-too-large", f"`{path}` is over 16 MiB, which a step can't read.")
    return disk.read_intact(stored).decode(errors="replace")


def references(session: Session, paths: Iterable[str]) -> tuple[StoredRef, ...]:
    """The stored files for a result. Missing ones are left out."""
    computer, found = session.parent.computer, []
    for path in dict.fromkeys(paths):
        check(session, path, "read_only")
        if path in computer.store.objects:
            found.append(StoredRef(computer.id, path))
    return tuple(found)
