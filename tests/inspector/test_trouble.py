"""What the timeline marks as trouble, and what its rows say about commands and files."""

import pytest

from tests.support import Session, bearer, eventually, ok
from tests.support.sdk import Sdk
from tests.support.watching import Watcher


def trouble(watcher):
    page = watcher.everything()
    return [
        row for kind in ("requests", "events", "marks") for row in page[kind] if "trouble" in row
    ]


def test_an_exec_row_has_its_command_and_exit_code(project, session):
    watcher = Watcher(project, "main")
    for body in (
        {"command": "echo hunter2"},
        {"command": "exit 1"},
        {"command": "sleep 60", "timeout_ms": 1},
    ):
        assert project.http.post(f"{session.root}/exec", json=body).status_code == 200
    session.play("steps: [step: Hi]", secrets={"PIN": "hunter2"})
    eventually(lambda: all("exit" in row for row in watcher.everything()["requests"][1:4]))
    rows = watcher.everything()["requests"][1:4]
    assert [(row["subject"], "trouble" in row) for row in rows] == [
        ("echo $PIN", False),
        ("exit 1", True),
        ("sleep 60", True),
    ]
    assert [row["exit"] for row in rows[:2]] == ["exit 0", "exit 1"]


def test_a_running_exec_is_reported_as_its_output_grows(project, session):
    watcher = Watcher(project, "main")
    command = "echo one; until [ -e ../attachments/go ]; do sleep 0.02; done; echo two; sleep 60"
    with project.http.stream("POST", f"{session.root}/exec", json={"command": command}) as response:
        lines = response.iter_lines()
        next(line for line in lines if "one" in line)
        before = watcher.news()["requests"][-1]
        ok(project.http.put(f"{session.v1}/files", params={"path": "go"}, content="x"))
        next(line for line in lines if "two" in line)
        after = watcher.news()["requests"][0]
        assert after["seq"] == before["seq"] and after["size"] > before["size"]
        assert "two" in watcher.request(after["seq"])["response"]["body"]


@pytest.mark.parametrize(
    ("scenario", "labels"),
    [
        ("steps: [step: Fine]", []),
        ("steps: [ask: Which]", []),
        ("result: {terminal_reason: budget}", ["budget"]),
        ("result: {terminal_reason: error}", ["error"]),
    ],
)
def test_a_turn_that_does_not_complete_is_trouble(project, any_session, scenario, labels):
    any_session.play(scenario)
    assert [row["label"] for row in trouble(Watcher(project, "main"))] == labels


def test_a_failed_command_of_the_agent_is_trouble(project, any_session):
    any_session.play("steps: [shell: 'true', shell: 'exit 3']")
    assert "exit 3" in trouble(Watcher(project, "main"))[0]["gist"]


def test_a_session_shows_the_refused_requests_that_name_it(project, session):
    Session(project, "agent")
    session.play("steps: [step: Before]")
    project.advance("1s")
    project.http.post(f"{session.agent}/rnu")
    project.http.get("/v1/session/main/files")
    project.http.delete(f"{session.agent}/run")
    project.http.get(f"{session.agent}/turns", headers=bearer(project.api_key))
    project.http.get("/v1/sessions/nobody/agent/rnu")
    rows = trouble(Watcher(project, "main"))
    assert [row["status"] for row in rows] == [404, 404, 405, 401]
    assert {row["after_event"] for row in rows} == {session.cursor}
    assert trouble(Watcher(project, "agent")) == []


def test_a_mistyped_route_shows_only_on_the_computer_whose_token_it_has(project, session):
    first = Watcher(project, "main")
    computer = Sdk(project).create()
    computer.session()
    second = Watcher(project, "main")
    before = len(trouble(second))
    project.http.post(f"{session.agent}/rnu")
    assert (len(trouble(first)), len(trouble(second))) == (1, before)


def test_rows_name_their_files(project, any_session):
    any_session.run("[scenario:report]")
    any_session.follow()
    (artifact,) = any_session.artifacts()
    root = any_session.v1
    project.http.get(f"{root}/artifacts/{artifact['id']}")
    project.http.get(f"{root}/files", params={"path": "out/naïve.csv"})
    project.http.put(f"{root}/files", params={"path": "put.txt"}, content="x")
    project.http.post(f"{root}/artifacts", params={"filename": "posted.txt"}, content="x")
    page = Watcher(project, "main").news()
    subjects = [row["subject"] for row in page["requests"] if "subject" in row]
    assert subjects == ["report.csv", "out/naïve.csv", "put.txt", "posted.txt"]
    assert page["events"][-1]["files"] == ["out/report.csv"]
