"""Keeps the real files, shells and timers in step with the domain, by listening to its signals."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mock_computer.domain.artifacts import Artifact, Orphan
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import ProjectState
from mock_computer.domain.records import Record
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.world import World
from mock_computer.runtime.clock_driver import ClockDriver
from mock_computer.runtime.disk import Disk, StagedFile, content_type_of, link, remove_tree
from mock_computer.runtime.garbage import note_dropped
from mock_computer.runtime.shell import Shells
from mock_computer.runtime.workspace import Workspace, make_folders

if TYPE_CHECKING:
    from mock_computer.runtime.database import Database


class Machine:
    def __init__(
        self,
        world: World,
        root: Path,
        *,
        database: Database | None = None,
        shell_enabled: bool = True,
        isolate: bool = False,
        unconfined: bool = False,
    ) -> None:
        self.world = world
        self.database = database
        self.shell_enabled = shell_enabled
        self.disk = Disk(root)
        self._shells = Shells(self.disk, isolate=isolate, unconfined=unconfined)
        if database:
            self._shells.stop_strays()
        self._clock_drivers: dict[ProjectState, ClockDriver] = {}
        self._workspaces: dict[Session, Workspace] = {}
        self._removals: set[asyncio.Task[None]] = set()
        self._awaiting_commit: list[Path] = []  # to remove, once no stored record needs them

        world.session_opening.connect(self._make_session_folders)
        world.secrets_adding.connect(self._write_secrets)
        world.project_opened.connect(self._open_project)
        world.project_closed.connect(self._close_project)
        world.session_opened.connect(self._open_session)
        world.session_closed.connect(self._close_session)
        world.secrets_dropped.connect(lambda session: self.workspace(session).secrets_file.clear())
        world.shells_stopped.connect(self._stop_shells)
        world.files_discarded.connect(self._discard_files)
        for project in world.projects.values():
            self._open_project(project)
        for sandbox in world.sandboxes.values():
            for session in sandbox.sessions.values():
                with suppress(OSError):  # one session's folder must not keep the server down
                    self._make_session_folders(sandbox, session.id)
                self._open_session(session)

    def clock_driver(self, project: ProjectState) -> ClockDriver:
        return self._clock_drivers[project]

    def workspace(self, session: Session) -> Workspace:
        session.check_alive()
        return self._workspaces[session]

    def land_download(
        self, sandbox: Sandbox, session: Session | None, filename: str, data: bytes
    ) -> Artifact | Orphan:
        with self.disk.staging() as staged:
            staged.write(data)
            return self.start_download(sandbox, session, filename, staged)()

    def start_download(
        self, sandbox: Sandbox, session: Session | None, filename: str, staged: StagedFile
    ) -> Callable[[], Artifact | Orphan]:
        """Keeps a browser download. What it returns lands it, and can't fail: with the session
        if that still lives, or else as an orphan."""
        content_type = content_type_of(filename)
        blob = staged.keep_in(self.disk.blob_folder(sandbox))
        as_orphan = self.disk.blob_folder(sandbox) / blob.name
        if session:
            try:
                link(as_orphan, self.disk.blob_folder(session) / blob.name)
            except OSError:
                remove_tree(as_orphan)
                raise

        def land() -> Artifact | Orphan:
            if session is None or session.removed:
                return Orphan.register(sandbox, filename, blob)
            remove_tree(as_orphan)
            return Artifact.register(session, "download", filename, content_type, blob)

        return land

    def claim(self, orphan: Orphan, session: Session, filename: str) -> Artifact:
        content_type = content_type_of(filename)
        # A second name, so that the bytes are found whichever record a crash leaves.
        link(self.disk.existing_file_of(orphan), self.disk.blob_folder(session) / orphan.blob.name)
        orphan.remove()
        return Artifact.register(session, "download", filename, content_type, orphan.blob)

    async def files_removed(self) -> None:
        """Waits until what has been discarded so far is off the disk."""
        if self._removals:
            await asyncio.wait(self._removals)

    async def close(self) -> None:
        for clock_driver in self._clock_drivers.values():
            clock_driver.stop()
        self._stop_shells(list(self._workspaces))
        await self.files_removed()
        if self._awaiting_commit:
            await self._remove([])
        self.disk.wipe_passing_files()

    def _open_project(self, project: ProjectState) -> None:
        self._clock_drivers[project] = ClockDriver(project.clock)

    def _close_project(self, project: ProjectState) -> None:
        self._clock_drivers.pop(project).stop()
        # The history reports the rest when it drops it. A scenario is kept as text, and parsed.
        note_dropped(2 * sum(len(added.text) for added in project.scenarios.values()))

    def _make_session_folders(self, sandbox: Sandbox, session_id: str) -> None:
        self.disk.restore()
        make_folders(self.disk.session_folder(sandbox, session_id))

    def _write_secrets(self, session: Session, added: Mapping[str, str]) -> None:
        self.disk.restore()
        self.workspace(session).secrets_file.replace({**session.secrets.values, **added})

    def _open_session(self, session: Session) -> None:
        self._workspaces[session] = Workspace(session, self.disk, self._shells)

    def _close_session(self, session: Session) -> None:
        workspace = self._workspaces.pop(session)
        remove_tree(workspace.secrets_file.path)
        self._shells.close(workspace.shell)

    def _stop_shells(self, sessions: list[Session]) -> None:
        self._shells.stop(self._workspaces[session].shell for session in sessions)

    def _discard_files(self, record: Record) -> None:
        if not (isinstance(record, Sandbox) and record.parent.removed):  # its project's go whole
            removal = asyncio.create_task(self._remove(self.disk.everything_of(record)))
            self._removals.add(removal)
            removal.add_done_callback(self._removals.discard)

    async def _remove(self, paths: list[Path]) -> None:
        if self.database:
            paths, self._awaiting_commit = self._awaiting_commit + paths, []
            try:
                await self.database.committed()
            except Problem:
                self._awaiting_commit += paths
                return
        for path in paths:
            if os.path.lexists(path):
                await asyncio.to_thread(remove_tree, path)
