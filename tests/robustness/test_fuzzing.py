"""Schemathesis over the OpenAPI document. FUZZ_EXAMPLES sets the number of cases per operation."""

import os

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from mock_computer import MockComputer
from mock_computer.app import ROUTER
from mock_computer.domain.operations import STREAMS
from tests.support import Session, bearer, ok

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))


class Target:
    """A server without a shell, and a project with something behind most routes."""

    def __init__(self, server):
        self.project = project = server.project(clock="manual")
        for generation in (1, 2):
            Session(project, f"v{generation}", generation).play("steps: [{ask: Which}]")
        computer = ok(project.http.get(f"/__mock/projects/{project.id}"))["computer"]
        self.ids = {"/__mock/": project.id, "/v1/computers/": computer["id"]}
        self.ids["/sandboxes/"] = computer["sandbox_id"]
        portal = bearer(project.api_key)
        control = ok(project.http.post("/v1/control-token", headers=portal))
        store = ok(
            project.http.post(f"/v1/computers/{computer['id']}/artifacts/token", headers=portal)
        )
        self.bucket = store["bucket"]
        self.tokens = {
            "api_key": project.api_key,
            "control_token": control["token"],
            "store_token": store["access_token"],
        }

    def aim(self, case):
        """Fills in what random data would never hit, so that calls get past the access check."""
        path, parameters = case.operation.path, case.path_parameters
        if "/sessions/{name}" in path:
            parameters["name"] = "v2" if path.startswith("/v2") else "v1"
        for prefix, known in self.ids.items():
            if path.startswith(prefix) and "id" in parameters:
                parameters["id"] = known
        parameters.update({name: self.bucket for name in parameters if name.endswith("bucket")})
        schemes = [name for entry in case.operation.definition.raw["security"] for name in entry]
        token = next((self.tokens[name] for name in schemes if name in self.tokens), None)
        token = token or self.project.token
        return bearer(token) | {"X-Pine-Auth": token}


@pytest.fixture(scope="module")
def shell_less():
    with MockComputer(no_shell=True) as server:
        yield server


def fuzzed_operations():
    # These never end, or always answer 501, or wait by design.
    left_out = (*(STREAMS - {"exec"}), "passkeys", "diagnostics", "orphan_tabs", "admin.journal")
    return [
        pytest.param(
            operation.method, operation.path, id=f"{operation.name} {operation.generation}"
        )
        for operation in ROUTER.operations
        if operation.documented and not operation.name.startswith(left_out)
    ]


@pytest.fixture(scope="module")
def fuzzer(shell_less):
    return schemathesis.openapi.from_dict(ok(httpx.get(f"{shell_less.url}/openapi.json")))


@pytest.mark.parametrize(("method", "path"), fuzzed_operations())
def test_generated_requests_get_no_500_and_documented_answers(shell_less, fuzzer, method, path):
    target, operation = Target(shell_less), fuzzer[path][method]
    valid, invalid = (
        operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
    )

    @given(valid | invalid)
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def check(case):
        response = case.call(base_url=shell_less.url, headers=target.aim(case))
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        case.validate_response(response, checks=checks)

    check()
    target.project.http.delete(f"/__mock/projects/{target.project.id}")
