"""`explore` on a pytest suite."""

import sys

import pytest

from tests.support import cli
from tests.support.reports import explore, found, outcomes

pytestmark = pytest.mark.slow
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "mock_computer.testing.plugin"]
ONLY_NAMED_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
AT_RUN = ("--only", "agent.run", "--family", "network")
LOST = "test_it.py::test_says_that_it_failed agent.run#1:lose_request"
CLIENT = """
import httpx, pytest

AGENT = "/v1/sessions/a/agent"

def send(http):
    http.post(f"{AGENT}/run", json={"goal": "Pay"}).raise_for_status()

def pay(http, look):
    http.post("/sessions", json={"name": "a"})
    try:
        send(http)
    except httpx.HTTPError:
        if not (look and http.get(f"{AGENT}/turns").json()["turns"]):
            send(http)
"""
SUITE = """
@pytest.mark.parametrize("number", range(4))
def test_careful(mock_computer, number):
    pay(mock_computer.http, look=True)

def test_careless(mock_computer):
    pay(mock_computer.http, look=False)

def test_without_the_fixture():
    with open("runs", "a") as runs:
        runs.write(".")
"""


def explore_suite(folder, tests, *flags, options=()):
    (folder / "test_it.py").write_text(CLIENT + tests)
    return explore(*flags, command=[*PYTEST, *options], cwd=folder, env=ONLY_NAMED_PLUGINS)


@pytest.mark.parametrize("options", [(), ("-p", "xdist", "-n", "2")], ids=["serial", "xdist"])
def test_one_run_carries_a_case_for_every_test(tmp_path, options):
    done = explore_suite(tmp_path, SUITE, *AT_RUN, "--jobs", 1, options=options)
    [finding] = done.report["findings"]
    assert (finding["harm"], finding["test"]) == ("work-repeated", "test_it.py::test_careless")
    assert "Test      test_it.py::test_careless\n" in done.stdout
    careful = [outcome for case, outcome in outcomes(done).items() if "careful" in case]
    assert careful == ["survived"] * 16
    # Two clean runs, four cases, a confirmation each of the harm and the audit's error, and a
    # control run. Parallel runs could add confirmations, depending on which ends first.
    assert len((tmp_path / "runs").read_text()) <= 9


def test_tests_that_a_failure_kept_from_running_get_their_turn_later(tmp_path):
    tests = """
def test_first(mock_computer):
    mock_computer.http.get("/sessions").raise_for_status()

def test_second(mock_computer):
    mock_computer.http.get("/sessions").raise_for_status()
"""
    done = explore_suite(tmp_path, tests, "--family", "network", options=["-x"])
    assert (done.returncode, list(outcomes(done).values())) == (0, ["gave_up"] * 6)


def test_a_failed_assertion_under_a_surprise_is_no_harm_and_an_error_is(tmp_path):
    tests = """
def events(http):
    pay(http, look=True)
    lines = http.get(f"{AGENT}/events").text.splitlines()
    return [line[7:] for line in lines if line.startswith("event: ")]

def test_counts_events(mock_computer):
    assert "added_later" not in events(mock_computer.http)

def test_knows_all_types(mock_computer):
    if "added_later" in events(mock_computer.http):
        raise KeyError("added_later")
"""
    done = explore_suite(tmp_path, tests, "--only", "agent.run", "--family", "legal")
    assert found(done) == {("brittle", "agent.run")}
    assert done.report["findings"][0]["cases"] == [
        "test_it.py::test_knows_all_types turn#1:unknown_event"
    ]
    assert outcomes(done)["test_it.py::test_counts_events turn#1:unknown_event"] == "gave_up"


def test_a_tests_own_faults_and_output_are_its_design(tmp_path):
    tests = """
def test_a_lost_run(mock_computer):
    mock_computer.fault("agent.run", "lose_response")
    pay(mock_computer.http, look=True)
    assert len(mock_computer.journal(operation="agent.run")) == 1

def test_says_that_it_failed(mock_computer):
    mock_computer.http.post("/sessions", json={"name": "a"})
    try:
        send(mock_computer.http)
    except httpx.HTTPError:
        print("It wasn't sent.")
"""
    done = explore_suite(tmp_path, tests, "--family", "network")
    assert (done.returncode, found(done)) == (0, set())
    assert not [case for case in outcomes(done) if "test_a_lost_run agent.run" in case]


@pytest.mark.parametrize(("fixture", "options"), [("", ["-s"]), ("capsys", []), ("capfd", [])])
def test_a_test_is_heard_however_its_output_is_captured(tmp_path, fixture, options):
    tests = f"""
def test_says_that_it_failed(mock_computer, {fixture}):
    mock_computer.http.post("/sessions", json={{"name": "a"}})
    try:
        send(mock_computer.http)
    except httpx.HTTPError:
        print("It wasn't sent.")
    {fixture and fixture + ".readouterr()"}
"""
    done = explore_suite(tmp_path, tests, *AT_RUN, options=options)
    name = "test_it.py::test_says_that_it_failed"
    assert (done.returncode, outcomes(done)[f"{name} agent.run#1:lose_request"]) == (0, "excused")


def test_a_test_whose_output_is_hidden_is_not_judged(tmp_path):
    tests = """
def test_says_that_it_failed(mock_computer, monkeypatch):
    monkeypatch.setattr("builtins.print", lambda *_: None)
    mock_computer.http.post("/sessions", json={"name": "a"})
    try:
        send(mock_computer.http)
    except httpx.HTTPError:
        print("It wasn't sent.")
"""
    done = explore_suite(tmp_path, tests, *AT_RUN)
    assert (done.returncode, outcomes(done)[LOST]) == (2, "unjudged")


def test_a_test_without_the_fixture_is_not_judged_as_the_one_before_it(tmp_path):
    tests = """
import os

def test_with_it(mock_computer):
    mock_computer.http.get("/sessions")

def test_without_it():
    headers = {"Authorization": f"Bearer {os.environ['MOCK_COMPUTER_TOKEN']}"}
    with httpx.Client(base_url=os.environ["MOCK_COMPUTER_URL"], headers=headers) as http:
        http.post("/sessions", json={"name": "a"})
        send(http)
"""
    done = explore_suite(tmp_path, tests, *AT_RUN)
    assert (done.returncode, outcomes(done)["agent.run#1:lose_request"]) == (0, "gave_up")


def test_run_audits_the_tests_of_every_worker(tmp_path):
    (tmp_path / "test_it.py").write_text(CLIENT + SUITE)
    command = [*PYTEST, "-p", "xdist", "-n", "2"]
    done = cli("run", "--", *command, cwd=tmp_path, env=ONLY_NAMED_PLUGINS)
    assert (done.returncode, "audit of 10 requests: 0 errors" in done.stderr) == (0, True)
