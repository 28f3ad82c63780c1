"""The admin API for projects themselves."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from typing_extensions import TypeAliasType, TypedDict

from mock_computer import __version__
from mock_computer.domain.options import ProjectOptions
from mock_computer.domain.problems import Problem
from mock_computer.domain.project import Project
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.harness.guards import ADMIN, PUBLIC
from mock_computer.harness.observing import Harness, observer_of
from mock_computer.scenario.loader import ScenarioError
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("/__mock", ADMIN)
OptionsInForce = TypeAliasType("OptionsInForce", dict[str, Any])  # `web/schemas.py` details it


class Renewal(BaseModel, defer_build=True):
    options: ProjectOptions
    scenarios: list[Path]


class ServerHealth(TypedDict):
    status: Literal["ok"]
    version: str


class FirstComputer(TypedDict):
    id: str
    sandbox_id: str
    token: str


class ProjectInfo(TypedDict):
    id: str
    url: str
    endpoint: str
    control_host: str
    api_key: str
    computer: FirstComputer
    options: OptionsInForce


class Projects(TypedDict):
    projects: list[ProjectInfo]


def _describe(call: Call, project: Project) -> ProjectInfo:
    _, colon, port = call.origin.removeprefix("http://").rpartition("]")[2].partition(":")
    port = port if colon else "80"
    return ProjectInfo(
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


@routes.add("GET /health", "admin.health", PUBLIC)
async def health() -> ServerHealth:
    return ServerHealth(status="ok", version=__version__)


@routes.add("POST /projects", "admin.projects.create", status=201)
async def create(call: Call, body: ProjectOptions) -> ProjectInfo:
    """An option that is left out has the value that the server was started with."""
    return _describe(call, call.world.create_project(body))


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
        await reset(call)
    else:
        call.project.close()
        await call.machine.files_removed()


@routes.add("POST /projects/{id}/reset", "admin.projects.reset")
async def reset(call: Call) -> ProjectInfo:
    """As new, with the same id, key and first Computer's credentials."""
    project = call.world.reset_project(call.project, call.project.options)
    await call.machine.files_removed()
    return _describe(call, project)


@routes.add("POST /internal/projects/{id}/renew", "admin.internal.renew", documented=False)
async def renew(call: Call, body: Renewal) -> ProjectInfo:
    """Between the tests of one `run` or `sweep`: a reset that keeps faults, journal and audit."""
    if not call.services.settings.takes_scenario_folders:
        raise Problem("forbidden", "Only a project of `run` or `sweep` can be shared by tests.")
    try:
        call.services.library.include(body.scenarios)
    except ScenarioError as error:
        raise Problem("invalid-field", str(error)) from None
    Harness.of(call).kept_observers[call.project.id] = observer_of(call)
    project = call.world.reset_project(call.project, call.world.options.overlaid(body.options))
    return _describe(call, project)
