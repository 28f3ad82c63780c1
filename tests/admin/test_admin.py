import re
from pathlib import Path

import httpx
import pytest

from mock_computer import AdminError, MockComputer, __version__
from tests.support import Session, admin, bearer, ok, problem, types

HOLD = "steps: [{hold: go}, {step: past}]"


def test_health_names_the_version(server):
    assert ok(httpx.get(f"{server.url}/__mock/health")) == {"status": "ok", "version": __version__}


def test_a_project_says_how_to_reach_it_on_the_port_that_the_caller_used(http):
    made = ok(http.post("/__mock/projects", headers={"Host": "localhost:18080"}), 201)
    assert made["url"] == "http://localhost:18080"
    assert (made["endpoint"], made["control_host"]) == ("pine.localhost:18080", "127.0.0.1:18080")
    assert made["options"] == made["options"] | {
        "seed": 0,
        "clock": "real",
        "gaps": True,
        "redeliver": 1,
        "keepalive": "20s",
        "max_sessions": 100,
        "unmatched": "default",
    }
    assert ok(http.get("/sessions", headers=bearer(made["computer"]["token"]))) == {"sessions": []}
    computer = ok(
        http.get(f"/v1/computers/{made['computer']['id']}", headers=bearer(made["api_key"]))
    )
    assert computer["sandbox_id"] == made["computer"]["sandbox_id"]
    assert made["id"] in [item["id"] for item in ok(http.get("/__mock/projects"))["projects"]]
    ok(http.delete(f"/__mock/projects/{made['id']}"), 204)


def test_a_new_project_inherits_the_options_that_it_leaves_out():
    with MockComputer(seed=9, gaps=False) as server:
        options = ok(admin(server.project(gaps=True, keepalive=0.25), "GET"))["options"]
    assert (options["seed"], options["gaps"], options["keepalive"]) == (9, True, "250ms")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sead": 1}, "`sead` is not a field here. Did you mean `seed`?"),
        ({"seed": "1"}, "`seed` must be a whole number."),
        ({"clock": "fake"}, "`clock` must be `real` or `manual`."),
        ({"keepalive": "soon"}, "`keepalive` must be a duration"),
        ({"keepalive": 0}, "`keepalive` must be at least 1ms."),
        ({"max_sessions": 0}, "`max_sessions` must be at least 1."),
    ],
)
def test_a_bad_option_is_named(server, options, said):
    with pytest.raises(AdminError, match=re.escape(said)) as refusal:
        server.project(**options)
    assert (refusal.value.status, refusal.value.problem) == (400, "invalid-field")


def test_projects_share_nothing(server, project):
    other = server.project(clock="manual")
    mine, theirs = Session(project), Session(other)
    mine.start(HOLD)
    problem(theirs.post("run", goal="[scenario:for-main]"), 400, "invalid-field")
    theirs.start(HOLD)
    project.open_gate("go")
    project.advance("1m")
    assert mine.status()["state"] == "idle"
    assert theirs.status()["state"] == "running"
    assert other.advance(0) == "2026-01-01T00:00:00Z"
    other.delete()


def test_deleting_a_project_ends_its_streams_and_removes_its_files(server):
    project = server.project()
    session = Session(project)
    session.start(HOLD)
    with session.stream() as events:
        events.until("status")
        ok(admin(project, "DELETE"), 204)
        assert "result" not in types(events)
    assert not Path(session.info["session_dir"]).parents[1].exists()
    problem(project.http.get("/sessions"), 401, "unauthorized")
    problem(admin(project, "GET"), 404, "not-found")


def test_a_reset_project_is_as_new_under_the_same_credentials(project, session):
    before = ok(admin(project, "GET"))
    first = session.play("steps: [{step: hello}]")
    project.fault("exec", "hang")
    project.open_gate("go")
    project.advance("1h")

    assert ok(admin(project, "POST", "/reset")) == before
    assert (
        project.journal() == project.audit() == ok(admin(project, "GET", "/faults"))["faults"] == []
    )
    assert project.advance(0) == "2026-01-01T00:00:00Z"
    assert not Path(session.info["session_dir"]).exists()
    again = Session(project)
    problem(again.post("run", goal="[scenario:for-main]"), 400, "invalid-field")
    assert again.play("steps: [{step: hello}]") == first
    again.start(HOLD)
    assert "past" not in str(again.history())


