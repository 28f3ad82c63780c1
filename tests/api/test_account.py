"""What a project's options and incidents make of its account and its sandboxes."""

import json

import httpx
import pytest

from tests.support import Session, admin, cli, ok, problem, serving
from tests.support.sdk import Computer, Sdk, Store, refusal, uuid7

SKILLS = [
    {"name": "drama-workflow", "description": "Makes a drama"},
    {"name": "computer-agent", "description": "The role guide"},
]


@pytest.fixture
def sdk(project):
    return Sdk(project)


def create(sdk, **body):
    return sdk.control("POST", "/computer-sandboxes", json=body)


def switches(call):
    return {skill["name"]: skill["enabled"] for skill in ok(call("GET", "/v1/skills"))["skills"]}


@pytest.mark.mock_computer(skills=SKILLS)
def test_pines_skills_are_on_every_computer_and_switched_on_each(sdk, http):
    computer = sdk.create()
    listed = ok(computer.call("GET", "/v1/skills"))["skills"]
    assert listed == [s | {"origin": "pine", "enabled": True, "switchable": True} for s in SKILLS]
    for changed in (True, False):
        off = computer.call("PUT", "/v1/skills/drama-workflow/enabled", json={"enabled": False})
        assert ok(off)["changed"] is changed
    computer.sandbox.stop()
    computer.start()
    assert switches(computer.call) == {"drama-workflow": False, "computer-agent": True}
    assert switches(http.request) == {"drama-workflow": True, "computer-agent": True}


@pytest.mark.mock_computer(skills=SKILLS)
def test_a_run_may_name_one_of_pines_skills_while_it_is_on(http, session):
    ok(http.put("/v1/skills/drama-workflow/enabled", json={"enabled": False}))
    problem(session.post("run", goal="Go", skills=["drama-workflow"]), 400, "invalid-field")
    ok(http.put("/v1/skills/drama-workflow/enabled", json={"enabled": True}))
    session.run(skills=["drama-workflow"])


@pytest.mark.mock_computer(skills=SKILLS)
def test_pines_skills_can_be_neither_read_nor_replaced(http, session):
    problem(http.get("/v1/skills/drama-workflow"), 403, "forbidden")
    assert ok(http.get("/v1/skills/computer-agent"))["body"] == "The role guide"
    draft = {"name": "drama-workflow", "skill_md": "Mine", "reason": "Better"}
    ok(http.post(f"{session.v1}/skills", json=draft))
    activation = http.post("/v1/skills/drama-workflow/activate", json={"version": 1})
    problem(activation, 422, "invalid-transition")


@pytest.mark.mock_computer(sandbox_start="5m")
def test_a_new_sandbox_is_pending_and_idles_only_once_it_runs(project, sdk, http):
    ok(http.get("/sessions"))
    sandbox = sdk.provision(create_id="c", timeout=60)
    etag = sandbox.control("GET").headers["etag"]
    project.advance(299)
    assert sandbox.info["status"] == sandbox.read()["status"] == {"state": "Pending"}
    problem(sandbox.data("GET", "/v1/coord/bind-pubkey"), 503, "sandbox-not-ready")
    refusal(sandbox.control("POST", "/pause"), 409)

    project.advance(1)
    assert ok(sandbox.control("GET", headers={"If-None-Match": etag}))["status"] == {
        "state": "Running"
    }
    project.advance(59)
    ok(sandbox.data("GET", "/v1/coord/bind-pubkey"))
    project.advance(1)
    refusal(sandbox.control("GET"), 404)


@pytest.mark.mock_computer(sandbox_start="5m")
def test_a_pending_sandbox_that_is_deleted_or_fails_never_runs(project, sdk):
    deleted, failed = sdk.provision(), sdk.provision()
    ok(deleted.control("DELETE"), 204)
    project.incident("fail_sandbox", sandbox_id=failed.id)
    project.advance("1h")
    refusal(deleted.control("GET"), 404)
    assert failed.read()["status"]["state"] == "Failed"


@pytest.mark.mock_computer(sandbox_stop="4m")
def test_a_slow_stop_passes_through_saving_and_stopping(project, sdk):
    computer = sdk.create(create_id="c", timeout=60)
    sandbox, seen = computer.sandbox, []
    for _ in range(4):
        sandbox.stop()
        seen.append(sandbox.read()["status"]["state"])
        problem(computer.call("GET", "/sessions"), 409, "computer-stopped")
        project.advance("1m")
    assert seen == ["Saving", "Saving", "Stopping", "Stopping"]
    refusal(sandbox.control("GET"), 404)


