"""A user's test file, which passes on 0.1.0. A nested pytest runs it."""

import os
from datetime import timedelta

import httpx
import pytest

from mock_computer import AdminError, MockComputer, Project, StartError


@pytest.mark.mock_computer(clock="manual", seed=7, audit=False)
def test_the_fixture_and_its_marker(mock_computer: Project):
    http, run = mock_computer.http, "/v1/sessions/main/agent/run"
    mock_computer.add_scenario("held", "steps: [hold: gate]")
    mock_computer.fault("agent.run", "lose_response", how="reset")
    http.post("/sessions", json={"name": "main"})
    with pytest.raises(httpx.TransportError):
        http.post(run, json={"goal": "[scenario:held]"})
    assert http.post(run, json={"goal": "[scenario:held]"}).status_code == 409

    mock_computer.open_gate("gate")
    assert mock_computer.advance(timedelta(minutes=1)) == "2026-01-01T00:01:00Z"
    mock_computer.close_gate("gate")
    mock_computer.incident("lose_terminal", session="main")
    lost, _ = mock_computer.journal(operation="agent.*", session="main", count=2, timeout="5s")
    assert (lost["fault"], lost["outcome"], lost["status"]) == ("lose_response", "lost", 202)
    (finding,) = mock_computer.audit()
    assert (finding["rule"], finding["severity"]) == ("blind-run-retry", "error")


def test_the_ini_option(mock_computer):
    mock_computer.http.post("/sessions", json={"name": "main"})
    run = {"goal": "[scenario:every-key]"}
    assert mock_computer.http.post("/v1/sessions/main/agent/run", json=run).status_code == 202


def test_a_server_of_ones_own(tmp_path):
    options = {"api_key": "pk_mine", "allow_origin": "http://localhost:5173", "no_shell": True}
    with MockComputer([], port=0, data_dir=os.fspath(tmp_path), gaps=False, **options) as server:
        with pytest.raises(StartError):
            MockComputer(data_dir=tmp_path).start()
        joined = MockComputer.connect(server.url, api_key="pk_mine")
        project = joined.project(keepalive=1.5)
        assert project.env["MOCK_COMPUTER_TOKEN"] == project.token
        project.delete()
        with pytest.raises(AdminError) as refusal:
            project.audit()
        assert refusal.value.status == 404
        joined.stop()
