"""The admin API that test fixtures use."""

from pathlib import Path

from pydantic import BaseModel, Field

from mock_computer.admin.reports import Verdict
from mock_computer.domain.problems import Problem
from mock_computer.history.test_report import TestReport
from mock_computer.observers import Observers
from mock_computer.scenario.language.loader import ScenarioError
from mock_computer.settings import flag_of
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN, ADMIN_WITHOUT_PROJECT
from mock_computer.web.routing import Routes

routes = Routes("/__mock", ADMIN)
_LARGEST_REPORT = 64 * 1024 * 1024


class ScenarioFolders(BaseModel, extra="forbid", defer_build=True):
    paths: list[Path] = Field(description="Absolute paths of folders or files.")


class ShellRequirements(BaseModel, extra="forbid", defer_build=True):
    isolate: bool = False
    no_shell: bool = False
    unconfined: bool = False


@routes.add("GET /projects/{id}/review", "admin.projects.review", ADMIN_WITHOUT_PROJECT)
async def review(call: Call, passed: bool = False) -> Verdict:
    """The findings of the test that a project is named after, also after a reset or deletion.

    With `passed`, a fault that the test armed and that never fired is an error.
    """
    findings = Observers.of(call).reviews.findings(call.path_params["id"], has_passed=passed)
    return {"findings": [finding.as_json() for finding in findings]}


@routes.add(
    "POST /projects/{id}/verdict",
    "admin.projects.verdict",
    ADMIN_WITHOUT_PROJECT,
    status=204,
    max_body=_LARGEST_REPORT,
)
async def verdict(call: Call, body: TestReport) -> None:
    """A fixture sends this when its test has ended. A named project may be deleted by then."""
    Observers.of(call).reviews.report(call.path_params["id"], body)


@routes.add("POST /scenario-folders", "admin.scenario_folders", status=204)
async def include_folders(call: Call, body: ScenarioFolders) -> None:
    """Adds a suite's scenarios to the server of `run` or `explore`. Any other must have them."""
    settings = call.services.settings
    loaded = {path.resolve() for path in settings.scenarios}
    missing = [path for path in body.paths if path.resolve() not in loaded]
    if missing and not settings.takes_scenario_folders:
        raise _started_without([f"--scenarios={path}" for path in missing])
    try:
        call.services.library.include(missing)
    except ScenarioError as error:
        raise Problem("invalid-field", str(error)) from None


@routes.add("POST /shell-requirements", "admin.shell_requirements", status=204)
async def require_shell(call: Call, body: ShellRequirements) -> None:
    """Refuses if the server lacks a shell setting that a suite asks for."""
    settings = call.services.settings
    if missing := [name for name, wanted in body if wanted and not getattr(settings, name)]:
        raise _started_without(list(map(flag_of, missing)))


def _started_without(flags: list[str]) -> Problem:
    detail = f"The tests need a server that was started with `{' '.join(flags)}`, and this one "
    return Problem("forbidden", detail + "wasn't. Add that to the command that starts the server.")