@pytest.mark.mock_computer(max_idle="20m", max_age="30m")
def test_the_lifecycle_policy_is_shown_and_kept(project, sdk):
    limits = {"max_idle_timeout_seconds": 1200, "max_runtime_age_seconds": 1800}
    assert ok(sdk.portal("GET", "/project-policy"))["lifecycle"] == limits
    refusal(create(sdk, create_id="a", timeout=1201), 400)
    sandbox = sdk.provision(create_id="a")
    assert sandbox.info["lifecycle"] == limits | {
        "idle_timeout_seconds": 1200,
        "min_idle_timeout_seconds": 60,
        "stop_at": "2026-01-01T00:18:00Z",
        "deadline": "2026-01-01T00:30:00Z",
    }
    project.advance("18m")
    refusal(sandbox.control("GET"), 404)


@pytest.mark.mock_computer(lifecycle=False, max_age="13m")
def test_without_a_lifecycle_policy_the_idle_timeout_is_fixed(project, sdk):
    assert ok(sdk.portal("GET", "/project-policy"))["lifecycle"] is None
    sandbox = sdk.provision(create_id="a", timeout=600)
    project.advance(599)
    assert sandbox.read()["lifecycle"] is None
    change = sandbox.control(
        "PUT", "/idle-timeout", json={"seconds": 900}, headers={"If-Match": "*"}
    )
    refusal(change, 409)
    project.advance(1)
    refusal(sandbox.control("GET"), 404)


@pytest.mark.mock_computer(lifecycle=False, max_idle="20m")
def test_without_a_lifecycle_policy_an_idle_timeout_has_no_maximum(sdk):
    assert sdk.provision(create_id="a", timeout=2 * 86400).info["expiresAt"] == (
        "2026-01-03T00:00:00Z"
    )
    assert sdk.provision(create_id="b").info["expiresAt"] == "2026-01-01T00:30:00Z"
    refusal(create(sdk, create_id="c", timeout=59), 400)
    refusal(create(sdk, create_id="c", timeout=2**62), 400)


@pytest.mark.parametrize(("option", "least"), [("max_idle", "1m"), ("max_age", "13m")])
def test_a_policy_must_leave_time_to_work(http, option, least):
    refused = http.post("/__mock/projects", json={option: "59s"})
    assert f"at least {least}" in problem(refused, 400, "invalid-field")


@pytest.mark.mock_computer(max_computers=2)
def test_a_project_runs_as_many_computers_as_its_policy_says(sdk):
    assert ok(sdk.portal("GET", "/project-policy"))["max_concurrent_computers"] == 2
    first, second = sdk.provision(create_id="a"), sdk.provision()
    ok(second.control("POST", "/pause"))
    assert refusal(create(sdk, create_id="b"), 429) == "COMPUTER_CAPACITY_EXCEEDED"
    assert sdk.provision(create_id="a").id == first.id
    first.stop()
    sdk.provision(create_id="b")


@pytest.mark.mock_computer(store_limit=10)
def test_a_store_is_not_writable_from_the_write_that_fills_it(sdk):
    computer = sdk.create()
    early = Store(computer)
    early.upload("a", b"x" * 9)
    early.upload("b", b"x" * 6)
    # An SDK takes a 401 as its cue for a fresh token, which tells it why it can't write.
    assert (early.begin("c", 1).status_code, early.copy("a", "c").status_code) == (401, 401)
    late = Store(computer)
    shown = [late.grant[key] for key in ("writable", "used_bytes", "limit_bytes")]
    assert shown == [False, 15, 10]
    assert (late.begin("c", 1).status_code, late.copy("a", "c").status_code) == (413, 413)
    assert early.read("b").content == b"x" * 6
    ok(late.delete("b"))
    assert Store(computer).grant["writable"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"skills": "pdf"}, "`skills` must be a list"),
        ({"skills": ["pdf"]}, "`skills.0` must be a JSON object"),
        ({"skills": [{"description": "x"}]}, "`skills.0.name` is required"),
        ({"skills": [{"name": "a/b"}]}, "`skills.0.name` must match"),
        ({"skills": [{"name": "drafts"}]}, "is a route"),
        ({"skills": [{"name": "a"}, {"name": "a"}]}, "names `a` more than once"),
        ({"sandbox_start": "soon"}, "`sandbox_start` must be a duration"),
        ({"max_computers": -1}, "`max_computers` must be at least"),
        ({"store_limit": "1GB"}, "`store_limit` must be a whole number"),
    ],
)
def test_an_invalid_option_is_refused_with_its_cause(http, options, cause):
    before = ok(http.get("/__mock/projects"))
    assert cause in problem(http.post("/__mock/projects", json=options), 400, "invalid-field")
    assert ok(http.get("/__mock/projects")) == before


