"""Gives the domain its real counterparts, and keeps them in step through the world's signals."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from mock_computer.domain.artifacts import Artifact, Orphan
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import Project
from mock_computer.domain.records import Record
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.world import World
from mock_computer.runtime.disk import Disk, content_type_of, remove_tree
from mock_computer.runtime.pace import ClockDriver
from mock_computer.runtime.shell import Shells
from mock_computer.runtime.workspace import Workspace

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
    ) -> None:
        self.world = world
        self.database = database
        self.shell_enabled = shell_enabled
        self.disk = Disk(root)
        self._shells = Shells(self.disk.root, self.disk.scratch, isolate=isolate)
        if database:
            self._shells.stop_strays()
        self._clock_drivers: dict[Project, ClockDriver] = {}
        self._workspaces: dict[Session, Workspace] = {}
        self._removals: set[asyncio.Task[None]] = set()

        world.project_opened.connect(self._open_project)
        world.project_closed.connect(lambda project: self._clock_drivers.pop(project).stop())
        world.session_opened.connect(self._open_session)
        world.session_closed.connect(self._close_session)
        world.secrets_changed.connect(lambda session: self.workspace(session).save_secrets())
        world.shells_stopped.connect(self._stop_shells)
        world.files_discarded.connect(self._discard_files)
        for project in world.projects.values():
            self._open_project(project)
        for sandbox in world.sandboxes.values():
            for session in sandbox.sessions.values():
                self._open_session(session)

    def pace(self, project: Project) -> ClockDriver:
        return self._clock_drivers[project]

    def workspace(self, session: Session) -> Workspace:
        session.check_alive()
        return self._workspaces[session]

    def land_download(
        self, sandbox: Sandbox, session: Session | None, filename: str, data: bytes
    ) -> Artifact | Orphan:
        """Registers a browser download with a live session, or else as an orphan."""
        owner = session if session and not session.removed else sandbox
        with self.disk.staging() as staged:
            staged.write(data)
            blob = staged.keep_in(self.disk.blob_folder(owner))
        if isinstance(owner, Sandbox):
            return Orphan.register(owner, filename, blob)
        return Artifact.register(owner, "download", filename, content_type_of(filename), blob)

    def claim(self, orphan: Orphan, session: Session, filename: str) -> Artifact:
        folder = self.disk.blob_folder(session)
        folder.mkdir(exist_ok=True)
        # A second name, so that the bytes are found whichever record a crash leaves.
        (folder / orphan.blob.name).hardlink_to(self.disk.file_of(orphan))
        orphan.remove()
        content_type = content_type_of(filename)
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
        self.disk.wipe_passing_files()

    def _open_project(self, project: Project) -> None:
        self._clock_drivers[project] = ClockDriver(project.clock)

    def _open_session(self, session: Session) -> None:
        self._workspaces[session] = Workspace(session, self.disk, self._shells)

    def _close_session(self, session: Session) -> None:
        workspace = self._workspaces.pop(session)
        workspace.remove_secrets()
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
            try:
                await self.database.committed()
            except Problem:
                return  # the stored records still need these files
        for path in paths:
            if path.exists():
                await asyncio.to_thread(remove_tree, path)
