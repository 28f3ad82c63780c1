"""A Computer's whole life, in the sequences that SDKs send, and what survives each ending."""

import hashlib
import json

import pytest

from mock_computer import MockComputer
from tests.support import CUT, ok, problem
from tests.support.sdk import Computer, Handshake, Sdk, Store, refusal, uuid7

V1, V2 = "/v1/sessions/main", "/v2/sessions/main"
KEEPSAKES = """
steps:
  - remember: {colour: blue}
  - write: {path: out.txt, text: kept}
result: {artifacts: [out.txt]}
"""


@pytest.fixture
def computer(project):
    """A persistent Computer with the session `main`."""
    made = Sdk(project).create()
    made.session_token = made.session()
    return made


def capture_then_delete(computer):
    ok(computer.call("POST", "/v1/coord/capture"), 200)
    ok(computer.sandbox.control("DELETE"), 204)


def finish_then_delete(computer):
    assert ok(computer.call("POST", "/v1/coord/finish"), 200) == {"saved": True}
    for method, path in (("GET", "/sessions"), ("POST", "/v1/coord/finish"), ("GET", "/health")):
        problem(computer.call(method, path), 409, "computer-stopped")
    ok(computer.sandbox.control("DELETE"), 204)


def stop(computer):
    computer.sandbox.stop()


def run(computer, scenario, **fields):
    computer.sdk.project.add_scenario("test", scenario)
    return computer.wait(computer.agent("run", goal="[scenario:test]", **fields))


def recalled(computer):
    scenario = "result: {summary: \"{{ memory.get('colour', '-') }} {{ secrets | length }}\"}"
    return run(computer, scenario)["result"]["summary"]


def furnish(computer):
    """Gives it a file, an artifact, a memory, a secret and a skill."""
    run(computer, KEEPSAKES, secrets={"PASSWORD": "hunter2"})
    skill = {"name": "filing", "skill_md": "File it.", "reason": "test"}
    ok(computer.call("POST", f"{V1}/skills", json=skill))
    ok(computer.call("POST", "/v1/skills/filing/activate", json={"version": 1}))
    assert recalled(computer) == "blue 1"


def skills(computer):
    return [skill["name"] for skill in ok(computer.call("GET", "/v1/skills"))["skills"]]


@pytest.mark.parametrize("way", [capture_then_delete, finish_then_delete, stop])
def test_what_survives_a_stop(computer, way):
    furnish(computer)
    old, old_token = computer.sandbox, computer.token
    way(computer)
    refusal(old.control("GET"), 404)
    problem(computer.call("GET", "/sessions"), 404, "sandbox-not-found")

    computer.start()
    assert computer.challenge and computer.revision == 2
    assert skills(computer) == ["filing"]
    assert ok(computer.call("GET", "/sessions")) == {"sessions": []}
    for token in (old_token, computer.session_token):
        problem(computer.call("GET", "/sessions/main", token), 401, "unauthorized")
    computer.session()
    problem(computer.call("GET", f"{V2}/agent"), 404, "task-not-found")
    problem(computer.call("GET", f"{V1}/files?path=out.txt"), 404, "file-not-found")
    assert ok(computer.call("GET", f"{V1}/artifacts")) == {"artifacts": []}
    assert recalled(computer) == "- 0"


def test_what_survives_a_restart_of_the_services(project, computer):
    furnish(computer)
    project.add_scenario("busy", "steps: [hold: never]")
    turn = computer.agent("run", goal="[scenario:busy]")
    before = ok(computer.call("GET", f"{V2}/agent/events/page"))["events"]
    project.incident("restart_services", sandbox_id=computer.sandbox.id)

    ended = computer.wait(turn)
    assert ended["state"] == "failed"
    assert ended["result"]["terminal_reason"] == "coordinator_restarted"
    page = computer.call("GET", f"{V2}/agent/events/page", computer.session_token)
    assert ok(page)["events"][: len(before)] == before
    assert computer.call("GET", f"{V1}/files?path=out.txt").text == "kept"
    assert len(ok(computer.call("GET", f"{V1}/artifacts"))["artifacts"]) == 1
    assert (recalled(computer), skills(computer)) == ("blue 0", ["filing"])
    assert ok(computer.sdk.portal("GET", f"/computers/{computer.id}"))["binding_revision"] == 1

    lost = computer.call("POST", "/sessions/main/exec", json={"command": "true"})
    problem(lost, 409, "terminal-lost")
    ok(computer.call("POST", "/sessions/main/terminal/recreate"))
    assert computer.sh("cat out.txt") == "kept"


