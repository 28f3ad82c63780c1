import re
from pathlib import Path

import psutil
import pytest

from tests.support import Session, bearer, eventually, ok, problem, stream
from tests.support.data_host import START, at, hold


def create(http, **fields):
    return ok(http.post("/sessions", json=fields), 201)["session"]


def test_a_new_session_is_described_in_full(http):
    made = create(http, name="work", label="Quarterly", blind=True)
    browser = made["browser"]
    assert (made["name"], made["label"], made["blind"]) == ("work", "Quarterly", True)
    assert made["token"].startswith("ps_")
    assert made["created_at"] == made["last_active_at"] == START
    assert Path(made["session_dir"], "files").is_dir()
    assert browser["owned_tab_ids"] == [browser["primary_tab_id"]] == [browser["active_tab_id"]]
    assert type(browser["window_id"]) is int
    assert browser["ws_url"] == ""


def test_only_the_create_response_has_the_token(http):
    made = [create(http, name=name) for name in ("b", "a")]
    assert made[0].pop("token") != made[1].pop("token")
    assert ok(http.get("/sessions/b")) == {"session": made[0]}
    assert ok(http.get("/sessions")) == {"sessions": made}


def test_a_session_can_go_without_a_browser(http):
    assert "browser" not in create(http, browser=False)


def test_nameless_sessions_get_distinct_readable_names(http):
    names = [create(http)["name"] for _ in range(40)]
    assert re.fullmatch(r"[a-z]+-[a-z]+", names[0])
    assert len(set(names)) == 40


@pytest.mark.parametrize("name", ["a", "7", "A.b_c-d", "x" * 63])
def test_valid_names_are_accepted(http, name):
    create(http, name=name)
    assert ok(http.get(f"/sessions/{name}"))["session"]["name"] == name


@pytest.mark.parametrize("name", ["", "-a", "..", "a/b", "a b", "a\n", "é", "x" * 64, 7])
def test_other_names_are_refused(http, name):
    assert "`name`" in problem(http.post("/sessions", json={"name": name}), 400, "invalid-field")


def test_a_taken_name_is_refused_and_its_session_is_untouched(http, session):
    problem(http.post("/sessions", json={"name": "main"}), 409, "session-name-taken")
    ok(http.get(session.root, headers=bearer(session.token)))


@pytest.mark.mock_computer(max_sessions=2)
def test_the_cap_counts_live_sessions(http):
    create(http, name="a")
    create(http, name="b")
    assert "2" in problem(http.post("/sessions"), 409, "session-limit")
    ok(http.delete("/sessions/a"), 204)
    create(http, name="c")


def test_the_default_cap_is_a_hundred(http):
    for _ in range(100):
        create(http)
    problem(http.post("/sessions"), 409, "session-limit")


def test_the_epoch_follows_changes_of_control(http, session):
    primary = session.info["browser"]["primary_tab_id"]
    assert ok(http.get(f"{session.root}/epoch")) == {"epoch": 0, "primary_tab_id": primary}
    epoch = session.set_controller("human")["epoch"]
    assert ok(http.get(f"{session.root}/epoch"))["epoch"] == epoch == 1


def test_focusing_counts_as_activity(project, http, session):
    project.advance("90s")
    ok(http.post(f"{session.root}/focus"), 204)
    shown = ok(http.get(session.root))["session"]
    assert (shown["created_at"], shown["last_active_at"]) == (START, at("00:01:30"))


def test_destroying_ends_the_token(http, session):
    ok(http.delete(session.root), 204)
    problem(http.get(session.root, headers=bearer(session.token)), 401, "unauthorized")
    problem(http.delete(session.root), 404, "session-not-found")
    assert ok(http.get("/sessions")) == {"sessions": []}


def test_destroying_ends_the_turn_and_the_streams(http, session):
    hold(session)
    with session.stream() as agent, stream(http, f"{session.v1}/control/events") as control:
        ok(http.delete(session.root))
        assert list(agent)[-1]["payload"]["terminal_reason"] == "canceled"
        assert list(control) == []


def test_destroying_ends_processes_and_secrets(http, session):
    session.run(secrets={"KEY": "hunter2"})
    pid, secrets = session.sh('sleep 300 >/dev/null & echo $! "$SESSION_SECRETS"').split(" ", 1)
    assert Path(secrets).exists()
    assert psutil.pid_exists(int(pid))
    ok(http.delete(session.root))
    assert not Path(secrets).exists()
    eventually(lambda: not psutil.pid_exists(int(pid)))


def test_a_new_session_of_a_destroyed_name_starts_empty_with_new_ids(project, http, session):
    task = session.run("[scenario:report]", secrets={"KEY": "hunter2"})
    turn_id = session.follow()[0]["turn_id"]
    artifact_id = session.artifacts()[0]["id"]
    ok(http.delete(session.root))
    assert Path(session.info["session_dir"], "files/out/report.csv").is_file()

    again = Session(project)
    problem(again.get(), 404, "task-not-found")
    assert again.artifacts() == ok(http.get(f"{again.v1}/files/list"))["entries"] == []
    later = again.run("hunter2 [scenario:report]")
    assert later["goal"].startswith("hunter2")
    assert later["task_id"] != task["task_id"]
    assert again.follow()[0]["turn_id"] != turn_id
    assert again.artifacts()[0]["id"] != artifact_id


@pytest.mark.parametrize(("query", "copies"), [("", 3), ("?clean=false", 3), ("?clean=true", 0)])
def test_clean_deletes_working_files_attachments_and_artifacts(http, session, query, copies):
    ok(http.put(f"{session.v1}/files?path=in.txt", content="marker"))
    session.play("steps: [{write: {path: a.txt, text: marker}}]\nresult: {artifacts: [a.txt]}")
    folder = Path(session.info["session_dir"])
    ok(http.delete(session.root + query), 204)
    left = [file for file in folder.parents[1].rglob("*") if file.is_file()]
    assert [file.read_bytes() for file in left].count(b"marker") == copies
    assert folder.exists() == bool(copies)
