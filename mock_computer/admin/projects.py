"""The admin routes that create, list, reset and delete projects."""

import asyncio
from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from mock_computer import __version__
from mock_computer.admin.variables import project_variables
from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.project import ProjectState
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.observers import Observers, observer_of
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN, PUBLIC
from mock_computer.web.routing import Routes

routes = Routes("/__mock", ADMIN)
OptionsInForce = TypeAliasType("OptionsInForce", dict[str, Any])  # `web/schemas.py` details it


class ProjectOptions(ProjectConfig, defer_build=True):
    """A project's options, and its name."""

    name: str = Field(
        default="", max_length=1000, description="The name of the test that uses the project."
    )

    @property
    def options(self) -> ProjectConfig:
        given = {name: getattr(self, name) for name in self.model_fields_set - {"name"}}
        return ProjectConfig().model_copy(update=given)


class ServerHealth(TypedDict):
    status: Literal["ok"]
    version: str


class FirstComputer(TypedDict):
    id: str
    sandbox_id: str
    token: str


class ProjectInfo(TypedDict):
    id: str
    name: NotRequired[str]
    url: str
    endpoint: str
    control_host: str
    api_key: str
    computer: FirstComputer
    options: OptionsInForce


class ProjectVariables(TypedDict):
    variables: dict[str, str]


class Projects(TypedDict):
    projects: list[ProjectInfo]


def _describe(call: Call, project: ProjectState) -> ProjectInfo:
    port = call.port or 80
    info = ProjectInfo(
        id=project.id,
        url=call.origin,
        endpoint=f"pine.localhost:{port}",
        control_host=f"127.0.0.1:{port}",
        api_key=project.api_key,
        computer=FirstComputer(
            id=project.computer_id, sandbox_id=project.sandbox_id, token=project.token
        ),
        options=project.options.model_dump(),
    )
    if name := Observers.of(call).by_project[project].project_name:
        info["name"] = name
    return info


def _named(call: Call, project: ProjectState, name: str) -> ProjectInfo:
    Observers.of(call).reviews.begin(project, name)
    return _describe(call, project)


@routes.add("GET /health", "admin.health", PUBLIC)
async def health() -> ServerHealth:
    return ServerHealth(status="ok", version=__version__)


@routes.add("POST /projects", "admin.projects.create", status=201)
async def create(call: Call, body: ProjectOptions) -> ProjectInfo:
    """An option that is left out has the value that the server was started with."""
    return _named(call, call.world.create_project(body.options), body.name)


@routes.add("GET /projects", "admin.projects.list")
async def list_all(call: Call) -> Projects:
    return {"projects": [_describe(call, project) for project in call.world.projects.values()]}


@routes.add("GET /projects/{id}", "admin.projects.get")
async def get(call: Call) -> ProjectInfo:
    return _describe(call, call.project)


@routes.add("DELETE /projects/{id}", "admin.projects.delete", status=204)
async def delete(call: Call) -> None:
    """Deleting `default` resets it."""
    if call.project.id == DEFAULT_PROJECT:
        await reset(call, ProjectOptions())
    else:
        call.project.close()
        await call.machine.files_removed()


@routes.add("POST /projects/{id}/reset", "admin.projects.reset")
async def reset(call: Call, body: ProjectOptions) -> ProjectInfo:
    """Makes the project as new. Its id and credentials stay, and so do options not in the body."""
    name = body.name or observer_of(call).project_name
    options = call.project.options.overlaid(body.options)
    project = call.world.reset_project(call.project, options)
    reviews = Observers.of(call).reviews
    (reviews.begin if body.name else reviews.resume)(project, name)
    info = _describe(call, project)
    await call.machine.files_removed()
    return info


@routes.add("POST /internal/projects/{id}/renew", "admin.internal.renew", documented=False)
async def renew(call: Call, body: ProjectOptions) -> ProjectInfo:
    """For the next test of a command whose client reads its credentials from the environment."""
    project = call.world.reset_project(call.project, call.world.options.overlaid(body.options))
    return _named(call, project, body.name)


@routes.add("GET /projects/{id}/env", "admin.projects.env")
async def env(call: Call) -> ProjectVariables:
    """The environment variables that point a program at this project."""
    project, proxy = call.project, call.services.settings.proxy
    folder = call.machine.disk.root / project.life  # which is removed with the project
    # The first call may look a name up.
    found = await asyncio.to_thread(project_variables, call.origin, project, folder, proxy=proxy)
    return {"variables": found}