def test_a_reset_takes_options_and_keeps_the_others(project):
    before = ok(admin(project, "GET"))
    after = ok(admin(project, "POST", "/reset", json={"pace": "1s"}))
    assert after == before | {"options": before["options"] | {"pace": "1s"}}
    Session(project)
    problem(admin(project, "POST", "/reset", json={"pase": "1s"}), 400, "invalid-field")
    assert len(ok(project.http.get("/sessions"))["sessions"]) == 1
    assert ok(admin(project, "POST", "/reset")) == after


def test_the_default_project_takes_any_unowned_key_and_is_reset_by_deleting():
    with MockComputer() as server, httpx.Client(base_url=server.url) as http:
        ok(http.post("/sessions", headers=bearer("ct_local")), 201)
        ok(http.post("/v1/control-token", headers=bearer("pk_anything")))
        assert len(ok(http.get("/__mock/projects/default/journal"))["requests"]) == 2
        ok(http.delete("/__mock/projects/default"), 204)
        assert ok(http.get("/sessions", headers=bearer("ct_local"))) == {"sessions": []}


def test_scenarios_are_added_listed_and_removed(project, session):
    added = ok(admin(project, "PUT", "/scenarios/default", json={"result": {"summary": "mine"}}))
    assert added == {"name": "default", "description": "", "source": "admin"}
    listed = ok(admin(project, "GET", "/scenarios"))["scenarios"]
    assert [item["source"] for item in listed if item["name"] == "default"] == ["admin"]
    session.run()
    assert session.follow()[-1]["payload"]["summary"] == "mine"

    ok(admin(project, "DELETE", "/scenarios/default"), 204)
    session.run("the goal")
    assert "the goal" in session.follow()[-1]["payload"]["summary"]
    problem(admin(project, "DELETE", "/scenarios/default"), 404, "not-found")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("steps:\n  - reasonning: x", r"broken:2: .*`reasoning`"),
        ("steps:\n  - write: {path: a, from: /etc/hostname}", r"broken:2: `write.from`"),
    ],
)
def test_an_invalid_scenario_is_refused_with_line_and_cause(project, text, said):
    detail = problem(admin(project, "PUT", "/scenarios/broken", content=text), 400, "invalid-field")
    assert re.search(said, detail), detail


def test_a_gate_stays_open_until_it_is_closed(project, session):
    project.open_gate("go")
    assert "result" in types(session.play(HOLD))
    project.close_gate("go")
    session.start(HOLD)
    project.advance("1m")
    assert session.status()["state"] == "running"


def test_advancing_steps_through_each_deadline_in_order(project, session):
    session.start("steps: [{repeat: 3, steps: [{wait: 10s}, {step: '{{ index }}'}]}]")
    assert project.advance("1m") == "2026-01-01T00:01:00Z"
    steps = [event["ts"] for event in session.history() if event["type"] == "step"]
    assert steps == [f"2026-01-01T00:00:{second}Z" for second in (10, 20, 30)]


@pytest.mark.mock_computer(clock="real")
def test_a_real_clock_can_be_advanced_too(project, session):
    session.start("steps: [{wait: 30m}]")
    project.advance("29m")
    assert session.status()["state"] == "running"
    project.advance("1m")
    assert session.status()["state"] == "idle"


def test_advancing_waits_for_a_shell_step(project, session):
    session.start("steps: [{shell: seq 100000 | tail -1}, {wait: 5s}]")
    project.advance("5s")
    assert session.status()["state"] == "idle"


def test_advancing_moves_on_when_a_shell_step_takes_too_long(project, session, monkeypatch):
    monkeypatch.setattr("mock_computer.runtime.clock_driver.SHELL_PATIENCE", 0.05)
    session.start("steps: [{shell: sleep 300}]")
    project.advance("1h")
    assert session.follow()[-1]["payload"]["terminal_reason"] == "budget"


@pytest.mark.parametrize("body", [{}, {"by": "-1s"}, {"by": "1 fortnight"}, {"by": 1, "to": 2}])
def test_a_bad_advance_is_refused(project, body):
    problem(admin(project, "POST", "/clock/advance", json=body), 400, "invalid-field")
    assert project.advance(0) == "2026-01-01T00:00:00Z"


def test_the_admin_api_is_never_journaled_or_struck(project):
    project.fault("*", "lose_request", times="always")
    ok(admin(project, "GET"))
    problem(admin(project, "GET", "/nonsense"), 404, "not-found")
    assert project.journal() == []


@pytest.mark.parametrize(
    ("operation", "ending"), [("run", " Did you mean `agent.run`?"), ("zzz", " more.")]
)
def test_an_unknown_operation_gets_a_whole_sentence(project, operation, ending):
    refusal = admin(project, "POST", "/faults", json={"operation": operation, "effect": "hang"})
    assert problem(refusal, 400, "invalid-field").endswith(ending)
