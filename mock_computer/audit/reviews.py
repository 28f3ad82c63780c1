"""Keeps the findings of a whole test or run, even if its project is reset or deleted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING
from weakref import WeakSet

from mock_computer.audit.rules.unused_fault import UnusedFault, unused_in
from mock_computer.domain.problems import Problem
from mock_computer.findings import Finding

if TYPE_CHECKING:
    from mock_computer.domain.project import ProjectState
    from mock_computer.domain.world import World
    from mock_computer.faults.armed import ArmedFault
    from mock_computer.history.test_report import TestReport
    from mock_computer.observers import Observer

_ENDED_KEPT = 1000
_SHARED_CREDENTIAL = Finding(
    "shared-credential",
    "A client used `ct_local`, `pk_local` or an unknown key while several tests were running. The "
    "server can't tell which test those requests belong to, so no test's faults or audit saw them.",
    "Give each test's client the token or API key of its own project.",
)


@dataclass(frozen=True, slots=True)
class AuditSummary:
    """A project's findings, without the history that they came from."""

    mistakes: list[Finding]
    unused_faults: list[ArmedFault]

    @classmethod
    def of(cls, observer: Observer) -> AuditSummary:
        return cls(observer.audit.settled, unused_in(observer.history.faults))

    def findings(self, *, faults_must_fire: bool) -> list[Finding]:
        """A rule with `times="always"` describes a state, and so it never has to fire."""
        found = list(self.mistakes)
        for armed in self.unused_faults:
            finding = UnusedFault().about(armed)
            must_fire = faults_must_fire and armed.rule.times != "always"
            found.append(replace(finding, severity="error") if must_fire else finding)
        return found


@dataclass(eq=False, slots=True)
class Review:
    """One test's use of a named project, through all resets."""

    closed: list[AuditSummary] = field(default_factory=list)
    observers: WeakSet[Observer] = field(default_factory=WeakSet)
    was_read: bool = False  # by a fixture, which then decides whether the test fails


class Reviews:
    """The tests that use a server, by the ids of their projects."""

    def __init__(self, world: World, observers: dict[ProjectState, Observer]) -> None:
        # False under `explore`, where an injected failure can end a test before its own fault.
        self.faults_must_fire = True
        self.fallback_id: str | None = None  # takes the default credentials while no test runs
        self._world = world
        self._observers = observers
        self._running: dict[str, Review] = {}
        self._ended: dict[str, Review] = {}
        world.project_closing.connect(self._project_closing)

    def begin(self, project: ProjectState, name: str) -> None:
        """A project without a name is no test's."""
        self._ended.pop(project.id, None)
        if name:
            self._ended[project.id] = Review()
        self.resume(project, name)

    def resume(self, project: ProjectState, name: str) -> None:
        """After a reset, the test goes on."""
        observer = self._observers[project]
        observer.project_name = name
        if review := self._ended.pop(project.id, None):
            self._running[project.id] = review
            review.observers.add(observer)

    def get(self, project_id: str) -> Review | None:
        return self._running.get(project_id) or self._ended.get(project_id)

    def findings(self, project_id: str, *, has_passed: bool) -> list[Finding]:
        review, live = self._find(project_id)
        review.was_read = True
        summaries = [*review.closed, *map(AuditSummary.of, live)]
        must_fire = has_passed and self.faults_must_fire
        return [f for summary in summaries for f in summary.findings(faults_must_fire=must_fire)]

    def report(self, project_id: str, report: TestReport) -> None:
        review, live = self._find(project_id)
        self._end(project_id)
        for observer in {*review.observers, *live}:
            observer.test_report = report
            observer.test_reported.emit()
            observer.history.changed.emit()

    def project_for_default(self) -> ProjectState | None:
        """Where a request with the default project's credentials goes, so that it is checked."""
        projects = self._world.projects
        if len(self._running) <= 1:
            return projects.get(next(iter(self._running), self.fallback_id or ""))
        for project_id in self._running:
            audit = self._observers[projects[project_id]].audit
            if _SHARED_CREDENTIAL not in audit.settled:
                audit.add([_SHARED_CREDENTIAL])
        return None

    def _find(self, project_id: str) -> tuple[Review, list[Observer]]:
        review, project = self.get(project_id), self._world.projects.get(project_id)
        if not (review or project):
            raise Problem("not-found", "No project has this id, and no recent test had it.")
        return review or Review(), [self._observers[project]] if project else []

    def _project_closing(self, project: ProjectState) -> None:
        if review := self.get(project.id):
            review.closed.append(AuditSummary.of(self._observers[project]))
            self._end(project.id)

    def _end(self, project_id: str) -> None:
        if review := self._running.pop(project_id, None):
            self._ended[project_id] = review
            if len(self._ended) > _ENDED_KEPT:
                del self._ended[next(iter(self._ended))]