@pytest.mark.parametrize("ending", ["restart", "/pause", "/stop"])
def test_an_open_stream_does_not_survive(project, session_v2, ending):
    session_v2.start("steps: [hold: never]")
    sandbox_id = ok(project.http.get(f"/__mock/projects/{project.id}"))["computer"]["sandbox_id"]
    with session_v2.stream() as events:
        events.until("status")
        if ending == "restart":
            project.incident("restart_services")
        else:
            ok(Sdk(project).control("POST", f"/sandboxes/{sandbox_id}{ending}", json={"id": "x"}))
        assert list(events) == []


def test_a_bare_delete_does_not_save(computer):
    ok(computer.sandbox.control("DELETE"), 204)
    computer.start()
    assert computer.challenge is None
    problem(computer.call("GET", "/state"), 404, "no-snapshot")


def test_a_capture_is_skipped_until_something_changes(computer):
    def capture():
        return ok(computer.call("POST", "/v1/coord/capture"), 200)

    first = capture()
    assert first["skipped"] is False
    ok(computer.call("GET", "/sessions"))
    assert capture() == first | {"skipped": True}

    ok(computer.call("POST", "/sessions/main/tabs", json={"url": "https://example.com"}))
    second = capture()
    assert not second["skipped"] and second["snapshot_id"] != first["snapshot_id"]
    state = ok(computer.call("GET", "/state"))
    assert state.pop("size_bytes") > 0
    assert state == {
        "snapshot_id": second["snapshot_id"],
        "computer_id": computer.id,
        "component": "live",
        "envelope_version": 3,
    }


def test_stopping_an_older_sandbox_leaves_its_successor_alone(computer):
    older = computer.sandbox
    computer.start()
    saved = ok(computer.call("POST", "/v1/coord/capture"))["snapshot_id"]
    older.stop()

    assert ok(computer.call("GET", "/state"))["snapshot_id"] == saved
    binding = ok(computer.sdk.portal("GET", f"/computers/{computer.id}"))
    assert binding["sandbox_id"] == computer.sandbox.id


def test_a_stop_whose_answer_was_lost_has_saved(project, computer):
    project.fault("sandboxes.stop", "lose_response")
    with pytest.raises(CUT):
        computer.sandbox.stop()
    refusal(computer.sandbox.control("POST", "/stop", json={"id": uuid7()}), 404)
    computer.start()
    assert computer.challenge


def test_saving_takes_the_computers_token(computer):
    for route in ("POST /v1/coord/capture", "POST /v1/coord/finish", "GET /v1/capabilities"):
        problem(computer.call(*route.split(), computer.session_token), 403, "forbidden")


def test_capabilities_list_only_what_is_served(http):
    full = ok(http.get("/v1/capabilities"))
    assert full["protocols"] == {"agent": [1, 2]}
    assert all(set(feature) == {"id", "title", "description"} for feature in full["features"])
    with MockComputer(no_shell=True, max_sessions=3) as server:
        lean = ok(server.project().http.get("/v1/capabilities"))
    assert [f["id"] for f in full["features"] if f not in lean["features"]] == ["shell"]
    (limit,) = lean["limits"]
    shown = [limit[key] for key in ("id", "value", "unit", "scope", "kind")]
    assert shown == ["sessions.concurrent", 3, "count", "computer", "maximum"]


