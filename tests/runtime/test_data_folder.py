"""Which folders `serve --data-dir` takes, and which it refuses."""

import pytest

from mock_computer.runtime.data_folder import DATABASE
from tests.runtime.samples.make import SAMPLES, unpack
from tests.support import (
    Session,
    cli,
    ok,
    problem,
    types,
)
from tests.support.restarts import Server
from tests.support.stored_state import bytes_in, load, run_sql


def assert_refused(folder, cause):
    before = bytes_in(folder)
    done = cli("serve", "--port", 0, "--data-dir", folder)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert str(folder) in line
    assert bytes_in(folder) == before


def test_a_folder_in_use_is_refused(tmp_path):
    with Server(tmp_path) as server:
        session = Session(server.start().project())
        session.play("{}", secrets={"TOKEN": "still here"})
        assert_refused(tmp_path, "in use by another server")
        assert session.sh('source "$SESSION_SECRETS"; echo "$TOKEN"') == "still here"


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 999", "Upgrade mock-computer"),
        ("UPDATE records SET body = '{}' WHERE kind = 'clock'", "is damaged"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused(tmp_path, statement, cause):
    load(tmp_path)
    run_sql(tmp_path, statement)
    assert_refused(tmp_path, cause)


def test_somebody_elses_folder_or_file_is_refused(tmp_path):
    notes = tmp_path / "files" / "tmp" / "notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    assert_refused(tmp_path, f"has no {DATABASE}")
    done = cli("serve", "--port", 0, "--data-dir", notes)
    assert (done.returncode, notes.read_text()) == (1, "mine")
    assert str(notes) in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_sample_is_served(tmp_path, sample):
    unpack(sample, tmp_path)
    with Server(tmp_path) as server:
        http = server.start().client("ct_local")
        finished = "/v1/sessions/finished"
        assert types(ok(http.get(f"{finished}/agent/events/page"))["events"])[:5] == [
            *("input", "status", "usage", "usage.finalized", "result")
        ]
        (artifact,) = ok(http.get(f"{finished}/artifacts"))["artifacts"]
        assert http.get(f"{finished}/artifacts/{artifact['id']}").text == "quarter,total\nQ3,42\n"
        assert http.get(f"{finished}/files?path=report.csv").text == "quarter,total\nQ3,42\n"
        asked, cut_off = ok(http.get("/v2/sessions/running/agent/turns"))["turns"]
        assert asked["state"] == "answered"
        assert cut_off["result"]["terminal_reason"] == "coordinator_restarted"
        assert [skill["name"] for skill in ok(http.get("/v1/skills"))["skills"]] == [
            "write-the-report"
        ]
        ok(http.post(f"{finished}/agent/run", json={"goal": "[scenario:greet]"}))
        assert "Hello again." in http.get(f"{finished}/agent/events").text


def test_a_folder_that_os_errors_spoilt_under_format_1_is_served(tmp_path):
    """Release 0.1.0 left it after a failed first run and a failed create, and refuses it."""
    unpack(SAMPLES / "os-errors-of-format-1", tmp_path)
    with Server(tmp_path) as server:
        http = server.start().client("ct_local")
        assert ok(http.get("/v1/sessions/sound/agent/result"))
        for name in ("task-without-work", "half-made"):
            problem(http.get(f"/v1/sessions/{name}/agent"), 404, "task-not-found")
            ok(http.post(f"/v1/sessions/{name}/agent/run", json={"goal": "Say hello"}))
            assert "completed" in http.get(f"/v1/sessions/{name}/agent/events").text
        server.restart()
        assert len(ok(http.get("/sessions"))["sessions"]) == 3
