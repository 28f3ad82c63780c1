"""Idle timeouts and the maximum age, on the manual clock."""

from datetime import UTC, datetime

import pytest

from mock_computer import AdminError
from tests.support import ok, problem
from tests.support.sdk import Sdk, refusal

V1, V2 = "/v1/sessions/main", "/v2/sessions/main"
HOUR, DAY = 3600, 86400


@pytest.fixture
def computer(project):
    """It stops after 600 idle seconds."""
    made = Sdk(project).create(create_id="c", timeout=600)
    made.session()
    return made


def seconds(time):
    return (datetime.fromisoformat(time) - datetime(2026, 1, 1, tzinfo=UTC)).total_seconds()


def assert_stops_in(computer, remaining):
    computer.sdk.project.advance(remaining - 1)
    computer.sandbox.read()
    computer.sdk.project.advance(1)
    refusal(computer.sandbox.control("GET"), 404)


def set_timeout(sandbox, value, etag=None):
    headers = {"If-Match": etag or sandbox.control("GET").headers["etag"]}
    return sandbox.control("PUT", "/idle-timeout", json={"seconds": value}, headers=headers)


def set_controller(computer, controller, **fields):
    body = {"actor_type": "user_click", "controller": controller, **fields}
    ok(computer.call("PATCH", f"{V1}/control?force=true", json=body))


def test_the_lifecycle_shows_the_terms(project):
    lifecycle = Sdk(project).provision(create_id="c").info["lifecycle"]
    assert (seconds(lifecycle.pop("stop_at")), seconds(lifecycle.pop("deadline"))) == (
        1800,
        7 * DAY,
    )
    assert lifecycle == {
        "idle_timeout_seconds": 1800,
        "min_idle_timeout_seconds": 60,
        "max_idle_timeout_seconds": DAY,
        "max_runtime_age_seconds": 7 * DAY,
    }


def test_an_idle_sandbox_is_saved_and_released(computer):
    assert_stops_in(computer, 600)
    problem(computer.call("GET", "/sessions"), 404, "sandbox-not-found")
    computer.start()
    assert computer.challenge


def test_without_a_create_id_nothing_expires(project):
    sandbox = Sdk(project).provision(timeout=300)
    project.advance(30 * DAY)
    assert sandbox.read()["status"]["state"] == "Running"
    refusal(set_timeout(sandbox, 600), 409)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/sessions/main/exec", {"command": "true"}),
        ("POST", "/sessions/main/tabs", {"url": "https://example.com"}),
        ("POST", f"{V1}/computer-use", {"action": "left_click", "coordinate": [1, 1]}),
        ("PUT", f"{V1}/files?path=a.json", {}),
        ("POST", f"{V2}/agent/run", {"goal": "Work"}),
    ],
)
def test_activity_restarts_the_countdown(project, computer, method, path, body):
    project.advance(500)
    assert computer.call(method, path, json=body).is_success
    assert seconds(computer.sandbox.read()["lifecycle"]["stop_at"]) >= 1100
    assert_stops_in(computer, 600)


def test_reading_does_not(project, computer):
    turn = computer.wait(computer.agent("run", goal="Work"))
    project.advance(500)
    computer.wait(turn)
    for path in ("/sessions/main", f"{V2}/agent", f"{V2}/agent/events/page", f"{V1}/files/list"):
        ok(computer.call("GET", path))
    assert_stops_in(computer, 100)


def test_a_running_turn_holds_the_stop_off(project, computer):
    project.add_scenario("slow", "steps: [wait: 30m]")
    computer.agent("run", goal="[scenario:slow]")
    assert_stops_in(computer, 1800 + 600)


def test_a_question_does_not(computer):
    computer.wait(computer.agent("run", goal="[scenario:question]"))
    assert_stops_in(computer, 600)


