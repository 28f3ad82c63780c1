import socket
from datetime import timedelta

import httpx
import pytest

from mock_computer import AdminError, MockComputer, StartError
from tests.support import Session, bearer, ok, problem, types


@pytest.mark.slow
@pytest.mark.usefixtures("server_processes")
def test_stopping_one_server_leaves_the_others_streams_and_commands_alone():
    with MockComputer() as staying:
        session = Session(staying.project())
        session.start("steps: [{hold: go}, {shell: echo alive}]")
        job = session.sh("sleep 600 & echo $!")
        with session.stream() as events:
            with MockComputer() as leaving:
                other = Session(leaving.project())
                assert other.sh("echo other") == "other"
                problem(
                    other.http.get("/sessions", headers=bearer(session.token)), 401, "unauthorized"
                )
            with pytest.raises(httpx.ConnectError):
                httpx.get(leaving.url, trust_env=False)
            session.project.open_gate("go")
            assert events.until("command")[-1]["payload"]["output"].strip() == "alive"
        assert session.sh(f"kill -0 {job} && echo running") == "running"


@pytest.mark.slow
@pytest.mark.usefixtures("server_processes")
def test_a_stopped_server_makes_no_project_until_started_again():
    server = MockComputer()
    with server:
        http = server.project().http
    assert http.is_closed
    with pytest.raises(RuntimeError, match="isn't running"):
        server.project()
    with server:
        ok(server.project().http.get("/sessions"))


@pytest.mark.slow
@pytest.mark.usefixtures("server_processes")
def test_scenario_folders_and_default_options(tmp_path):
    (tmp_path / "mine.yaml").write_text("{steps: [{wait: 90s}], result: {summary: Mine}}")
    with MockComputer(scenarios=str(tmp_path), clock="manual") as server:
        session = Session(server.project())
        session.run("[scenario:mine]")
        assert session.project.advance("1m").startswith("2026-01-01T00:01:00")
        assert session.project.advance(timedelta(seconds=29.5)).startswith("2026-01-01T00:01:29.5")
        assert "result" not in types(session.history())
        session.project.advance(0.5)
        assert ok(session.get("/result"))["summary"] == "Mine"


@pytest.mark.slow
@pytest.mark.usefixtures("server_processes")
def test_a_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "bad.yaml").write_text("stepz: []")
    with pytest.raises(StartError, match=r"bad\.yaml:1.*steps"):
        MockComputer(tmp_path).start()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(StartError, match="in use"):
        MockComputer(port=taken.getsockname()[1]).start()
    with pytest.raises(ValueError, match="clock"):
        MockComputer(clock="sundial")


def test_connecting_needs_the_key_and_leaves_the_server_running():
    with MockComputer(api_key="pk_secret") as server:
        with MockComputer.connect(f"{server.url}/", api_key="pk_secret") as joined:
            ok(joined.project().http.get("/sessions"))
        with MockComputer.connect(server.url) as keyless, pytest.raises(AdminError) as refusal:
            keyless.project()
        assert (refusal.value.status, refusal.value.problem) == (401, "unauthorized")
        ok(server.project().http.get("/sessions"))


def test_a_project_tells_how_to_reach_it(project):
    port = project.url.rpartition(":")[2]
    assert (project.endpoint, project.control_host) == (
        f"pine.localhost:{port}",
        f"127.0.0.1:{port}",
    )
    assert project.env.items() >= {
        ("MOCK_COMPUTER_URL", project.url),
        ("MOCK_COMPUTER_PROJECT", project.id),
        ("MOCK_COMPUTER_TOKEN", project.token),
        ("PINE_SANDBOX_API_KEY", project.api_key),
        ("PINE_SANDBOX_CONTROL_HOST", project.control_host),
    }
    assert project.token not in repr(project)


def test_the_journal_filters_and_waits(project, session):
    Session(project, "other").run()
    assert [entry["operation"] for entry in project.journal(session="main")] == ["sessions.create"]
    assert len(project.journal(operation="agent.run", count=2, timeout=0.01)) == 1


def test_a_closed_gate_holds_again(project, session):
    project.open_gate("go on")
    project.close_gate("go on")
    session.start("steps: [{hold: go on}]")
    assert "result" not in types(session.history())
    project.open_gate("go on")
    assert "result" in types(session.history())


def test_a_refusal_is_raised_with_its_cause(server, project):
    with pytest.raises(AdminError, match="seed"):
        server.project(sed=7)
    with pytest.raises(AdminError, match=r":2.*reasoning"):
        project.add_scenario("typo", "steps:\n  - reasonig: Hm")
    project.delete()
    with pytest.raises(AdminError, match="no project with this id"):
        project.audit()


@pytest.mark.slow
@pytest.mark.usefixtures("server_processes")
def test_origins_and_keys_are_read_as_serve_reads_them():
    with MockComputer(allow_origin="http://LOCALHOST:5173/") as server:
        ok(server.project().http.get("/sessions", headers={"Origin": "http://localhost:5173"}))
    with pytest.raises(ValueError, match="isn't an origin"):
        MockComputer(allow_origin=["localhost:5173"])
    with pytest.raises(ValueError, match="not empty"):
        MockComputer(api_key="")


def test_the_server_has_the_key_from_the_environment_and_none_of_the_tests_patches(
    server_processes, monkeypatch, tmp_path
):
    monkeypatch.setenv("MOCK_COMPUTER_API_KEY", "pk_fake")
    monkeypatch.setattr("mock_computer.domain.ids.random", None)
    with MockComputer(data_dir=tmp_path, no_shell=True, gaps=False, pace="2s") as server:
        with MockComputer.connect(server.url) as joined:
            http = joined.project().http
            problem(http.get("/__mock/projects"), 401, "unauthorized")
            problem(http.get("/sessions", headers=bearer("ct_local")), 401, "unauthorized")
            options = ok(http.get("/__mock/projects/default", headers=bearer("pk_fake")))["options"]
        assert (options["gaps"], options["pace"]) == (False, "2s")
    assert list(tmp_path.iterdir())
