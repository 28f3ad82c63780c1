"""One server for one run of a command. Every project that is made on it belongs to that run."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from mock_computer.admin.variables import project_variables
from mock_computer.audit.reviews import AuditSummary, Review
from mock_computer.audit.rules.unused_fault import UnusedFault, unused_in
from mock_computer.domain.operations import STREAMS
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.project import ProjectState
from mock_computer.domain.signals import Signal
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.faults.armed import ArmedFaults
from mock_computer.faults.rule import FaultRule
from mock_computer.findings import Finding, Severity
from mock_computer.observers import Observer
from mock_computer.runtime.temporary import temporary_folder
from mock_computer.scenario.library import Library
from mock_computer.server import Running, running
from mock_computer.settings import Settings, key_from_environment
from mock_computer.testing.environment import merged

_QUIET_SECONDS = 2  # longer than the pause that `Retry-After: 1` asks for


class _Audited(NamedTuple):
    test: str
    review: Review | None
    summary: AuditSummary


class Host:
    def __init__(self, server: Running, scratch: Path) -> None:
        self.server = server
        self.scratch = scratch  # an empty folder for the command's own files
        self.faults = ArmedFaults()  # which count the requests of all its projects together
        self.project_opened: Signal[[ProjectState, Observer]] = Signal()  # also after each reset
        self._uses_default = bool(server.services.settings.port)  # for an app that runs already
        self._open: dict[ProjectState, Observer] = {}
        # Of a closed project, only its findings and its number of requests are kept.
        self._closed: list[_Audited] = []
        self._closed_requests = 0
        server.world.project_opened.connect(self._adopt)
        server.world.project_closing.connect(self._summarize)

    def open_project(
        self, faults: Iterable[FaultRule] = (), *, exploring: bool = False
    ) -> dict[str, str]:
        """Makes the command's project, and returns every variable that the command needs.

        On a fixed port, that project is `default`, whose credentials never change.
        """
        for rule in faults:
            self.faults.arm(rule)
        world, reviews = self.server.world, self.server.observers.reviews
        if self._uses_default:
            self._adopt(project := world.projects[DEFAULT_PROJECT])
        else:
            project = world.create_project(ProjectConfig())
        reviews.fallback_id = project.id
        reviews.faults_must_fire = not exploring
        proxy = self.server.services.settings.proxy
        variables = merged(project_variables(self.server.url, project, self.scratch, proxy=proxy))
        variables |= {"MOCK_COMPUTER_SCRATCH": str(self.scratch), "GOFLAGS": _go_flags()}
        if world.api_key:  # for the fixtures, which call the admin API
            variables["MOCK_COMPUTER_API_KEY"] = world.api_key
        if exploring:
            # The first tells the fixtures to report each test's output. Without the second, a
            # Python job that is killed loses what it has printed.
            variables |= {"MOCK_COMPUTER_EXPLORING": "1", "PYTHONUNBUFFERED": "1"}
        return variables

    @property
    def request_count(self) -> int:
        return self._closed_requests + sum(o.history.request_count for o in self._open.values())

    def is_busy(self) -> bool:
        """Whether a request is open, other than a stream, or one has arrived a moment ago."""
        since = monotonic() - _QUIET_SECONDS
        return any(
            request.began > since
            or (request.outcome == "open" and request.operation not in STREAMS)
            for observer in self._open.values()
            for request in reversed(observer.history.requests)
        )

    async def wait_until_quiet(self, seconds: float) -> None:
        """An app that we did not start may clean up after the command that drives it has ended."""
        began = monotonic()
        while (waited := monotonic() - began) < seconds:
            if waited > _QUIET_SECONDS and not self.is_busy():
                return
            await asyncio.sleep(0.05)

    def findings(self, *, faults_must_fire: bool = False) -> list[Finding]:
        """Where a fixture has reviewed a test, it has already judged that test's own faults."""
        found: list[Finding] = []
        for test, review, summary in (*self._closed, *map(self._audited, self._open)):
            must_fire = faults_must_fire and not (review and review.was_read)
            found += (replace(f, test=test) for f in summary.findings(faults_must_fire=must_fire))
        severity: Severity = "error" if faults_must_fire else "warning"
        unused = map(UnusedFault().about, unused_in(self.faults))
        return found + [replace(finding, severity=severity) for finding in unused]

    def _adopt(self, project: ProjectState) -> None:
        if project.id != DEFAULT_PROJECT or self._uses_default:
            observer = self._open[project] = self.server.observers.by_project[project]
            observer.imposed_faults = self.faults
            self.project_opened.emit(project, observer)

    def _summarize(self, project: ProjectState) -> None:
        if project in self._open:
            audited = self._audited(project)
            if audited.summary.mistakes or audited.summary.unused_faults:
                self._closed.append(audited)
            self._closed_requests += self._open.pop(project).history.request_count

    def _audited(self, project: ProjectState) -> _Audited:
        observer, review = self._open[project], self.server.observers.reviews.get(project.id)
        return _Audited(observer.project_name, review, AuditSummary.of(observer))


@cache
def _go_flags() -> str:
    """Without `-count`, `go test` repeats a cached result and sends no request."""
    given = os.environ.get("GOFLAGS", "")
    if not given:  # the variable would hide what `go env -w` has saved
        with suppress(OSError):
            local = os.environ | {"GOTOOLCHAIN": "local"}
            asked = subprocess.run(["go", "env", "GOFLAGS"], env=local, capture_output=True)
            given = os.fsdecode(asked.stdout).strip()
    return given if "-count=" in given else f"{given} -count=1".strip()


@asynccontextmanager
async def hosting(
    settings: Settings, proxy: bool | None, library: Library | None = None
) -> AsyncIterator[Host]:
    key = settings.api_key or key_from_environment()
    settings = replace(
        settings, api_key=key, takes_scenario_folders=True, proxy=proxy, for_tests=not settings.port
    )
    async with running(settings, library) as server:
        with temporary_folder() as scratch:
            yield Host(server, scratch)
