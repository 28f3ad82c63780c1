"""The fixture beside libraries that patch HTTP, time, files, sockets and processes."""

import os
import re
import signal
import subprocess
import textwrap

import psutil
import pytest

from tests.support import CLEAN_ENV, alive, all_end, eventually
from tests.support.nested_pytest import ONLY_NAMED_PLUGINS, PYTEST
from tests.support.skips import NO_BESIDE_EXTRA

ENV = CLEAN_ENV | ONLY_NAMED_PLUGINS
PRELUDE = """
import os, socket, subprocess, time, httpx, pytest
from unittest import mock

def use(project):
    project.add_scenario("slow", "{steps: [wait: 200ms, shell: echo $((6*7))]}")
    project.fault("sessions.create", "error", status=503)
    assert project.http.post("/sessions", json={"name": "a"}).status_code == 503
    assert project.http.post("/sessions", json={"name": "a"}).status_code == 201
    project.http.post("/v1/sessions/a/agent/run", json={"goal": "[scenario:slow]"})
    assert "event: result" in project.http.get("/v1/sessions/a/agent/events").text
    assert "42" in project.http.post("/sessions/a/exec", json={"command": "echo $((6*7))"}).text
    assert len(project.journal(operation="sessions.create")) == 2
"""
# Each asks for `mock_computer` only once the patch is on, so that the server starts under it too.
PATCHES = {
    "respx": ("respx", "respx", "request.getfixturevalue('respx_mock')"),
    "pytest-httpx": ("pytest_httpx", "pytest_httpx", "request.getfixturevalue('httpx_mock')"),
    "pytest-socket": ("pytest_socket", "socket", "request.getfixturevalue('socket_disabled')"),
    "pyfakefs": ("pyfakefs", "fakefs", "request.getfixturevalue('fs')"),
    "freezegun": ("freezegun", None, "enter(freezegun.freeze_time('2001-01-01'))"),
    "time-machine": ("time_machine", None, "enter(time_machine.travel(0, tick=False))"),
    "vcrpy": ("vcr", None, "enter(vcr.use_cassette('absent.yaml', record_mode='none'))"),
    "Popen": ("os", None, "enter(mock.patch('subprocess.Popen', side_effect=AssertionError))"),
    "sleep": (
        "asyncio",
        None,
        "[enter(mock.patch(f'{m}.sleep', side_effect=OSError)) for m in ('time', 'asyncio')]",
    ),
    "default timeout": ("os", None, "socket.setdefaulttimeout(0.001)"),
}


def write(folder, text):
    (folder / "test_it.py").write_text(PRELUDE + textwrap.dedent(text))