def test_the_options_are_flags():
    given = {"skills": SKILLS, "sandbox_start": "2s", "max_computers": 0, "store_limit": 5}
    flags = ("--sandbox-start=2", "--max-computers=0", "--store-limit=5")
    with serving("--skills", json.dumps(SKILLS), *flags) as process:
        options = ok(httpx.get(f"{process.url}/__mock/projects/default"))["options"]
    assert options | given == options
    refused = cli("serve", "--skills", '[{"description": "x"}]')
    assert (refused.returncode, "`0.name` is required" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("release", "options", "state", "reason"),
    [
        ("delete", {}, "Failed", "STOPPED_UNEXPECTEDLY"),
        ("stop", {"reason": "OOM"}, "Failed", "OOM"),
        ("delete", {"state": "SaveFailed"}, "SaveFailed", "SAVE_FAILED"),
        ("delete", {"state": "Unavailable"}, "Unavailable", "SANDBOX_UNAVAILABLE"),
    ],
    ids=str,
)
def test_a_failed_sandbox_stays_until_it_is_released_and_saves_nothing(
    project, sdk, release, options, state, reason
):
    computer = sdk.create(create_id="c", timeout=60)
    sandbox, token = computer.sandbox, computer.session()
    project.incident("fail_sandbox", sandbox_id=sandbox.id, **options)
    project.advance("240h")
    read = sandbox.control("GET")
    status = ok(read)["status"]
    assert "Computer" in status.pop("message")
    assert status == {"state": state, "reason": reason, "retryable": False}
    problem(computer.call("GET", "/sessions/main", token), 404, "sandbox-not-found")
    refusal(sandbox.control("POST", "/resume"), 409)
    if release == "stop":
        sandbox.stop()
    else:
        ok(sandbox.control("DELETE", headers={"If-Match": read.headers["etag"]}), 204)
    refusal(sandbox.control("GET"), 404)
    computer.start()
    assert not computer.challenge


@pytest.mark.mock_computer(sandbox_stop="4m")
def test_a_stopping_sandbox_names_the_first_stop_request(sdk):
    sandbox, first = sdk.provision(), uuid7()
    for stop_id in (first, uuid7()):
        stopping = ok(sandbox.control("POST", "/stop", json={"id": stop_id}))
        assert stopping["status"] == {"state": "Saving", "operation_id": first}


@pytest.mark.parametrize("save_fails", [True, False])
@pytest.mark.parametrize("stop", ["request", "idle timeout"])
def test_a_stop_succeeds_without_its_save_and_leaves_older_state(project, sdk, stop, save_fails):
    computer = sdk.create(create_id="c", timeout=60)
    older = ok(computer.call("POST", "/v1/coord/capture"))["snapshot_id"]
    computer.session()
    if save_fails:
        project.incident("fail_save", sandbox_id=computer.sandbox.id)
    if stop == "request":
        computer.sandbox.stop()
    else:
        project.advance("1m")
    refusal(computer.sandbox.control("GET"), 404)
    computer.start()
    assert (computer.challenge["components"][0]["id"] == older) == save_fails


@pytest.mark.parametrize("save", ["capture", "finish"])
def test_an_explicit_save_fails_once_and_the_computer_keeps_running(project, sdk, save):
    computer = sdk.create()
    project.incident("fail_save", sandbox_id=computer.sandbox.id)
    problem(computer.call("POST", f"/v1/coord/{save}"), 500, "capture-failed")
    problem(computer.call("GET", "/state"), 404, "no-snapshot")
    ok(computer.call("POST", f"/v1/coord/{save}"))
    ok(computer.sandbox.control("DELETE"))
    computer.start()
    assert computer.challenge


