import pytest

from mock_computer import AdminError
from tests.support import Session, admin, bearer, ok, problem, types


@pytest.fixture(params=["admin", "step"])
def cause(request, project):
    """Causes an incident while a turn of the session is in progress."""

    def by_admin(session, kind):
        session.start("steps: [{hold: never}]")
        project.advance(0)
        project.incident(kind, **({"session": session.name} if kind == "lose_terminal" else {}))

    def by_step(session, kind):
        session.start(f"steps: [{{incident: {kind}}}, {{hold: never}}]")
        project.advance(0)

    return by_admin if request.param == "admin" else by_step


def execute(session):
    return session.http.post(f"{session.root}/exec", json={"command": "true"})


def sandbox_of(project):
    return ok(admin(project, "GET"))["computer"]["sandbox_id"]


def control_plane(project):
    return bearer(
        ok(project.http.post("/v1/control-token", headers=bearer(project.api_key)))["token"]
    )


def test_a_restart_ends_the_turn(any_session, cause):
    cause(any_session, "restart_services")
    result = any_session.history()[-1]
    assert result["type"] == "result"
    assert "coordinator_restarted" in str(result["payload"])
    any_session.run()


def test_what_a_restart_keeps_and_loses(project, session, cause):
    session.play(
        "{steps: [{remember: {a: kept}}, {write: {path: a.txt, text: A}}],"
        " result: {artifacts: [a.txt]}}",
        secrets={"PIN": "hunter2"},
    )
    session.sh("export GONE=1")
    before, artifacts = session.history(), session.artifacts()
    cause(session, "restart_services")

    assert session.history()[: len(before)] == before
    assert session.artifacts() == artifacts
    ok(session.http.get(session.root, headers=bearer(session.token)))
    problem(execute(session), 409, "terminal-lost")
    ok(session.http.post(f"{session.root}/terminal/recreate"))
    assert session.sh('cat a.txt; echo "$GONE"') == "A"
    session.start("result: {summary: '{{ memory.a }}, {{ secrets | length }} secrets'}")
    assert session.history()[-1]["payload"]["summary"] == "kept, 0 secrets"


def test_a_restart_ends_every_sessions_streams(project, session, cause):
    other = Session(project, "other")
    other.run()
    other.follow()
    with other.stream(other.cursor) as idle:
        cause(session, "restart_services")
        assert list(idle) == []


def test_the_bundled_restart_delivers_what_was_written(session):
    session.run("[scenario:services-restart]")
    assert session.history()[-1]["payload"]["terminal_reason"] == "coordinator_restarted"
    assert [artifact["filename"] for artifact in session.artifacts()] == ["partial.txt"]


def test_a_lost_terminal_is_one_sessions_until_recreated(project, session, cause):
    other = Session(project, "other")
    cause(session, "lose_terminal")
    problem(execute(session), 409, "terminal-lost")
    assert (other.sh("echo fine"), session.status()["state"]) == ("fine", "running")
    ok(session.http.post(f"{session.root}/terminal/recreate"))
    assert session.sh("echo back") == "back"


def test_rejected_tokens(project, session, cause):
    cause(session, "reject_tokens")
    for token in (project.token, session.token):
        problem(session.http.get(session.root, headers=bearer(token)), 401, "unauthorized")
    ok(session.http.get(f"/sandboxes/{sandbox_of(project)}", headers=control_plane(project)))


def test_an_expired_lease_leaves_only_reading(session, cause):
    cause(session, "expire_lease")
    problem(session.post("cancel"), 403, "lease-expired")
    problem(execute(session), 403, "lease-expired")
    problem(session.http.delete(session.root), 403, "lease-expired")
    assert types(session.history())[0] == "input"


def test_a_lost_sandbox_is_gone(project, session, cause):
    cause(session, "lose_sandbox")
    problem(session.get(), 404, "sandbox-not-found")
    gone = session.http.get(f"/sandboxes/{sandbox_of(project)}", headers=control_plane(project))
    assert gone.status_code == 404
    with pytest.raises(AdminError) as refusal:
        project.incident("restart_services")
    assert refusal.value.problem == "sandbox-not-found"


@pytest.mark.parametrize("way", ["text", "base64", "step"])
def test_a_download_lands_in_its_session(project, session, way):
    if way == "step":
        session.play("steps: [{download: {filename: a.csv, text: één}}]")
    else:
        content = {way: "één" if way == "text" else "w6nDqW4="}
        project.incident("download", session="main", filename="a.csv", **content)
    [artifact] = session.artifacts()
    assert (artifact["filename"], artifact["created_by"]) == ("a.csv", "download")
    assert session.http.get(f"{session.v1}/artifacts/{artifact['id']}").content == "één".encode()


def test_a_download_without_a_session_is_an_orphan(project, session):
    project.incident("download", filename="a.csv", text="1,2")
    [orphan] = ok(session.http.get("/downloads/orphans"))["orphans"]
    assert (orphan["filename"], orphan["size"], session.artifacts()) == ("a.csv", 3, [])


@pytest.mark.parametrize(
    "kind", ["restart_services", "reject_tokens", "expire_lease", "lose_sandbox"]
)
def test_an_incident_keeps_to_the_named_sandbox(server, project, session, kind):
    neighbour = Session(server.project())
    made = project.http.post(
        "/computer-sandboxes", json={"timeout": 600}, headers=control_plane(project)
    )
    project.incident(kind, sandbox_id=ok(made)["id"])
    assert session.sh("echo fine") == "fine"
    project.incident(kind)
    assert execute(session).is_client_error
    assert neighbour.sh("echo fine") == "fine"


@pytest.mark.parametrize(
    ("kind", "options", "status", "told"),
    [
        ("restart", {}, 400, "restart_services"),
        ("lose_terminal", {}, 400, "session"),
        ("lose_terminal", {"session": "nobody"}, 404, "session"),
        ("expire_lease", {"sandbox_id": "sbx-0"}, 404, "sandbox"),
        ("expire_lease", {"text": "x"}, 400, "download"),
        ("download", {"text": "x"}, 400, "filename"),
        ("download", {"filename": "../a", "text": "x"}, 400, "name"),
        ("download", {"filename": "a", "base64": "*"}, 400, "base64"),
        ("download", {"filename": "a", "text": "x", "base64": "eA=="}, 400, "either"),
    ],
)
def test_a_bad_incident_is_refused_and_changes_nothing(
    project, session, kind, options, status, told
):
    with pytest.raises(AdminError, match=told) as refusal:
        project.incident(kind, **options)
    assert refusal.value.status == status
    assert ok(session.http.get("/downloads/orphans")) == {"orphans": []}
    session.run()