def run_pytest(folder, *flags, env=None):
    return subprocess.run(
        [*PYTEST, *flags], cwd=folder, env=ENV | (env or {}), capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("name", PATCHES)
def test_under_a_patch_it_works_and_a_failure_is_one_failure(tmp_path, name):
    module, plugin, patch = PATCHES[name]
    pytest.importorskip(module, reason=NO_BESIDE_EXTRA)
    write(
        tmp_path,
        f"""
        import contextlib, {module}

        @pytest.fixture
        def project(request):
            with contextlib.ExitStack() as stack:
                enter = stack.enter_context
                {patch}
                yield request.getfixturevalue("mock_computer")

        def test_fails(project):
            use(project)
            assert "planted" == ""

        def test_passes(project):
            use(project)
        """,
    )
    output = run_pytest(tmp_path, *(["-p", plugin] if plugin else []))
    assert re.search(r"= 1 failed, 1 passed(, \d+ warnings?)? in", output), output
    assert "AssertionError: assert 'planted'" in output
    assert "POST /sessions 503 [fault: error]" in output


def test_the_tests_own_client_is_still_recorded_and_ours_is_not(tmp_path):
    pytest.importorskip("vcr", reason=NO_BESIDE_EXTRA)
    write(
        tmp_path,
        """
        import vcr

        def test_it(mock_computer):
            with vcr.use_cassette("tape.yaml"):
                mock_computer.fault("sessions.list", "error", status=503)
                url, headers = f"{mock_computer.url}/sessions", mock_computer.http.headers
                assert httpx.get(url, headers=headers, trust_env=False).status_code == 503
                mock_computer.journal()
        """,
    )
    assert "1 passed" in run_pytest(tmp_path)
    assert re.findall(r"uri: http://[^/]+(.*)", (tmp_path / "tape.yaml").read_text()) == [
        "/sessions"
    ]


def test_under_gevent_other_greenlets_run_while_a_call_waits(tmp_path):
    pytest.importorskip("gevent", reason=NO_BESIDE_EXTRA)
    (tmp_path / "conftest.py").write_text("from gevent import monkey; monkey.patch_all()")
    write(
        tmp_path,
        """
        import gevent

        def test_it(mock_computer):
            use(mock_computer)
            gevent.spawn_later(0.05, mock_computer.http.get, "/sessions")
            assert mock_computer.journal(operation="sessions.list", count=1, timeout=20)
        """,
    )
    assert "1 passed" in (output := run_pytest(tmp_path)), output


def test_the_machines_settings_for_other_servers_do_not_matter(tmp_path):
    write(tmp_path, "def test_it(mock_computer): use(mock_computer)")
    (tmp_path / "click.py").write_text("raise SystemExit('not that click')")
    settings = {
        "SSL_CERT_FILE": "/gone.pem",
        "SSL_CERT_DIR": "/gone",
        "MOCK_COMPUTER_API_KEY": "pk_of_another_server",
        "MOCK_COMPUTER_CLOCK": "manual",
        "PYTHONSAFEPATH": "1",
    }
    output = run_pytest(tmp_path, "--import-mode=importlib", env=settings)
    assert "1 passed" in output, output


def test_a_server_that_cannot_start_says_why_for_each_test(tmp_path):
    write(tmp_path, "def test_a(mock_computer): pass\ndef test_b(mock_computer): pass")
    (tmp_path / "bad.yaml").write_text("stepz: []")
    output = run_pytest(tmp_path, "-o", f"mock_computer_scenarios={tmp_path}/bad.yaml")
    assert "2 errors" in output
    assert len(re.findall(r"(?m)^mock-computer: \S*bad\.yaml:1.*steps", output)) == 2


def test_a_test_that_kills_the_server_fails_alone(tmp_path):
    write(
        tmp_path,
        """
        import psutil

        def test_kills(mock_computer):
            (server,) = psutil.Process().children()
            server.kill()
            server.wait()

        def test_next(mock_computer):
            use(mock_computer)
        """,
    )
    output = run_pytest(tmp_path, env={"TMPDIR": str(tmp_path)})
    assert "= 1 failed, 1 passed in" in output, output
    assert "The server is gone" in output


def test_the_server_and_its_jobs_die_with_pytest_though_a_fork_of_it_lives(tmp_path):
    write(
        tmp_path,
        """
        def test_it(mock_computer):
            mock_computer.http.post("/sessions", json={"name": "a"})
            command = f"sleep 600 & echo $! $PPID > {os.getcwd()}/pids"
            mock_computer.http.post("/sessions/a/exec", json={"command": command})
            if fork := os.fork():
                with open("fork", "w") as file:
                    file.write(str(fork))
            time.sleep(600)
        """,
    )
    temporary, marker = tmp_path / "tmp", tmp_path / "fork"
    temporary.mkdir()
    env = ENV | {"TMPDIR": str(temporary)}
    with subprocess.Popen(PYTEST, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as tests:
        try:
            fork = int(eventually(lambda: marker.exists() and marker.read_text(), 60))
            job, server = (tmp_path / "pids").read_text().split()
            assert psutil.Process(int(server)).ppid() == tests.pid
        finally:
            tests.kill()
    try:
        all_end([server, job])
        assert alive(fork)
    finally:
        os.kill(fork, signal.SIGKILL)
    assert list(temporary.glob("mock-computer-*")) == []


def test_output_is_recorded_beside_a_fake_file_system(tmp_path):
    pytest.importorskip("pyfakefs", reason=NO_BESIDE_EXTRA)
    write(tmp_path, "def test_it(mock_computer, fs): print('said')")
    output = run_pytest(tmp_path, "-s", "-p", "fakefs", env={"MOCK_COMPUTER_EXPLORING": "1"})
    assert re.search(r"(?s)said\n.*1 passed", output), output
