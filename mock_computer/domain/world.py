"""The root of the domain: all of a server's projects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from mock_computer.domain import ids
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import ProjectState
from mock_computer.domain.records import Changes, Record
from mock_computer.domain.signals import Signal

if TYPE_CHECKING:
    from mock_computer.domain.artifacts import Artifact
    from mock_computer.domain.sandbox import Sandbox
    from mock_computer.domain.session import Session
    from mock_computer.domain.task import Run
    from mock_computer.domain.work import Work

DEFAULT_PROJECT = "default"
LOCAL_KEY = "pk_local"
LOCAL_TOKEN = "ct_local"


class World:
    """All projects of one server, with indexes from each credential to its owner."""

    def __init__(
        self, options: ProjectConfig, api_key: str | None, changes: Changes | None = None
    ) -> None:
        self.world = self
        self.options = options
        self.api_key = api_key
        self.changes = changes
        self.projects: dict[str, ProjectState] = {}
        self.projects_by_key: dict[str, ProjectState] = {}
        self.sandboxes: dict[str, Sandbox] = {}
        self.tokens: dict[str, Sandbox | Session] = {}
        # The server of a run or a fixture sends the default project's credentials to another.
        self.replacement_for_default: Callable[[], ProjectState | None] = lambda: None

        # These two come before their change, and a listener that raises prevents it.
        self.session_opening: Signal[[Sandbox, str]] = Signal()  # with the id that it will have
        self.secrets_adding: Signal[[Session, Mapping[str, str]]] = Signal()

        # These come in the middle of a change that is certain, so a listener must not raise.
        self.project_opened: Signal[[ProjectState]] = Signal()
        self.project_closing: Signal[[ProjectState]] = Signal()  # while it is still as it was
        self.project_closed: Signal[[ProjectState]] = Signal()
        self.sandbox_started: Signal[[Sandbox]] = Signal()
        self.incident_caused: Signal[[str, Sandbox, Session | None]] = Signal()  # before it strikes
        self.work_admitted: Signal[[Work, Run]] = Signal()
        self.artifact_registered: Signal[[Artifact]] = Signal()
        self.session_opened: Signal[[Session]] = Signal()
        self.session_ending: Signal[[Session]] = Signal()  # by its client's doing, or neglect
        self.session_closed: Signal[[Session]] = Signal()
        self.secrets_dropped: Signal[[Session]] = Signal()
        self.shells_stopped: Signal[[list[Session]]] = Signal()
        self.files_discarded: Signal[[Record]] = Signal()

    def open_default_project(self) -> None:
        """Creates the default project, or applies this start's settings to the stored one."""
        key = self.api_key or LOCAL_KEY
        token = ids.random("ct_") if self.api_key else LOCAL_TOKEN
        project = self.projects.get(DEFAULT_PROJECT)
        if project is None:
            ProjectState.open(
                self, self.options, project_id=DEFAULT_PROJECT, api_key=key, token=token
            )
            return
        project.options = project.options.overlaid(self.options)
        if project.api_key != key:
            project.replace_credentials(key, token)

    def create_project(self, options: ProjectConfig) -> ProjectState:
        return ProjectState.open(
            self,
            self.options.overlaid(options),
            project_id=ids.random("prj-", 6),
            api_key=ids.random("pk_"),
            token=ids.random("ct_"),
        )

    def reset_project(self, project: ProjectState, options: ProjectConfig) -> ProjectState:
        project.close()
        return ProjectState.open(
            self,
            options,
            project_id=project.id,
            api_key=project.api_key,
            token=project.token,
            sandbox_id=project.sandbox_id,
            computer_id=project.computer_id,
        )

    def project(self, project_id: str) -> ProjectState:
        if project := self.projects.get(project_id):
            return project
        raise Problem(
            "not-found", "There is no project with this id. `GET /__mock/projects` lists them."
        )

    def project_for_key(self, key: str) -> ProjectState | None:
        project = self.projects_by_key.get(key)
        if project is None and key.startswith("pk_") and not self.api_key:
            project = self.projects[DEFAULT_PROJECT]
        if project and project.id == DEFAULT_PROJECT:
            return self.replacement_for_default() or project
        return project

    def token_owner(self, token: str) -> Sandbox | Session | None:
        default = self.projects.get(DEFAULT_PROJECT)
        if default and token == default.token and (other := self.replacement_for_default()):
            token = other.token
        return self.tokens.get(token)
