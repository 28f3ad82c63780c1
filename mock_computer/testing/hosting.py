"""What `run` and `sweep` share: a server, and a user's command in a project of its own."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

from mock_computer.harness.audit.findings import Finding
from mock_computer.settings import Settings
from mock_computer.testing.admin import Admin, AdminError
from mock_computer.testing.background import BackgroundServer
from mock_computer.testing.client import Project, variables

Fault = Mapping[str, Any]


class HostingError(Exception):
    """The message is for the user, and `status` is what to exit with."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Aftermath:
    """What a project saw of the command."""

    findings: list[Finding]
    requests: list[dict[str, Any]]  # those that a fault could strike
    count: int  # of all requests
    dropped: int
    faults: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Host:
    admin: Admin
    command: Sequence[str]
    proxy: bool | None

    def prepare(self, faults: Sequence[Fault]) -> Project:
        project = Project(self.admin, self.admin.call("POST", "/projects", json={}))
        for fault in faults:
            project.fault(**fault)
        return project

    def conclude(self, project: Project) -> Aftermath:
        """Deletes the project."""
        try:
            findings, trace = project.audit(), self.admin.internal("GET", project.id, "trace")
            faults = self.admin.call("GET", f"/projects/{project.id}/faults")["faults"]
            project.delete()
        except AdminError:
            raise HostingError("The command deleted its project, and the audit with it.") from None
        return Aftermath(findings, trace["requests"], trace["count"], trace["dropped"], faults)

    @contextmanager
    def launch(self, project: Project, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        """On leaving, ends the command and whatever it started."""
        environment = os.environ | variables(project, proxy=self.proxy)
        try:
            process = subprocess.Popen(self.command, env=environment, **options)
        except OSError as error:
            status = 127 if isinstance(error, FileNotFoundError) else 126  # as in a shell
            message = f"Can't run `{self.command[0]}`: {error.strerror}."
            raise HostingError(message, status) from None
        try:
            yield process
        finally:
            _end_family(process, project.id)
            process.wait()


@contextmanager
def hosting(settings: Settings, command: Sequence[str], proxy: bool | None) -> Iterator[Host]:
    background = BackgroundServer(replace(settings, takes_scenario_folders=True))
    try:
        with closing(Admin(background.url)) as admin:
            yield Host(admin, command, proxy)
    finally:
        background.stop()


def _end_family(command: "subprocess.Popen[bytes]", project_id: str) -> None:
    """The command, its process session, all that carry the project's id, and their descendants."""
    running = command.pid if command.poll() is None else None
    ended: set[psutil.Process] = set()
    while True:
        found: set[psutil.Process] = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if (
                    pid == running
                    or os.getsid(pid) == command.pid
                    or process.environ().get("MOCK_COMPUTER_PROJECT") == project_id
                ):
                    found.update([process, *process.children(recursive=True)])
        if found <= ended:  # and so nothing was forked behind the last scan's back
            return
        for process in found - ended:
            with suppress(psutil.Error):
                process.kill()
        ended |= found
