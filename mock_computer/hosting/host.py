"""One server for one run of a command. Every project that is made on it belongs to that run."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from mock_computer.audit.auditor import Audit
from mock_computer.domain.options import ProjectOptions
from mock_computer.domain.project import Project
from mock_computer.domain.signals import Signal
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.faults.armed import ArmedFaults
from mock_computer.faults.rule import FaultRule
from mock_computer.findings import Finding
from mock_computer.history.project import History
from mock_computer.observers import Observer
from mock_computer.runtime.temporary import temporary_folder
from mock_computer.scenario.library import Library
from mock_computer.server import Running, running
from mock_computer.settings import Settings, key_from_environment
from mock_computer.testing.environment import project_variables


class Host:
    def __init__(self, server: Running, proxy: bool | None, scratch: Path) -> None:
        self.server = server
        self.scratch = scratch  # an empty folder for the command's own files
        self.faults = ArmedFaults()  # which count the requests of all its projects together
        self.project_opened: Signal[[Project, Observer]] = Signal()  # also after each reset
        self._proxy = proxy
        self._observers: list[Observer] = []
        server.world.project_opened.connect(self._adopt)

    def open_project(
        self, faults: Iterable[FaultRule] = (), *, exploring: bool = False
    ) -> dict[str, str]:
        """Makes the command's project, and returns every variable that the command needs."""
        for rule in faults:
            self.faults.arm(rule)
        project = self.server.world.create_project(ProjectOptions())
        variables = project_variables(
            self.server.url, project.id, project.api_key, project.token, proxy=self._proxy
        )
        variables["MOCK_COMPUTER_SCRATCH"] = str(self.scratch)
        if key := self.server.world.api_key:  # for the fixtures, which call the admin API
            variables["MOCK_COMPUTER_API_KEY"] = key
        if exploring:
            # The first tells the fixtures to report each test's output. Without the second, a
            # Python job that is killed loses what it has printed.
            variables |= {"MOCK_COMPUTER_EXPLORING": "1", "PYTHONUNBUFFERED": "1"}
        return variables

    @property
    def histories(self) -> list[History]:
        return [observer.history for observer in self._observers]

    @property
    def request_count(self) -> int:
        return sum(history.request_count for history in self.histories)

    def findings(self) -> list[Finding]:
        of_faults = History()
        of_faults.faults = self.faults
        audits = [*(observer.audit for observer in self._observers), Audit(of_faults)]
        return [finding for audit in audits for finding in audit.findings()]

    def _adopt(self, project: Project) -> None:
        if project.id != DEFAULT_PROJECT:
            observer = self.server.observers.by_project[project]
            observer.imposed_faults = self.faults
            self._observers.append(observer)
            self.project_opened.emit(project, observer)


@asynccontextmanager
async def hosting(
    settings: Settings, proxy: bool | None, library: Library | None = None
) -> AsyncIterator[Host]:
    key = settings.api_key or key_from_environment()
    settings = replace(settings, api_key=key, takes_scenario_folders=True)
    async with running(settings, library) as server:
        with temporary_folder() as scratch:
            yield Host(server, proxy, scratch)
