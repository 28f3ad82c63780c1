"""Each nested pytest is a process of its own, so one run checks several things."""

import os
import re
import subprocess

import pytest

from mock_computer import MockComputer
from tests.support import CLEAN_ENV, ROOT, cli
from tests.support.background import observers_from_now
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
            mock_computer.fault("exec", "hang", times="always")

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
    assert re.search(r"(?s)mock-computer warnings.*unused-fault.*In \S+::test_warned", output)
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
    page = (ROOT / "docs/guides/pytest.md").read_text()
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


def test_nothing_that_a_test_does_escapes_the_audit(suite, monkeypatch):
    monkeypatch.setenv("PINE_API_KEY", "pk_fake")
    nested = suite("""
        import os

        def test_unused_fault(mock_computer):
            mock_computer.fault("exec", "hang")

        def test_cleared_fault(mock_computer):
            mock_computer.fault("exec", "hang")
            mock_computer.clear_faults()

        def test_skipped_before_its_fault(mock_computer):
            mock_computer.fault("exec", "hang")
            pytest.skip()

        @pytest.fixture
        def cleanup(mock_computer):
            yield
            mock_computer.http.get("/sessions")

        def test_fault_for_the_cleanup(mock_computer, cleanup):
            mock_computer.fault("sessions.list", "error", status=503)

        def test_deleted(mock_computer):
            retry_blindly(mock_computer)
            mock_computer.delete()

        def test_reset(mock_computer):
            retry_blindly(mock_computer)
            mock_computer.http.post(f"/__mock/projects/{mock_computer.id}/reset")

        def test_local_token(mock_computer):
            mock_computer.http.headers["authorization"] = "Bearer ct_local"
            retry_blindly(mock_computer)

        def test_settings(mock_computer):
            assert os.environ["PINE_API_KEY"] == mock_computer.api_key
            start(mock_computer)
            refusal = mock_computer.http.post("/sessions/a/exec", json={"command": "true"})
            assert "--no-shell" in refusal.text

        def test_without_the_fixture():
            assert os.environ["PINE_API_KEY"] == "pk_fake"
    """)
    result = nested.run(*PYTEST, "-o", "mock_computer_no_shell=true")
    result.assert_outcomes(passed=5, skipped=1, failed=3, errors=1)
    result.stdout.fnmatch_lines(["*teardown of test_unused_fault*", "error unused-fault*"])
    for name in ("test_deleted", "test_reset", "test_local_token"):
        assert "error blind-run-retry" in report_of(name, result.stdout.str())


def reports_of(nested, *flags):
    """Runs the suite on a running server, as under `explore`. Gives each test's report."""
    with MockComputer(nested.path / "plays") as server, pytest.MonkeyPatch.context() as patch:
        observers = observers_from_now(server)
        patch.setenv("MOCK_COMPUTER_URL", server.url)
        patch.setenv("MOCK_COMPUTER_EXPLORING", "1")
        nested.run(*PYTEST, *flags)
    return {each.project_name.rpartition("::test_")[2]: each.test_report for each in observers}


def test_the_verdict_is_the_worst_that_pytest_reports(suite):
    nested = suite("""
        import unittest

        @pytest.mark.usefixtures("mock_computer")
        class Case(unittest.TestCase):
            def test_unittest(self):
                self.assertEqual("refused", "done")

            def test_unittest_error(self):
                raise KeyError("id")

        @pytest.fixture
        def broken_cleanup():
            yield
            raise OSError("cleanup")

        def test_teardown(broken_cleanup, mock_computer): pass
        def test_passes(mock_computer): pass
        def test_skips(mock_computer): pytest.skip()
        def test_audited(mock_computer): retry_blindly(mock_computer)

        def test_soft(mock_computer): pass

        def test_deletes(mock_computer):
            mock_computer.delete()
            assert False

        def test_subtest(mock_computer, subtests):
            for wanted in ("done", "refused"):
                with subtests.test():
                    assert wanted == "refused"
    """)
    nested.makeconftest("""
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item, call):  # as plugins for soft assertions do
            report = yield
            if (item.name, call.when) == ("test_soft", "call"):
                report.outcome, report.longrepr = "failed", "2 checks failed"
            return report
    """)
    reports = reports_of(nested)
    has_subtests = pytest.version_tuple >= (9,)
    assert reports.pop("subtest").outcome == ("failed" if has_subtests else "error")
    assert {name: (report.outcome, report.error) for name, report in reports.items()} == {
        "unittest": ("failed", "AssertionError: 'refused' != 'done'"),
        "unittest_error": ("error", "KeyError: 'id'"),
        "teardown": ("error", "OSError: cleanup"),
        "passes": ("passed", None),
        "skips": ("skipped", None),
        "audited": ("passed", None),
        "soft": ("failed", "2 checks failed"),
        "deletes": ("failed", "assert False"),
    }


@pytest.mark.parametrize(
    "capture", ["fd", *(pytest.param(c, marks=pytest.mark.slow) for c in ("no", "sys", "tee-sys"))]
)
def test_what_a_test_prints_is_reported_once_or_said_to_be_hidden(suite, capture):
    nested = suite("""
        import io, logging, os, subprocess, sys
        from click.testing import CliRunner
        import click

        def test_print(mock_computer): print("said")
        def test_descriptor(mock_computer): os.write(1, b"said\\n")
        def test_child(mock_computer): subprocess.run(["echo", "said"])
        def test_piped(mock_computer): subprocess.check_output(["echo", "said"])
        def test_unread_capsys(mock_computer, capsys): print("said")

        def test_capsys(mock_computer, capsys):
            print("said")
            assert capsys.readouterr().out == "said\\n"

        def test_capfd(mock_computer, capfdbinary):
            os.write(1, b"said\\n")
            capfdbinary.readouterr()

        def test_redirected(mock_computer):
            with contextlib.redirect_stdout(io.StringIO()):
                print("said")

        def test_click(mock_computer):
            assert CliRunner().invoke(click.command()(lambda: print("said"))).output == "said\\n"

        def test_long(mock_computer): print("é" * 2_000_000)

        def test_stderr(mock_computer):
            print("warned", file=sys.stderr)
            logging.getLogger("client").warning("logged")

        def test_too_long(mock_computer): print("x" * 5_000_000)
        def test_dropped(mock_computer): subprocess.run(["echo"], stdout=subprocess.DEVNULL)

        def test_silenced(mock_computer):
            with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
                print("said")

        def test_mocked(mock_computer, monkeypatch):
            monkeypatch.setattr("builtins.print", len)
    """)
    reports = reports_of(nested, f"--capture={capture}")
    assert len(reports.pop("long").output) == 2_000_001
    assert re.fullmatch(r"warned\n.*logged", reports.pop("stderr").stderr)
    causes = {"too_long": "MiB", "dropped": "child", "silenced": "sys.stdout", "mocked": "`print`"}
    for name, cause in causes.items():
        report = reports.pop(name)
        assert (report.output, cause in report.output_hidden) == (None, True)
    assert len(reports) == 9
    assert {name: r.output for name, r in reports.items()} == dict.fromkeys(reports, "said\n")


@pytest.mark.slow
def test_a_running_server_that_lacks_what_the_suite_asks_for_is_refused(suite, server, monkeypatch):
    monkeypatch.setenv("MOCK_COMPUTER_URL", server.url)
    result = suite("def test_it(mock_computer): pass").run(*PYTEST)
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*started with `--scenarios=*plays`*"])
