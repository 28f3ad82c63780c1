"""The portal's health checks of a Computer."""

import re

import pytest

from tests.support import ok, problem
from tests.support.sdk import Computer, Sdk, uuid7


@pytest.fixture
def sdk(project):
    return Sdk(project)


def request(sdk, computer_id, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    body = {"computer_id": computer_id, **fields}
    return sdk.portal("POST", "/diagnostics", json=body, headers=headers)


def read(sdk, queued):
    return sdk.portal("GET", f"/diagnostics/{queued['id']}")


def assess(sdk, computer, **fields):
    assessment = ok(read(sdk, ok(request(sdk, computer.id, **fields))))["assessment"]
    assert all(action["message"] for action in assessment["actions"])
    return assessment["code"], [action["code"] for action in assessment["actions"]]


def test_a_diagnostic_is_queued_and_then_completed(sdk):
    computer = sdk.create()
    context = {"session": "gone", "request_id": "req_1", "description": "The stop failed"}
    queued = ok(request(sdk, computer.id, "once", **context), 202)
    assert re.fullmatch("diag_[0-9a-f]{16}", queued["id"])
    assert queued == {
        "id": queued["id"],
        "computer_id": computer.id,
        "state": "queued",
        "created_at": "2026-01-01T00:00:00Z",
        "expires_at": "2026-01-31T00:00:00Z",
        "completed_at": None,
        "assessment": None,
    }
    computer.sandbox.stop()  # which must not change a saved result
    assert ok(read(sdk, queued), 200) == queued | {
        "state": "completed",
        "completed_at": "2026-01-01T00:00:00Z",
        "assessment": {
            "code": "running",
            "message": "The Computer is running normally.",
            "evidence": "complete",
            "actions": [],
        },
    }


def test_a_key_names_one_diagnostic_until_it_expires(project, sdk):
    computer = sdk.create()
    first = ok(request(sdk, computer.id, "once"))
    others = [ok(request(sdk, computer.id, key))["id"] for key in ("other", None, None)]
    assert len({first["id"], *others}) == 4
    project.advance(30 * 24 * 3600 - 1)
    assert ok(request(sdk, computer.id, "once"), 202) == first
    ok(read(sdk, first))
    project.advance(1)
    problem(read(sdk, first), 404, "not-found")
    ok(read(sdk, ok(request(sdk, computer.id, "once"))))


@pytest.mark.parametrize(
    ("incident", "code", "actions"),
    [
        ("stop_sandbox", "stopped", []),
        ("fail_sandbox", "failed", ["recover_computer"]),
        ("reject_tokens", "tokens_rejected", ["restart_computer"]),
        ("expire_lease", "lease_expired", ["restart_computer"]),
        ("spend_limit", "spend_limit_reached", ["raise_spend_limit"]),
        ("lose_terminal", "terminal_lost", ["recreate_terminal"]),
    ],
)
def test_the_assessment_follows_what_happened(project, sdk, incident, code, actions):
    computer = sdk.create()
    computer.session()
    project.incident(incident, sandbox_id=computer.sandbox.id, session="main")
    assert assess(sdk, computer, session="main") == (code, actions)


def test_a_computer_that_is_not_running_needs_no_action(sdk):
    computer = Computer(sdk)
    ok(sdk.portal("POST", "/computers", json={"computer_id": computer.id}))
    assert assess(sdk, computer) == ("stopped", [])
    ok(computer.attach(sdk.provision().id))
    assert assess(sdk, computer) == ("starting", [])
    computer.start()
    ok(computer.sandbox.control("POST", "/pause"))
    assert assess(sdk, computer) == ("paused", [])


def test_unknown_ids_and_those_of_another_project_are_refused(server, sdk):
    problem(request(sdk, uuid7()), 404, "not-found")
    assert "UUIDv7" in problem(request(sdk, "mine"), 422, "invalid-field")
    assert "`computer_id`" in problem(request(sdk, None), 400, "invalid-field")
    queued, other = ok(request(sdk, sdk.create().id)), server.project()
    problem(read(Sdk(other), queued), 404, "not-found")
    other.delete()
