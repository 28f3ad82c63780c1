"""Artifacts: the agent's outputs, uploads and the browser's downloads."""

import hashlib
import io
import os
import zipfile
from urllib.parse import unquote

import pytest

from tests.support import Session, ok, problem
from tests.support.data_host import START

ARTIFACTS = "/v1/sessions/main/artifacts"
ORPHANS = "/downloads/orphans"
DELIVERS = "steps: [{write: {path: out/r.csv, text: '%s'}}, %s]\nresult: {artifacts: [out/r.csv]}"
MIB = 2**20


def upload(http, filename, content=b"text"):
    return http.post(ARTIFACTS, params={"filename": filename}, content=content)


def deliver(session, text):
    return session.play(DELIVERS % (text, "{step: Done}"))[-1]


def content(http, artifact):
    return http.get(f"{ARTIFACTS}/{artifact['id']}").content


def unzipped(http, **query):
    response = http.get(f"{ARTIFACTS}/zip", params=query)
    assert response.headers["content-type"] == "application/zip"
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def orphan(project, http, session):
    session.play("steps: [{download: {filename: lost.pdf, text: pdf, orphan: true}}]")
    (found,) = ok(http.get(ORPHANS))["orphans"]
    return found


def test_an_upload_answers_with_the_bare_artifact(http, session):
    data = os.urandom(MIB + 1)
    artifact = ok(upload(http, "logo.png", data), 201)
    assert artifact["id"].startswith("art_")
    assert artifact == {
        "id": artifact["id"],
        "session_id": "main",
        "root": "artifact",
        "relative_path": f"{artifact['id']}/logo.png",
        "filename": "logo.png",
        "content_type": "image/png",
        "size": len(data),
        "sha256": hashlib.sha256(data).hexdigest(),
        "created_by": "upload",
        "created_at": START,
        "retention": "session",
    }
    response = http.get(f"{ARTIFACTS}/{artifact['id']}")
    assert (response.content, response.headers["content-type"]) == (data, "image/png")
    assert response.headers["content-disposition"] == 'attachment; filename="logo.png"'
    assert session.artifacts() == [artifact]


@pytest.mark.parametrize("name", ["报告.txt", 'a"; b=".txt', "50%20.txt", "🙂"])
def test_any_name_survives_in_the_content_disposition(http, session, name):
    response = http.get(f"{ARTIFACTS}/{ok(upload(http, name))['id']}")
    kind, plain, exact = response.headers["content-disposition"].split("; ")
    assert (response.status_code, kind, plain.count('"')) == (200, "attachment", 2)
    assert unquote(exact.removeprefix("filename*=UTF-8''")) == name
    assert unzipped(http) == {name: b"text"}


def test_a_name_from_the_agent_cannot_add_a_header(http, session):
    name = '"a\\r\\nx-added: b"'
    session.play(f"steps: [{{write: {{path: {name}, text: a}}}}]\nresult: {{artifacts: [{name}]}}")
    response = http.get(f"{ARTIFACTS}/{session.artifacts()[0]['id']}")
    assert (response.text, "x-added" in response.headers) == ("a", False)


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\r\nb", "x" * 256])
def test_an_upload_takes_one_file_name(http, session, name):
    problem(upload(http, name), 400, "invalid-filename")


def test_an_upload_may_be_100_mebibytes(http, session):
    assert ok(upload(http, "a", bytes(100 * MIB)))["size"] == 100 * MIB
    problem(upload(http, "b", iter([bytes(100 * MIB), b"x"])), 413, "artifact-too-large")
    assert len(session.artifacts()) == 1


def test_an_artifact_is_found_only_in_its_own_session(project, http, session):
    artifact, other = ok(upload(http, "a")), Session(project, "other")
    problem(http.get(f"{other.v1}/artifacts/{artifact['id']}"), 404, "artifact-not-found")
    problem(http.get(f"{ARTIFACTS}/art_none"), 404, "artifact-not-found")


def test_a_named_file_is_copied_and_tagged_with_its_turn(http, session):
    result = deliver(session, "a,b")
    facts = {"content_type": "text/csv", "size": 3, "sha256": hashlib.sha256(b"a,b").hexdigest()}
    assert result["payload"]["artifacts"] == [
        {"root": "workdir", "relative_path": "out/r.csv", "modified_at": START, **facts}
    ]
    (artifact,) = session.artifacts()
    expected = {"turn_id": result["turn_id"], "filename": "r.csv", "created_by": "agent"}
    assert artifact.items() >= (facts | expected | {"root": "artifact"}).items()
    response = http.get(f"{session.v1}/files", params={"path": artifact["relative_path"]})
    problem(response, 404, "file-not-found")


@pytest.mark.parametrize("change", ["echo more >> out/r.csv", "rm -r out"])
def test_nothing_changes_an_artifacts_bytes(http, session, change):
    deliver(session, "a,b")
    session.sh(change)
    assert content(http, session.artifacts()[0]) == b"a,b"


