"""The control plane: provisioning, watching, pausing and releasing."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support import CUT, ok, problem
from tests.support.sdk import Sdk, refusal, uuid7


@pytest.fixture
def sdk(project):
    return Sdk(project)


def test_a_new_sandbox_is_already_running(sdk):
    sandbox = sdk.provision(timeout=300, env={"A": "1"}, metadata={"team": "qa"})
    info = sandbox.info
    assert info == sandbox.read()
    assert (info["status"], info["metadata"]) == ({"state": "Running"}, {"team": "qa"})
    assert (info["entrypoint"], info["lifecycle"], info["expiresAt"]) == ([], None, None)
    assert type(info["image"]["uri"]) is type(info["runtime_revision"]) is str
    assert datetime.fromisoformat(info["createdAt"]) == datetime(2026, 1, 1, tzinfo=UTC)


def test_a_lost_create_is_resent_under_its_create_id(project, sdk):
    project.fault("sandboxes.create", "lose_response")
    with pytest.raises(CUT):
        sdk.provision(create_id="c1", timeout=600, metadata={"attempt": "1"})
    project.advance("5m")

    again = sdk.provision(create_id="c1", timeout=900, metadata={"attempt": "2"})
    assert again.info["metadata"] == {"attempt": "1"}
    assert again.info["lifecycle"]["stop_at"].startswith("2026-01-01T00:10:00")
    assert len({again.id, sdk.provision(create_id="c2").id, sdk.provision().id}) == 3


def test_a_create_id_never_brings_its_sandbox_back(sdk):
    sandbox = sdk.provision(create_id="c1")
    sandbox.stop()
    again = sdk.provision(create_id="c1")
    assert again.id == sandbox.id
    status = again.info["status"]
    assert (status["state"], status["reason"]) == ("Terminated", "COMPUTE_RELEASED")


@pytest.mark.parametrize(
    ("field", "value"),
    [("timeout", 59), ("timeout", 86401), ("timeout", "300"), ("metadata", {"n": 1})],
)
def test_a_bad_create_names_the_field(sdk, field, value):
    response = sdk.control("POST", "/computer-sandboxes", json={"create_id": "c", field: value})
    assert refusal(response, 400) == "INVALID_FIELD"
    assert field in response.json()["message"]


def test_a_released_sandbox_is_not_found_but_can_be_deleted_again(sdk):
    sandbox = sdk.provision()
    for etag in (sandbox.control("GET").headers["etag"], '"anything"'):
        ok(sandbox.control("DELETE", headers={"If-Match": etag}), 204)
        assert refusal(sandbox.control("GET"), 404) == "SANDBOX_NOT_FOUND"
    for action in ("/stop", "/pause", "/resume"):
        refusal(sandbox.control("POST", action, json={"id": uuid7()}), 404)


def test_another_project_cannot_see_or_end_it(project, sdk):
    sandbox, stranger = sdk.provision(), Sdk(project)
    stranger.api_key = "pk_local"
    refusal(stranger.control("GET", f"/sandboxes/{sandbox.id}"), 404)
    ok(stranger.control("DELETE", f"/sandboxes/{sandbox.id}"), 204)
    assert sandbox.read()["status"]["state"] == "Running"


def test_pausing_hides_the_data_host_and_keeps_sessions_and_tokens(sdk):
    computer = sdk.create()
    token, sandbox = computer.session(), computer.sandbox
    refusal(sandbox.control("POST", "/resume"), 409)

    ok(sandbox.control("POST", "/pause"), 202)
    refusal(sandbox.control("POST", "/pause"), 409)
    assert sandbox.read()["status"]["state"] == "Paused"
    problem(computer.call("GET", "/sessions/main", token), 404, "sandbox-not-found")

    ok(sandbox.control("POST", "/resume"), 202)
    assert sandbox.read()["status"]["state"] == "Running"
    assert ok(computer.call("GET", "/sessions/main", token))["session"]["name"] == "main"


def test_the_etag_ignores_activity(project, sdk):
    computer = sdk.create(create_id="c")
    before = computer.sandbox.control("GET").headers["etag"]
    project.advance("1m")
    computer.session()
    computer.wait(computer.agent("run", goal="Work"))
    assert computer.sandbox.control("GET").headers["etag"] == before


@pytest.mark.parametrize(("action", "status"), [("/pause", 200), ("/stop", 404)])
def test_a_conditional_read_is_held_until_the_state_changes(project, sdk, action, status):
    sandbox = sdk.provision()
    etag = sandbox.control("GET").headers["etag"]
    with ThreadPoolExecutor() as pool:
        held = pool.submit(sandbox.control, "GET", headers={"If-None-Match": etag})
        project.journal(operation="sandboxes.get", count=2, timeout="10s")
        project.advance("1h")  # the hold is in real time
        assert project.journal(operation="sandboxes.get")[-1]["outcome"] == "open"

        ok(sandbox.control("POST", action, json={"id": uuid7()}), 202)
        assert held.result().status_code == status
        assert held.result().headers.get("etag") != etag
    assert sandbox.control("GET", headers={"If-None-Match": etag}).status_code == status


def test_a_hold_that_runs_out_is_304(sdk, monkeypatch):
    monkeypatch.setattr("mock_computer.api.sandboxes._HOLD_SECONDS", 0.01)
    sandbox = sdk.provision()
    etag = sandbox.control("GET").headers["etag"]
    response = sandbox.control("GET", headers={"If-None-Match": etag})
    assert (response.status_code, response.headers["etag"], response.content) == (304, etag, b"")
