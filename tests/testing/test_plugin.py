"""Each nested pytest is a process of its own, so one run checks several things."""

import os
import re
import subprocess

import pytest

from tests.support import CLEAN_ENV, ROOT, cli
from tests.support.nested_pytest import ONLY_NAMED_PLUGINS, PYTEST

PRELUDE = """
import contextlib, httpx, pytest

def start(project, goal="Pay"):
    project.http.post("/sessions", json={"name": "a"}).raise_for_status()
    return run(project, goal)

def run(project, goal="Pay"):
    with contextlib.suppress(httpx.TransportError):
        return project.http.post("/v1/sessions/a/agent/run", json={"goal": goal})

def retry_blindly(project):
    project.fault("agent.run", "lose_response")
    start(project)
    run(project)
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    for name in os.environ.keys() - CLEAN_ENV.keys():
        monkeypatch.delenv(name)
    for name, value in ONLY_NAMED_PLUGINS.items():
        monkeypatch.setenv(name, value)
    pytester.makeini("[pytest]\nmock_computer_scenarios = plays\nfilterwarnings = error")
    (pytester.mkdir("plays") / "mine.yaml").write_text("steps: [{step: Mine}, {hold: approval}]")

    def write(text):
        (pytester.path / "test_it.py").write_text(PRELUDE + re.sub(r"(?m)^ {8}", "", text))
        return pytester

    return write


def report_of(name, output):
    return re.search(rf"(?s)\n_+ (?:ERROR at setup of )?{name} _+\n(.*?)\n(___|===)", output)[1]


def test_the_fixture_with_its_marker_and_ini_option_and_from_async_tests(suite):
    nested = suite("""
        pytestmark = pytest.mark.mock_computer(clock="manual", seed=1)
        seen = []

        @pytest.mark.parametrize("attempt", [1, 2])
        def test_each_gets_a_new_project(mock_computer, attempt):
            seen.append((mock_computer, start(mock_computer, "[scenario:mine]").json()))

        @pytest.mark.mock_computer(seed=2)
        def test_the_nearest_marker_wins(mock_computer):
            (first, task), (second, same) = seen
            other = start(mock_computer, "[scenario:mine]").json()
            assert task == same and other["task_id"] != task["task_id"]
            assert other["created_at"].startswith("2026-01-01T00:00:00")
            assert first.url == second.url and first.id != second.id
            assert first.http.get("/sessions").status_code == 401

        @pytest.mark.anyio
        async def test_async(mock_computer):
            start(mock_computer, "[scenario:mine]")
            url = f"{mock_computer.url}/v1/sessions/a/agent/events"
            async with httpx.AsyncClient(headers=mock_computer.http.headers) as http:
                async with http.stream("GET", url) as response:
                    mock_computer.open_gate("approval")
                    assert b"event: result" in await response.aread()

        @pytest.fixture
        def anyio_backend():
            return "asyncio"
    """)
    nested.run(*PYTEST, "-p", "anyio", "--strict-markers").assert_outcomes(passed=4)


def test_what_fails_a_test_and_what_its_report_shows(suite):
    result = suite("""
        def test_blind(mock_computer):
            retry_blindly(mock_computer)

        @pytest.mark.mock_computer(audit=False)
        def test_unaudited(mock_computer):
            retry_blindly(mock_computer)

        def test_warned(mock_computer):
            mock_computer.fault("exec", "hang")

        def test_stuck(mock_computer):
            mock_computer.fault("agent.steer", "hang")
            start(mock_computer, "[scenario:mine]")
            mock_computer.advance(0)
            mock_computer.http.get("/v1/sessions/a/agent/result").raise_for_status()

        def test_tidy(mock_computer):
            start(mock_computer)
            mock_computer.advance(0)
            mock_computer.http.delete("/sessions/a")
            assert False

        @pytest.mark.mock_computer(sed=7)
        def test_misspelled(mock_computer):
            pass
    """).run(*PYTEST)
    result.assert_outcomes(passed=2, failed=3, errors=1)
    output = result.stdout.str()
    blind = report_of("test_blind", output)
    assert blind.count("error blind-run-retry (") == 1
    assert "/agent/run 202 [fault: lose_response] (lost)" in blind
    story = '/agent/run 202.*step "Mine".*409 task-not-ready.*waiting for .*approval.*unused-fault'
    assert re.search(story, report_of("test_stuck", output), re.DOTALL)
    assert re.search("result completed.*\n.*DELETE /sessions/a", report_of("test_tidy", output))
    assert "`seed`" in report_of("test_misspelled", output)


def test_each_xdist_worker_has_a_server(suite):
    nested = suite("""
        def test_it(mock_computer, worker_id):
            assert start(mock_computer, "[scenario:mine]").status_code == 202
            with open(f"{worker_id}.url", "w") as file:
                file.write(mock_computer.url)
    """)
    nested.run(*PYTEST, "-p", "xdist", "-n", "2", "--dist", "each").assert_outcomes(passed=2)
    assert len({path.read_text() for path in nested.path.glob("gw*.url")}) == 2


def test_nothing_heavy_is_imported_until_the_fixture_is_used(suite):
    nested = suite("")
    nested.makepyfile(test_it="""
        import sys

        def test_it():
            assert "mock_computer.testing.plugin" in sys.modules
            assert not {"fastapi", "httpx", "pydantic", "uvloop", "yaml"} & sys.modules.keys()
    """)  # fmt: skip
    nested.run(*PYTEST).assert_outcomes(passed=1)


def test_under_run_tests_share_its_faults_and_credentials_and_nothing_else(suite):
    nested = suite("""
        import os, sys

        def test_first(mock_computer):
            assert mock_computer.id == os.environ["MOCK_COMPUTER_PROJECT"]
            assert "fastapi" not in sys.modules
            mock_computer.open_gate("approval")
            assert start(mock_computer, "[scenario:mine]").status_code == 202

        def test_blind(mock_computer):
            assert start(mock_computer) is None
            run(mock_computer)

        @pytest.mark.mock_computer(clock="manual")
        def test_last(mock_computer):
            start(mock_computer, "[scenario:mine]")
            assert mock_computer.advance(0).startswith("2026-01-01")
            assert mock_computer.http.get("/v1/sessions/a/agent").json()["state"] == "running"
            assert len(mock_computer.journal(operation="agent.run")) == 1
    """)
    fault = '{"operation": "agent.run", "effect": "lose_response", "skip": 1}'
    done = cli("run", "--fault", fault, "--", *PYTEST, cwd=nested.path, env=ONLY_NAMED_PLUGINS)
    assert (done.returncode, "1 failed, 2 passed" in done.stdout) == (1, True)
    assert re.findall(r"(?m)^#(\d+)", report_of("test_blind", done.stdout)) == ["1", "2", "3"]
    assert "audit of 8 requests: 1 error" in done.stderr


def test_an_exploration_of_pytest_finds_what_a_passing_test_hides(suite):
    nested = suite("""
        def test_checkout(mock_computer):
            start(mock_computer) or run(mock_computer)
    """)
    flags = ["--only", "agent.run", "--family", "network"]
    done = cli("explore", *flags, "--", *PYTEST, cwd=nested.path, env=ONLY_NAMED_PLUGINS)
    assert (done.returncode, "work-repeated" in done.stdout) == (1, True)


def test_the_manuals_python_runs_as_printed(pytester):
    page = (ROOT / "docs/testing.md").read_text()
    test, script = re.findall(r"(?s)```python\n(.*?)```", page)
    exec(script, {})
    pytester.makepyfile(test)
    done = subprocess.run(
        PYTEST, env=CLEAN_ENV | ONLY_NAMED_PLUGINS, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout


def test_a_mistake_in_a_fixtures_cleanup_is_an_error(suite):
    result = suite("""
        @pytest.fixture
        def careless(mock_computer):
            yield
            mock_computer.http.post("/sessions", json={"name": "a"})
            body = {"goal": "hunter22", "secrets": {"A": "hunter22"}}
            mock_computer.http.post("/v1/sessions/a/agent/run", json=body)

        def test_itself_is_fine(careless):
            pass
    """).run(*PYTEST)
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["error secret-in-text*"])