def test_only_named_regular_files_of_the_working_directory_are_delivered(http, session, tmp_path):
    (tmp_path / "private").write_text("private")
    ok(http.put(f"{session.v1}/files?path=given", content="given"))
    session.sh(
        "touch good scratch ../above; mkdir folder; mkfifo pipe; ln -s loop loop;"
        f"ln -s '{tmp_path}' away; ln -s attachments/given alias"
    )
    names = ["none", "folder", "pipe", "loop", "../above", "away/private", f"{tmp_path}/private"]
    names += ["attachments/given", "alias", "good", "./good"]
    result = session.play(f"result: {{artifacts: {names}}}")[-1]["payload"]
    assert (result["status"], [file["relative_path"] for file in result["artifacts"]]) == (
        "ok",
        ["good"],
    )
    assert [artifact["filename"] for artifact in session.artifacts()] == ["good"]


@pytest.mark.parametrize(
    ("step", "end", "reason"),
    [
        ("{hold: gate}", lambda session: session.post("cancel"), "canceled"),
        ("{ask: Ready}", lambda session: session.post("cancel"), "canceled"),
        ("{hold: gate}", lambda session: session.project.advance("1h"), "budget"),
        ("{incident: restart_services}", lambda _: None, "coordinator_restarted"),
        ("{finish: {status: failed}}", lambda _: None, "error"),
    ],
)
def test_files_are_delivered_however_the_turn_ends(http, session, step, end, reason):
    session.start(DELIVERS % ("so far", step))
    session.project.advance(0)
    end(session)
    result = ok(session.get("/result"))
    assert (result["terminal_reason"], len(result["artifacts"])) == (reason, 1)
    assert [content(http, artifact) for artifact in session.artifacts()] == [b"so far"]


def test_two_turns_deliver_the_same_name_as_two_artifacts(http, session):
    first, _ = deliver(session, "one"), deliver(session, "two")
    assert [content(http, artifact) for artifact in session.artifacts()] == [b"two", b"one"]
    assert unzipped(http) == {"r.csv": b"one", "r (2).csv": b"two"}
    assert unzipped(http, turn_id=first["turn_id"]) == {"r.csv": b"one"}


def test_names_in_a_zip_never_collide(http, session):
    assert unzipped(http) == {}
    names = ["a.txt", "A.TXT", "a (2).txt", "a.txt", "b", "b"]
    for number, name in enumerate(names):
        ok(upload(http, name, b"x" * number * 100_000))
    entries = unzipped(http)
    assert len({name.lower() for name in entries}) == len(names)
    assert sorted(map(len, entries.values())) == list(range(0, 600_000, 100_000))


def test_a_turn_filter_leaves_out_uploads_and_downloads_of_that_time(project, http, session):
    session.start(DELIVERS % ("a", "{download: {filename: d.pdf, text: pdf}}, {hold: gate}"))
    project.advance(0)
    ok(upload(http, "u.txt"))
    project.open_gate("gate")
    turn_id = session.follow()[-1]["turn_id"]
    output, uploaded, download = session.artifacts()
    assert (uploaded["created_by"], download["created_by"]) == ("upload", "download")
    assert (download["root"], content(http, download)) == ("download_quarantine", b"pdf")
    assert "turn_id" not in uploaded | download
    assert session.artifacts(turn_id=turn_id) == [output]
    assert session.artifacts(turn_id="turn_none") == []
    assert unzipped(http, turn_id=turn_id).keys() == {"r.csv"}
    assert unzipped(http).keys() == {"r.csv", "u.txt", "d.pdf"}
    assert session.sh("find . -type f") == "./out/r.csv"


def test_a_download_can_finish_after_its_turn(project, session):
    session.play("steps: [{download: {filename: d.pdf, text: pdf, after: 1s}}]")
    assert session.artifacts() == []
    project.advance("1s")
    assert [artifact["filename"] for artifact in session.artifacts()] == ["d.pdf"]


def test_an_orphan_belongs_to_no_session(session, orphan):
    assert orphan.keys() == {"guid", "filename", "size", "url"}
    assert (orphan["filename"], orphan["size"], session.artifacts()) == ("lost.pdf", 3, [])


@pytest.mark.parametrize(("given", "name"), [(None, "lost.pdf"), ("mine.pdf", "mine.pdf")])
def test_claiming_moves_an_orphan_into_a_session(http, session, orphan, given, name):
    path, body = f"{ORPHANS}/{orphan['guid']}/claim", {"session_name": "main", "filename": given}
    artifact = ok(http.post(path, json=body), 200)
    assert (artifact["filename"], artifact["created_by"]) == (name, "download")
    assert (session.artifacts(), ok(http.get(ORPHANS))["orphans"]) == ([artifact], [])
    problem(http.post(path, json=body), 404, "not-found")
    assert content(http, artifact) == b"pdf"


@pytest.mark.parametrize(
    ("body", "status", "slug"),
    [
        ({}, 400, "invalid-field"),
        ({"session_name": "none"}, 404, "session-not-found"),
        ({"session_name": "main", "filename": "../a"}, 400, "invalid-filename"),
    ],
)
def test_a_refused_claim_leaves_the_orphan(http, orphan, body, status, slug):
    problem(http.post(f"{ORPHANS}/{orphan['guid']}/claim", json=body), status, slug)
    assert ok(http.get(ORPHANS))["orphans"] == [orphan]


def test_discarding_removes_an_orphan(http, orphan):
    ok(http.delete(f"{ORPHANS}/{orphan['guid']}"), 204)
    assert ok(http.get(ORPHANS))["orphans"] == []
    problem(http.delete(f"{ORPHANS}/{orphan['guid']}"), 404, "not-found")