@pytest.mark.parametrize("incident", ["reject_tokens", "expire_lease", "lose_sandbox"])
def test_no_error_advises_attaching_again_before_the_stop_is_confirmed(project, sdk, incident):
    computer = sdk.create()
    project.incident(incident, sandbox_id=computer.sandbox.id)
    detail = computer.call("POST", "/sessions", json={}).json()["detail"]
    assert "again only after `GET /sandboxes/{id}` confirms the stop" in detail


def test_the_spend_limit_refuses_what_costs_money_and_nothing_else(project, sdk):
    computer, newcomer = sdk.create(create_id="c"), Computer(sdk)
    sandbox = computer.sandbox
    project.incident("lose_sandbox")
    project.incident("spend_limit")
    ok(sandbox.control("POST", "/pause"))
    for response in (
        create(sdk),
        computer.attach(),
        newcomer.attach(),
        sandbox.control("POST", "/resume"),
        sandbox.control("PUT", "/idle-timeout", json={"seconds": 60}, headers={"If-Match": "*"}),
    ):
        document = response.json()
        assert (response.status_code, document["reason"]) == (403, "spend_limit_reached")
        assert document["type"] == "urn:pinesandbox:problem:spend-limit-reached"
    problem(sdk.portal("GET", f"/computers/{newcomer.id}"), 404, "not-found")
    assert sandbox.read()["status"]["state"] == "Paused"
    sandbox.stop()
    ok(sdk.portal("DELETE", f"/computers/{computer.id}"), 204)


def test_the_spend_limit_ends_turns_and_admits_no_more(project, any_session):
    asking = Session(project, "asking", 2)
    question = asking.play("steps: [ask: Which?]")[-1]
    any_session.run("[scenario:long-running]")
    project.advance(0)
    project.incident("spend_limit")
    assert any_session.follow()[-1]["payload"]["terminal_reason"] == "spend_limit_reached"
    for response in (
        any_session.post("run", goal="More"),
        asking.post("answer", turn_id=question["turn_id"], answer="Q3"),
        project.http.post(f"{any_session.v1}/learn"),
    ):
        problem(response, 403, "lease-expired")
        assert response.json()["reason"] == "spend_limit_reached"
    assert any_session.artifacts()
    ok(project.http.delete(any_session.root), 204)


@pytest.mark.parametrize(
    ("incident", "status", "cause"),
    [
        ({"kind": "prune_history"}, 400, "`session` is required"),
        ({"kind": "fail_handoff"}, 400, "`session` is required"),
        ({"kind": "prune_history", "session": "new"}, 404, "no events yet"),
        ({"kind": "prune_history", "session": "main", "through": 999}, 400, "`through` must be"),
        ({"kind": "lose_sandbox", "reason": "X"}, 400, "Only `fail_sandbox` takes `reason`"),
        ({"kind": "fail_save", "state": "Failed"}, 400, "Only `fail_sandbox` takes `state`"),
        ({"kind": "fail_sandbox", "state": "Running"}, 400, "`SaveFailed` or `Unavailable`"),
        ({"kind": "spend_limit", "through": 1}, 400, "Only `prune_history` takes `through`"),
    ],
)
def test_an_invalid_incident_changes_nothing(project, session, incident, status, cause):
    Session(project, "new")
    events = session.play("steps: []")
    response = admin(project, "POST", "/incidents", json=incident)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert session.history() == events
    session.run()


def test_a_computer_keeps_its_location_until_another_is_named(sdk):
    computer = Computer(sdk)
    germany, direct = {"country": "DE"}, {"mode": "direct"}
    ok(sdk.portal("POST", "/computers", json={"computer_id": computer.id, "location": germany}))
    assert ok(computer.attach())["location"] == germany
    assert ok(computer.attach(location=direct))["location"] == direct
    assert computer.attach(location=germany, expected_binding_revision=0).status_code == 412
    assert ok(computer.attach())["location"] == direct


def test_a_delete_with_a_stale_etag_releases_nothing(sdk):
    sandbox = sdk.provision()
    stale = {"If-Match": sandbox.control("GET").headers["etag"]}
    ok(sandbox.control("POST", "/pause"))
    refusal(sandbox.control("DELETE", headers=stale), 412)
    assert sandbox.read()["status"]["state"] == "Paused"
    ok(sandbox.control("DELETE"), 204)
    ok(sandbox.control("DELETE", headers=stale), 204)