def test_passkeys_and_orphan_tabs_are_empty_and_cannot_be_acted_on(computer):
    lists = {
        "/v1/passkeys": "credentials",
        "/v1/passkeys/ceremonies": "ceremonies",
        f"{V1}/passkeys/ceremonies": "ceremonies",
        "/orphans": "orphans",
    }
    actions = (
        "DELETE /v1/passkeys/key",
        "POST /v1/passkeys/ceremonies/one",
        f"POST {V1}/passkeys/ceremonies/one",
        f"POST {V1}/passkeys/intents",
        "DELETE /orphans/tab",
    )

    def call(method, path):
        return computer.call(method, path, computer.session_token if V1 in path else None)

    for path, field in lists.items():
        assert ok(call("GET", path)) == {field: []}
    for action in actions:
        problem(call(*action.split()), 501, "action-not-implemented")


# The old SDK's journeys. It sends its tokens in `X-Pine-Auth`.


def old_call(computer, method, path, token=None, **arguments):
    headers = {"X-Pine-Auth": token or computer.session_token} | arguments.pop("headers", {})
    return computer.sandbox.data(method, path, headers=headers, **arguments)


def test_journey_of_driving_a_browser_and_a_shell(computer):
    ok(old_call(computer, "POST", "/sessions/main/tabs", json={"url": "https://example.com"}))
    tabs = ok(old_call(computer, "GET", "/sessions/main/tabs"))["tabs"]
    assert any(tab["url"].startswith("https://example.com") for tab in tabs)
    assert computer.sh("echo alive") == "alive"
    problem(old_call(computer, "GET", "/state", computer.token), 404, "no-snapshot")
    desktop = ok(old_call(computer, "POST", f"{V1}/desktop-token", computer.token))
    assert desktop["token"].startswith("dt_")
    capture_then_delete(computer)
    refusal(computer.sandbox.control("GET"), 404)


def test_journey_of_files_and_artifacts(computer):
    computer.sh("printf marker > read.txt")
    (entry,) = ok(old_call(computer, "GET", f"{V1}/files/list?pattern=read.*"))["entries"]
    assert (entry["name"], entry["size"]) == ("read.txt", 6)
    assert old_call(computer, "GET", f"{V1}/files?path=read.txt").text == "marker"
    artifact = ok(old_call(computer, "POST", f"{V1}/artifacts?filename=o.txt", content=b"bytes"))
    assert artifact["sha256"] == hashlib.sha256(b"bytes").hexdigest()
    assert old_call(computer, "GET", f"{V1}/artifacts/{artifact['id']}").content == b"bytes"


def test_journey_of_a_turn_and_its_stream(computer):
    ok(old_call(computer, "POST", f"{V1}/agent/run", computer.token, json={"goal": "Look"}), 202)
    lines = old_call(computer, "GET", f"{V1}/agent/events").text.splitlines()
    events = [json.loads(line[6:]) for line in lines if line.startswith("data: ")]
    ids = [event["event_id"] for event in events]
    assert ids == sorted(set(ids)) and events[-1]["terminal"]
    result = ok(old_call(computer, "GET", f"{V1}/agent/result"))
    assert (result["status"], result["terminal_reason"]) == ("ok", "completed")


def test_journey_of_taking_control(computer):
    etag = old_call(computer, "GET", f"{V1}/control", computer.token).headers["etag"]
    take = {"headers": {"If-Match": etag}}
    take["json"] = {"actor_type": "user_click", "controller": "human"}
    problem(old_call(computer, "PATCH", f"{V1}/control", **take), 403, "forbidden")
    taken = old_call(computer, "PATCH", f"{V1}/control", computer.token, **take)
    assert ok(taken)["controller"] == "human"


