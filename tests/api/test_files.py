"""A session's working directory and its attachments."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import Session, eventually, ok, problem
from tests.support.data_host import START, half_sent, hold

FILES = "/v1/sessions/main/files"
MIB = 2**20


@pytest.fixture
def workdir(session):
    return Path(session.info["session_dir"], "files")


def read(http, path):
    return http.get(FILES, params={"path": path})


def write(http, name, content=b"text"):
    return http.put(FILES, params={"path": name}, content=content)


def listed(http, **query):
    return [e["relative_path"] for e in ok(http.get(f"{FILES}/list", params=query))["entries"]]


def told(events):
    return [event["payload"]["attachments"] for event in events if event["type"] == "input"]


def test_a_listing_describes_one_level(http, session):
    session.sh("mkdir -p out/deep; printf abc > out/r.csv; chmod 640 out/r.csv; touch top")
    assert listed(http) == listed(http, path=".") == ["out", "top"]
    folder, file = ok(http.get(f"{FILES}/list", params={"path": "out/"}))["entries"]
    assert (folder["relative_path"], folder["is_dir"]) == ("out/deep", True)
    assert file == {
        "relative_path": "out/r.csv",
        "name": "r.csv",
        "is_dir": False,
        "size": 3,
        "mode": "0640",
        "modified_at": START,
    }


@pytest.mark.mock_computer(clock="real")
def test_on_the_real_clock_a_file_shows_its_own_time(http, workdir):
    (workdir / "old").touch()
    os.utime(workdir / "old", (0, 86_400))
    assert ok(http.get(f"{FILES}/list"))["entries"][0]["modified_at"] == "1970-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [("*.csv", ["a.csv"]), ("?.*", ["a.csv", "b.txt"]), ("*.CSV", []), ("[", []), ("[z-a]", [])],
)
def test_a_pattern_filters_names(http, session, pattern, names):
    session.sh("mkdir out; touch a.csv b.txt out/c.csv")
    assert listed(http, pattern=pattern) == names
    assert listed(http, path="out", pattern="c*") == ["out/c.csv"]


@pytest.mark.parametrize("size", [0, 1, 3 * MIB + 1])
def test_a_file_is_read_byte_for_byte(http, workdir, size):
    (workdir / "data.bin").write_bytes(data := os.urandom(size))
    response = read(http, "data.bin")
    assert (response.status_code, response.headers["content-length"]) == (200, str(size))
    assert response.content == data


def test_a_page_is_served_so_that_a_browser_does_not_run_it(http, session):
    ok(write(http, "a.html", "<script></script>"))
    headers = read(http, "attachments/a.html").headers
    assert (headers["content-type"], headers["content-security-policy"]) == ("text/html", "sandbox")


@pytest.mark.parametrize("path", ["none", "out", ".", "pipe", "dangling", "a/b", "x" * 5000])
def test_only_regular_files_are_read(http, session, path):
    session.sh("mkdir out; mkfifo pipe; ln -s none dangling; touch a")
    problem(read(http, path), 404, "file-not-found")


@pytest.mark.parametrize("path", ["none", "a", "pipe"])
def test_only_folders_are_listed(http, session, path):
    session.sh("touch a; mkfifo pipe")
    problem(http.get(f"{FILES}/list", params={"path": path}), 404, "file-not-found")


def test_reading_needs_a_path(http, session):
    for response in (http.get(FILES), read(http, "")):
        assert "`path`" in problem(response, 400, "invalid-field")


@pytest.mark.parametrize(
    "folder",
    ["..", "../..", "attachments/..", "{outside}", "{workdir}", "link", "loop/../link", "a\0b"],
)
def test_a_path_that_leaves_the_session_is_refused(http, workdir, tmp_path, folder):
    for place in (tmp_path, workdir.parent, workdir):
        (place / "private").write_text("private")
    (workdir / "link").symlink_to(tmp_path)
    (workdir / "loop").symlink_to("loop")
    folder = folder.format(outside=tmp_path, workdir=workdir)
    for response in (
        read(http, f"{folder}/private"),
        http.get(f"{FILES}/list", params={"path": folder}),
    ):
        assert "`path`" in problem(response, 400, "invalid-field")


def test_links_are_followed_only_while_they_stay_inside(http, session, workdir, tmp_path):
    (tmp_path / "private").write_text("private")
    (workdir / "away").symlink_to(tmp_path / "private")
    session.sh("mkdir out; printf a > out/a; ln -s out/a near")
    assert read(http, "near").text == read(http, "out/../out/a").text == "a"
    problem(read(http, "away"), 400, "invalid-field")
    assert listed(http) == ["near", "out"]


def test_an_endless_chain_of_links_is_refused(http, workdir):
    for number in range(1200):
        (workdir / str(number)).symlink_to(str(number + 1))
    assert read(http, "0").status_code in (400, 404)  # Python 3.13 can follow it to its end


def test_sessions_do_not_see_each_others_files(project, http, session):
    other = Session(project, "other")
    other.sh("touch theirs")
    assert listed(http) == []
    folder = Path(other.info["session_dir"]).name
    problem(read(http, f"../../{folder}/files/theirs"), 400, "invalid-field")


@pytest.mark.parametrize("name", ["brief.md", "报告 1.txt", ".env", "a+b&c%20#?.txt", "x" * 255])
def test_a_written_file_is_an_attachment_for_the_api_and_the_shell(http, session, name):
    answer = ok(write(http, name, b"one\r\n"), 200)
    assert answer == {"root": "attachments", "relative_path": name, "size": 5}
    assert read(http, f"attachments/{name}").content == b"one\r\n"
    assert listed(http) == ["attachments"]
    assert listed(http, path="attachments") == [f"attachments/{name}"]
    assert session.sh(f"wc -c < 'attachments/{name}'").strip() == "5"
    problem(read(http, name), 404, "file-not-found")
    assert session.artifacts() == []


def test_writing_again_replaces_the_attachment(http, session):
    ok(write(http, "a", "long text"))
    assert ok(write(http, "a", b""))["size"] == 0
    assert read(http, "attachments/a").content == b""


@pytest.mark.parametrize(
    "name", ["", ".", "..", "a/b", "../a", "/a", "attachments/a", "a\\b", "a\0", "a\n", "é" * 128]
)
def test_an_attachment_takes_one_file_name(http, session, name):
    problem(write(http, name), 400, "invalid-filename")
    assert listed(http) == []


def test_writing_replaces_a_link_instead_of_following_it(http, workdir, tmp_path):
    (tmp_path / "kept").write_text("kept")
    (workdir / "attachments/a").symlink_to(tmp_path / "kept")
    ok(write(http, "a", "new"))
    assert ((tmp_path / "kept").read_text(), read(http, "attachments/a").text) == ("kept", "new")


@pytest.mark.parametrize(
    "damage",
    ["rm attachments", "rm -r ../attachments", "cd ..; rm -r files", "rm -r ../*"],
)
def test_attachments_still_arrive_after_a_command_removed_their_folders(http, session, damage):
    session.sh(damage)
    ok(write(http, "a", "new"))
    assert read(http, "attachments/a").text == "new"


def test_a_working_directory_that_has_gone_is_listed_as_empty(http, session):
    shutil.rmtree(Path(session.sh("pwd")).parent)  # a confined command can't remove that folder
    assert ok(http.get(f"{FILES}/list")) == {"entries": []}


def test_an_attachment_may_be_64_mebibytes(http, session):
    assert ok(write(http, "a", bytes(64 * MIB)))["size"] == 64 * MIB
    problem(write(http, "a", bytes(64 * MIB + 1)), 413, "payload-too-large")
    problem(write(http, "b", iter([bytes(64 * MIB), b"x"])), 413, "payload-too-large")
    (entry,) = ok(http.get(f"{FILES}/list?path=attachments"))["entries"]
    assert entry["size"] == 64 * MIB


def test_an_abandoned_write_leaves_the_earlier_file(project, http, session):
    ok(write(http, "a", "whole"))
    with half_sent(project, f"PUT {FILES}?path=a", 100, b"part"):
        assert read(http, "attachments/a").text == "whole"
    eventually(lambda: project.journal(operation="files.write")[-1]["outcome"] != "open")
    assert read(http, "attachments/a").text == "whole"


def test_the_agent_learns_of_attachments_at_a_run_or_an_answer_and_not_a_steer(http, session):
    ok(write(http, "first"))
    ok(write(http, "first"))
    scenario = "steps: [{ask: Ready}]\nresult: {summary: \"{{ attachments | join(' ') }}\"}"
    request_id = session.play(scenario)[-1]["payload"]["request_id"]
    ok(write(http, "second"))
    ok(session.post("steer", text="Look"))
    ok(session.post("answer", request_id=request_id, answer="Yes"))
    assert session.follow()[-1]["payload"]["summary"] == "first second"
    session.play("steps: []")
    assert told(session.history()) == [["first"], [], ["second"], []]


def test_an_attachment_that_arrives_during_a_turn_waits_for_the_next(project, http, session):
    hold(session)
    ok(write(http, "late"))
    problem(session.post("run", goal="a"), 409, "session-busy")
    project.open_gate("gate")
    session.follow()
    session.play("steps: []")
    assert told(session.history()) == [[], ["late"]]


def test_files_and_artifacts_outlast_a_restart_of_the_services(project, http, session):
    ok(write(http, "a"))
    session.play("steps: [{write: {path: b, text: b}}]\nresult: {artifacts: [b]}")
    (artifact,) = session.artifacts()
    project.incident("restart_services")
    assert (read(http, "attachments/a").text, read(http, "b").text) == ("text", "b")
    assert http.get(f"{session.v1}/artifacts/{artifact['id']}").text == "b"
