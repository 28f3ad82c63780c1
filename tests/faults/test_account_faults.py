"""The faults for an account's refusals, and for requests that stay in flight."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import admin, eventually, ok, problem
from tests.support.sdk import Computer, Sdk, raw_request, refusal

URN = "urn:pinesandbox:problem:"


@pytest.fixture
def sdk(project):
    return Sdk(project)


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


def create(sdk):
    return sdk.control("POST", "/computer-sandboxes", json={})


def faults(project):
    return ok(admin(project, "GET", "/faults"))["faults"]


def held(project, pool, operation, send):
    """A request that has arrived, and waits at the gate `go`."""
    project.fault(operation, "hold", gate="go")
    pending = pool.submit(send)
    eventually(lambda: faults(project)[-1]["fired"])
    return pending


@pytest.mark.parametrize(
    ("code", "status", "wait"),
    [
        ("COMPUTER_CREATE_BUSY", 503, None),
        ("COMPUTER_CAPACITY_EXCEEDED", 429, None),
        ("COMPUTER_CREATE_RATE_LIMITED", 429, "60"),
        ("COMPUTER_START_TIMEOUT", 504, None),
        ("KUBERNETES::POD_READY_TIMEOUT", 504, None),
    ],
)
def test_a_code_on_the_control_plane(project, sdk, code, status, wait):
    project.fault("sandboxes.create", "error", code=code)
    response = create(sdk)
    assert (refusal(response, status), response.headers.get("retry-after")) == (code, wait)
    ok(create(sdk), 202)


@pytest.mark.parametrize(
    ("code", "status", "reason"),
    [
        ("INVALID_API_KEY", 401, None),
        ("INSUFFICIENT_SCOPE", 403, None),
        ("PROJECT_ACCESS_DENIED", 403, None),
        ("API_ACCESS_DISABLED", 403, "api_access_disabled"),
        ("PROJECT_SUSPENDED", 403, "project_suspended"),
        ("SPEND_LIMIT_REACHED", 403, "spend_limit_reached"),
        ("RATE_LIMITED", 429, None),
    ],
)
def test_a_code_on_the_portal_is_a_problem_document(project, sdk, code, status, reason):
    project.fault("computers.attach", "error", code=code)
    response, slug = Computer(sdk).attach(), code.lower().replace("_", "-")
    document = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, document["status"]) == (status, status)
    assert (document["type"], document["code"]) == (URN + slug, code)
    assert document.get("reason") == reason
    assert project.journal()[-1]["problem"] == slug


def test_any_other_code_goes_with_a_status(project, sdk):
    project.fault("sandboxes.create", "error", code="POOL_EMPTY", status=507, retry_after="2s")
    response = create(sdk)
    assert (refusal(response, 507), response.headers["retry-after"]) == ("POOL_EMPTY", "2")


@pytest.mark.parametrize(
    ("body", "media_type", "text"),
    [
        ({"code": "X", "n": [None]}, "application/json", '{"code":"X","n":[null]}'),
        ({"type": "/errors/new"}, "application/problem+json", '{"type":"/errors/new"}'),
        ({}, "application/json", "{}"),
        ("<h1>Süß</h1>", "text/plain; charset=utf-8", "<h1>Süß</h1>"),
        ("", "text/plain; charset=utf-8", ""),
    ],
)
def test_a_body_is_sent_as_it_is(project, http, body, media_type, text):
    project.fault("sessions.list", "error", status=418, body=body)
    response = http.get("/sessions")
    assert (response.status_code, response.text) == (418, text)
    assert response.headers["content-type"] == media_type


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"code": "computer_create_bussy"}, "Did you mean `COMPUTER_CREATE_BUSY`"),
        ({"code": "no\nway", "status": 400}, "`code`"),
        ({"body": "x"}, "`body` needs `status`"),
        ({"body": [1], "status": 400}, "`body` must be a JSON object or a text"),
        ({"problem": "internal", "code": "RATE_LIMITED"}, "only one of"),
        ({"effect": "hold"}, "`gate` is required"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(project, fields, cause):
    rule = {"operation": "sandboxes.create", "effect": "error"} | fields
    assert cause in problem(admin(project, "POST", "/faults", json=rule), 400, "invalid-field")
    assert not faults(project)


def test_an_injected_problem_has_the_fields_of_the_real_one(project, sdk, session_v2):
    project.fault("agent.events*", "error", problem="history-expired", times=2)
    assert session_v2.get("/events", last_event_id=7).json()["pruned_through"] == 8
    assert session_v2.get("/events/page").json()["pruned_through"] == 1

    project.fault("exec", "error", problem="terminal-lost")
    assert project.http.post("/sessions/main/exec").json()["code"] == "terminal_lost"

    computer = sdk.create()
    real = computer.attach(expected_binding_revision=0).json()
    project.fault("computers.attach", "error", problem="precondition-failed")
    varying = {"detail": None, "request_id": None}
    assert computer.attach().json() | varying == real | varying


def test_a_held_request_takes_effect_when_the_gate_opens(project, http, pool):
    pending = held(project, pool, "sessions.create", lambda: http.post("/sessions"))
    project.open_gate("another")
    assert (ok(http.get("/sessions"))["sessions"], pending.done()) == ([], False)
    project.open_gate("go")
    ok(pending.result(10), 201)
    assert len(ok(http.get("/sessions"))["sessions"]) == 1


def test_an_open_gate_holds_nothing(project, http):
    project.open_gate("go")
    project.fault("sessions.create", "hold", gate="go")
    ok(http.post("/sessions"), 201)
    assert faults(project)[0]["fired"] == 0


def test_a_held_start_can_be_overtaken_by_another(project, sdk, pool):
    loser = Computer(sdk)
    pending = held(project, pool, "computers.attach", loser.attach)
    winner = Computer(sdk, loser.id)
    winner.start()
    project.open_gate("go")
    conflict = pending.result(10).json()
    assert conflict["type"] == URN + "binding-revision-conflict"
    assert (conflict["current_revision"], conflict["current_sandbox_id"]) == (1, winner.sandbox.id)


def test_a_held_request_outlasts_its_client(project, http):
    project.fault("sessions.create", "hold", gate="go")
    head = f"POST /sessions HTTP/1.1\nHost: localhost\nAuthorization: Bearer {project.token}"
    with raw_request(project, head):
        eventually(lambda: faults(project)[0]["fired"])
    assert not ok(http.get("/sessions"))["sessions"]
    project.open_gate("go")
    eventually(lambda: ok(http.get("/sessions"))["sessions"])


def test_a_held_request_meets_the_state_at_its_release(project, session, pool):
    pending = held(project, pool, "agent.run", lambda: session.post("run", goal="Work"))
    project.incident("lose_sandbox")
    project.open_gate("go")
    problem(pending.result(10), 404, "sandbox-not-found")


def test_a_held_upload_arrives_whole(project, session, pool):
    path, content = f"{session.v1}/files?path=", bytes(range(256)) * 2000
    pending = held(
        project, pool, "files.write", lambda: session.http.put(f"{path}a", content=content)
    )
    project.open_gate("go")
    ok(pending.result(10))
    assert session.http.get(f"{path}attachments/a").content == content


@pytest.mark.parametrize("ending", ["reset", "stop"])
def test_a_held_request_ends_with_its_project_or_server(pool, ending):
    with MockComputer() as server, httpx.Client(trust_env=False) as client:
        project = server.project()
        headers = {"X-Pine-Auth": project.token}
        pending = held(
            project,
            pool,
            "sessions.create",
            lambda: client.post(f"{project.url}/sessions", headers=headers, timeout=20),
        )
        if ending == "stop":
            server.stop()
        else:
            ok(admin(project, "POST", "/reset"))
            project.open_gate("go")
            assert not ok(project.http.get("/sessions"))["sessions"]
        with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
            pending.result(10)