def test_the_newest_sdk_request_by_request(project):
    sdk = Sdk(project)
    computer = Computer(sdk)

    # Create.
    sandbox = sdk.provision(timeout=1800, create_id=uuid7())
    assert sandbox.info["status"]["state"].lower() == "running"
    handshake = Handshake(computer, sandbox)
    assert handshake.grant["binding_revision"] == 1
    computer.sandbox, computer.token = sandbox, ok(handshake.bind())["computer_token"]

    # A session, a question and its answer.
    session = ok(computer.call("POST", "/sessions", json={"name": "main"}))["session"]
    assert session["artifact_access"] == "none" and type(session["browser"]["window_id"]) is int
    keyed = {"json": {"goal": "[scenario:question]"}, "headers": {"Idempotency-Key": uuid7()}}
    turn = ok(computer.call("POST", f"{V2}/agent/run", **keyed), 202)
    assert (turn["state"], computer.wait(turn)["state"]) == ("running", "needs_input")
    task = ok(computer.call("GET", f"{V2}/agent", session["token"]))
    assert (task["computer_id"], task["turn"]["turn_id"]) == (computer.id, turn["turn_id"])
    with project.http.stream(
        "GET",
        f"{V2}/agent/events?expected_task_id={task['task_id']}",
        headers={"Host": sandbox.url[7:], "Authorization": f"Bearer {session['token']}"},
    ) as events:
        assert next(events.iter_lines()) == f"id: {turn['first_event_id']}"
    following = computer.agent("answer", turn_id=turn["turn_id"], answer="The blue one")
    assert "The blue one" in computer.wait(following)["result"]["summary"]

    # Stop, and watch with the ETag from before.
    etag = sandbox.control("GET").headers["etag"]
    sandbox.stop()
    refusal(sandbox.control("GET", headers={"If-None-Match": etag}), 404)

    # Start.
    binding = ok(sdk.portal("GET", f"/computers/{computer.id}"))
    assert binding == {"computer_id": computer.id, "binding_revision": 1, "sandbox_id": sandbox.id}
    refusal(sandbox.control("GET"), 404)
    assert computer.start(timeout=1800, create_id=uuid7())["epoch"] == 2
    assert computer.sandbox.id != sandbox.id

    # Delete.
    ok(computer.sandbox.control("DELETE"), 204)
    ok(sdk.portal("DELETE", f"/computers/{computer.id}"), 204)
    problem(sdk.portal("GET", f"/computers/{computer.id}"), 404, "not-found")

    bind = "sandboxes.create bind.pubkey computers.attach bind"
    assert " ".join(entry["operation"] for entry in project.journal()) == (
        f"portal.control_token {bind} "
        "sessions.create agent.run agent.wait agent.status agent.events agent.answer agent.wait "
        "sandboxes.get sandboxes.stop sandboxes.get "
        f"computers.get sandboxes.get {bind} bind "
        "sandboxes.delete computers.delete computers.get"
    )
    assert project.audit() == []


def test_the_data_directory_keeps_bindings_keys_and_the_store(tmp_path):
    with MockComputer(data_dir=tmp_path) as server:
        project = server.project(clock="manual")
        computer = Sdk(project).create(create_id="c", timeout=600)
        computer.session()
        keyed = {"json": {"goal": "Once"}, "headers": {"Idempotency-Key": "k"}}
        turn = computer.wait(ok(computer.call("POST", f"{V2}/agent/run", **keyed)))
        store = Store(computer)
        store.upload("whole", b"kept")
        location = store.location("half", 6)
        store.put(location, "0-2/6", b"abc")
        link = ok(computer.call("POST", "/v1/artifacts/links", json={"path": "whole"}))["url"]
        port = int(server.url.rpartition(":")[2])

    with MockComputer(data_dir=tmp_path, port=port):
        sdk = computer.sdk
        assert ok(computer.call("POST", f"{V2}/agent/run", **keyed), 202) == turn
        assert sdk.provision(create_id="c").id == computer.sandbox.id
        assert sdk.send("GET", link).content == b"kept"
        ok(store.put(location, "3-5/6", b"def"))
        assert store.read("half").content == b"abcdef"

        ok(project.http.post(f"/__mock/projects/{project.id}/clock/advance", json={"by": "10m"}))
        refusal(computer.sandbox.control("GET"), 404)
        computer.start()
        assert computer.challenge
        project.http.close()