@pytest.mark.parametrize("ending", ["hand back", "destroy"])
def test_a_person_in_control_holds_it_off(project, computer, ending):
    set_controller(computer, "human", idle_deadline="+6h")
    project.advance(5 * HOUR)
    if ending == "destroy":
        ok(computer.call("DELETE", "/sessions/main"))
    else:
        set_controller(computer, "agent")
    assert_stops_in(computer, 600)


@pytest.mark.parametrize("goal", ["Work", "[scenario:long-running]"])
def test_control_that_is_paused_does_not_hold_it_off(project, computer, goal):
    computer.agent("run", goal=goal)
    project.advance(0)
    set_controller(computer, "human")
    project.advance(800)
    set_controller(computer, "human", idle_paused=True)
    assert_stops_in(computer, 600)


def test_destroying_a_busy_session_starts_the_countdown(project, computer):
    computer.agent("run", goal="[scenario:long-running]")
    project.advance(1800)
    ok(computer.call("DELETE", "/sessions/main"))
    assert_stops_in(computer, 600)


def test_the_stop_begins_twelve_minutes_before_the_maximum_age_even_when_paused(computer):
    ok(computer.sandbox.control("POST", "/pause"))
    assert_stops_in(computer, 7 * DAY - 720)


def test_a_new_timeout_applies_at_once_and_the_same_one_changes_nothing(project, computer):
    sandbox = computer.sandbox
    project.advance(500)
    changed = set_timeout(sandbox, 120)
    assert ok(changed, 200)["lifecycle"]["idle_timeout_seconds"] == 120

    project.advance(20)
    same = set_timeout(sandbox, 120, changed.headers["etag"])
    assert (same.json(), same.headers["etag"]) == (changed.json(), changed.headers["etag"])
    assert_stops_in(computer, 100)


def test_a_timeout_set_while_paused_applies_at_resume(project, computer):
    ok(computer.sandbox.control("POST", "/pause"))
    ok(set_timeout(computer.sandbox, 60), 200)
    project.advance(HOUR)
    ok(computer.sandbox.control("POST", "/resume"))
    assert_stops_in(computer, 60)


def test_an_edit_needs_the_current_etag_and_an_allowed_value(computer):
    sandbox = computer.sandbox
    stale = sandbox.control("GET").headers["etag"]
    ok(set_timeout(sandbox, DAY))
    refusal(set_timeout(sandbox, 60, stale), 412)
    refusal(sandbox.control("PUT", "/idle-timeout", json={"seconds": 60}), 428)
    for value in (59, DAY + 1, "60", None):
        refusal(set_timeout(sandbox, value), 400)
    assert sandbox.read()["lifecycle"]["idle_timeout_seconds"] == DAY


def test_one_sandbox_can_be_aged_while_the_next_is_fresh(project):
    sdk = Sdk(project)
    old = sdk.create(create_id="old", timeout=DAY)
    project.incident("age_sandbox", sandbox_id=old.sandbox.id)
    fresh = sdk.provision(create_id="fresh", timeout=DAY)
    terms = [sandbox.read()["lifecycle"] for sandbox in (old.sandbox, fresh)]
    assert [(seconds(each["stop_at"]), seconds(each["deadline"])) for each in terms] == [
        (HOUR, HOUR + 12 * 60),
        (DAY, 7 * DAY),
    ]
    project.incident("age_sandbox", sandbox_id=old.sandbox.id, stops_in="90s")
    assert_stops_in(old, 90)
    assert fresh.read()["status"]["state"] == "Running"


def test_a_sandbox_that_cant_age_so_is_left_as_it_was(project, computer):
    before = computer.sandbox.read()
    with pytest.raises(AdminError, match="made with a `create_id`"):
        project.incident("age_sandbox")
    with pytest.raises(AdminError, match="`stops_in` must be at most the 10068m"):
        project.incident("age_sandbox", sandbox_id=computer.sandbox.id, stops_in="168h")
    with pytest.raises(AdminError, match="Only `age_sandbox` takes `stops_in`"):
        project.incident("stop_sandbox", sandbox_id=computer.sandbox.id, stops_in="1h")
    assert computer.sandbox.read() == before
