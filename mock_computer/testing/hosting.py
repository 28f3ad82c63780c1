"""What `run` and `sweep` share: a server, and a user's command in a project of its own."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from mock_computer.settings import Settings
from mock_computer.testing.background import BackgroundServer
from mock_computer.testing.client import MockComputer, Project

Fault = Mapping[str, Any]


class LaunchError(Exception):
    """The command can't be started. `status` is what a shell would exit with."""

    def __init__(self, program: str, cause: OSError) -> None:
        super().__init__(f"Can't run `{program}`: {cause.strerror}.")
        self.status = 127 if isinstance(cause, FileNotFoundError) else 126


@dataclass(frozen=True, slots=True)
class Host:
    server: MockComputer
    command: Sequence[str]
    proxy: bool | None

    def prepare(self, faults: Sequence[Fault]) -> Project:
        project = self.server.project()
        for fault in faults:
            project.fault(**fault)
        return project

    def trace(self, project: Project) -> dict[str, Any]:
        return dict(project._admin.call("GET", f"/internal/projects/{project.id}/trace"))

    @contextmanager
    def launch(self, project: Project, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """On leaving, ends the command and whatever it started."""
        environment = os.environ | project._env(proxy=self.proxy)
        try:
            process = subprocess.Popen(self.command, env=environment, **options)
        except OSError as error:
            raise LaunchError(self.command[0], error) from None
        try:
            yield process
        finally:
            _end_family(process, project.id)
            process.wait()


@contextmanager
def hosting(settings: Settings, command: Sequence[str], proxy: bool | None) -> Iterator[Host]:
    background = BackgroundServer(replace(settings, takes_scenario_folders=True))
    try:
        with MockComputer.connect(background.url) as server:
            yield Host(server, command, proxy)
    finally:
        background.stop()


def _end_family(command: "subprocess.Popen[bytes]", project_id: str) -> None:
    """A process is the command's if it carries the project's id, or descends from one that is."""
    running = command.pid if command.poll() is None else None
    ended: set[psutil.Process] = set()
    while True:
        found: set[psutil.Process] = set()
        for process in map(_process, psutil.pids()):
            with suppress(psutil.Error, OSError):
                if process and (
                    process.pid == running
                    or process.environ().get("MOCK_COMPUTER_PROJECT") == project_id
                ):
                    found.update([process, *process.children(recursive=True)])
        if found <= ended:  # and so nothing was forked behind the last scan's back
            return
        for process in found - ended:
            with suppress(psutil.Error):
                process.kill()
        ended |= found


def _process(pid: int) -> psutil.Process | None:
    try:
        return psutil.Process(pid)
    except psutil.Error:
        return None
