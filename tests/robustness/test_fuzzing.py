"""Schemathesis over the OpenAPI document. FUZZ_EXAMPLES sets the number of cases per operation."""

import os

import httpx
import pytest
from hypothesis import HealthCheck, Phase, given, settings

from mock_computer import MockComputer
from mock_computer.dispatch import ROUTER
from mock_computer.domain.operations import STREAMS
from tests.robustness.fuzz_target import Target
from tests.support import admin, ok

pytestmark = pytest.mark.slow
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))


@pytest.fixture(scope="module")
def shell_less():
    with MockComputer(no_shell=True) as server:
        yield server


def fuzzed_operations():
    # These never end, or always answer 501, or wait by design.
    left_out = (*(STREAMS - {"exec"}), "passkeys", "orphan_tabs", "admin.journal")
    return [
        pytest.param(operation, id=f"{operation.name} {operation.generation}")
        for operation in ROUTER.operations
        if operation.documented and not operation.name.startswith(left_out)
    ]


@pytest.fixture(scope="module")
def fuzzer(shell_less):
    import schemathesis  # at the top, it would add seconds to every collection

    return schemathesis.openapi.from_dict(
        ok(httpx.get(f"{shell_less.url}/openapi.json", timeout=120))
    )


@pytest.mark.parametrize("tested", fuzzed_operations())
def test_generated_requests_get_no_500_and_documented_answers(shell_less, fuzzer, tested):
    from schemathesis import GenerationMode
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi.checks import (
        response_schema_conformance,
        status_code_conformance,
    )

    target, operation = Target(shell_less, tested), fuzzer[tested.path][tested.method]
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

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
        checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
        for wholly in (False, True):
            response = case.call(base_url=shell_less.url, headers=target.aim(case, wholly=wholly))
            case.validate_response(response, checks=checks)

    check()
    admin(target.project, "DELETE")  # unless a case has
