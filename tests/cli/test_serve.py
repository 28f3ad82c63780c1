import errno
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from httpx import TransportError

from mock_computer import MockComputer, StartError
from mock_computer.cli.serve import serve
from tests.support import (
    CLEAN_ENV,
    CLI,
    CUT,
    DAEMON,
    Session,
    all_end,
    bearer,
    cli,
    eventually,
    ok,
    serving,
)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_with_streams_open_and_leaves_nothing(tmp_path, number):
    with (
        serving(env={"TMPDIR": str(tmp_path)}) as server,
        MockComputer.connect(server.url) as joined,
    ):
        session = Session(joined.project())
        job = int(session.sh(DAEMON))
        session.start("steps: [{shell: sleep 300}]", secrets={"KEY": "hunter2"})
        with session.stream() as events:
            events.until("status")
            children = eventually(psutil.Process(server.pid).children)
            assert list(tmp_path.iterdir())
            server.send_signal(number)
            assert server.wait(10) == 0
            with pytest.raises(CUT):
                list(events)
        assert server.stderr.read() == ""
    all_end([job, *(child.pid for child in children)])
    assert list(tmp_path.iterdir()) == []


def keep_busy(url, name, statuses):
    """Each request comes on a new connection, so that some are being accepted at any moment."""
    agent, headers = f"/v1/sessions/{name}/agent", bearer("ct_local") | {"connection": "close"}
    with httpx.Client(base_url=url, headers=headers, timeout=60) as http, suppress(TransportError):
        for _ in range(1000):
            for method, path, body in (
                ("POST", "/sessions", {"name": name}),
                (
                    "POST",
                    f"{agent}/run",
                    {"goal": "[scenario:report]", "secrets": {"A": "hunter2"}},
                ),
                (
                    "POST",
                    f"/sessions/{name}/exec",
                    {"command": "while mkdir -p $PWD; do :; done &"},
                ),
                ("DELETE", f"/sessions/{name}?clean=true", None),
            ):
                statuses.append(http.request(method, path, json=body).status_code)


@pytest.mark.parametrize("answers", [10, pytest.param(50, marks=pytest.mark.slow)])
def test_a_stop_among_requests_gives_no_500_and_leaves_nothing(tmp_path, answers):
    statuses = []
    with serving("--quiet", env={"TMPDIR": str(tmp_path)}) as server, ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(keep_busy, server.url, f"s{n}", statuses) for n in range(4)]
        eventually(lambda: len(statuses) > answers, seconds=60)
        server.terminate()
        assert server.wait(30) == 0
        assert "Traceback" not in server.stdout.read() + server.stderr.read()
    assert [client.result() for client in clients] == [None] * 4
    assert max(statuses) < 300
    assert list(tmp_path.iterdir()) == []


IN_PROCESS = """
from mock_computer import MockComputer
with MockComputer() as server:
    assert server.project().http.post("/sessions", json={}).status_code == 201
"""


def join(server):
    """At its start the server also opens sockets for a moment, to try the owner check."""
    for opened in server.net_connections():
        with suppress(httpx.TransportError):
            return MockComputer.connect(f"http://127.0.0.1:{opened.laddr.port}")
    return None


@pytest.mark.parametrize(
    "closed",
    [
        "<&- >&- 2>&-",
        ">/dev/full 2>&1",
        *(pytest.param(one, marks=pytest.mark.slow) for one in ("<&-", ">&-", "2>&-")),
    ],
)
def test_it_serves_and_stops_whichever_standard_streams_are_unusable(closed):
    if "/dev/full" in closed and not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    shell = ["bash", "-c", f'exec "$@" {closed}', "-"]
    with psutil.Popen([*shell, *CLI, "serve", "--port=0"], env=CLEAN_ENV) as server:
        try:
            with eventually(lambda: join(server), seconds=60) as joined:
                assert Session(joined.project()).sh("echo hi") == "hi"
        finally:
            server.terminate()
        assert server.wait(30) == 0
    assert subprocess.run([*shell, sys.executable, "-c", IN_PROCESS]).returncode == 0


def test_a_command_runs_with_all_standard_streams_closed(tmp_path):
    command = [*CLI, "run", "--", sys.executable, "-c", "print('hi'); exit(7)"]
    closed = ["bash", "-c", 'exec "$@" <&- >&- 2>&-', "-"]
    assert subprocess.run([*closed, *command], env=CLEAN_ENV, cwd=tmp_path).returncode == 7


def test_it_says_how_to_connect_and_logs_each_request_and_turn():
    with serving() as server, MockComputer.connect(server.url) as joined:
        assert f"http://127.0.0.1:{urlsplit(server.url).port}" in server.first_line
        banner = next(line for line in server.stdout if "Try it" in line)
        assert "ct_local" in banner
        project = joined.project()
        session = Session(project)
        session.run("Log in with $KEY", secrets={"KEY": "hunter2"})
        session.follow()
        project.http.get("/sessions/hunter2%0Aforged")
        server.terminate()
        log = server.stdout.read()
    assert "PINE_SANDBOX_ENDPOINT=" in log
    assert f"{project.id} POST /v1/sessions/main/agent/run 202\n" in log
    assert "completed" in log
    assert "404 session-not-found\n" in log
    assert "\nforged" not in log


def test_what_is_logged_during_the_start_follows_the_url_and_the_banner(tmp_path):
    with serving("--data-dir", tmp_path) as server, MockComputer.connect(server.url) as joined:
        session = Session(joined.project())
        session.start("steps: [hold: never]")
        session.history()
        server.kill()
    with serving("--data-dir", tmp_path) as server:
        server.terminate()
        rest = server.stdout.read()
    assert "is listening on" in server.first_line
    assert rest.index("PINE_SANDBOX_API_KEY") < rest.index("coordinator_restarted")


def test_quiet_leaves_requests_out():
    with serving("--quiet") as server:
        ok(httpx.get(f"{server.url}/health"))
        server.terminate()
        assert "GET /health" not in server.stdout.read()


def test_a_log_that_nobody_reads_does_not_stall_it():
    with serving() as server, httpx.Client(base_url=server.url) as http:
        for _ in range(200):  # several times what a pipe holds
            assert http.get(f"/__mock/projects/{'x' * 1500}").status_code == 404
        server.terminate()
        assert server.wait(10) == 0


def test_options_come_from_flags_and_the_environment():
    env = {"MOCK_COMPUTER_SEED": "5", "MOCK_COMPUTER_GAPS": "false", "MOCK_COMPUTER_NO_SHELL": "1"}
    with serving("--clock", "manual", "--seed", "7", "--keepalive", "1m", env=env) as server:
        options = ok(httpx.get(f"{server.url}/__mock/projects/default"))["options"]
        features = httpx.get(f"{server.url}/v1/capabilities", headers={"X-Pine-Auth": "ct_local"})
    assert [options[name] for name in ("seed", "gaps", "clock", "keepalive")] == [
        7,
        False,
        "manual",
        "1m",
    ]
    assert "shell" not in [feature["id"] for feature in ok(features)["features"]]


def test_a_busy_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", "--port", port)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("\n") == 1
    assert f"port {port}: it is in use" in done.stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--prot", "1"], "--port"),
        (["--port", "99999"], "65535"),
        (["--keepalive", "soon"], "--keepalive must be a duration"),
        (["--max-sessions", "0"], "--max-sessions must be at least 1"),
        (["--allow-origin", "localhost:5173"], "isn't an origin"),
        (["--allow-origin", "http://localhost:5173/app"], "isn't an origin"),
        (["--api-key", ""], "not empty"),
        (["--port", "0", "--scenarios", "nowhere"], "nowhere:1: This can't be read"),
    ],
)
def test_a_bad_flag_gets_one_line(flags, said):
    done = cli("serve", *flags)
    assert done.returncode in (1, 2)
    assert done.stderr.count("\n") == 1
    assert said in done.stderr


def test_it_refuses_to_start_on_an_invalid_scenario(tmp_path):
    (tmp_path / "bad.yaml").write_text("steps:\n  - wiat: 2s\n")
    done = cli("serve", "--port", 0, "--scenarios", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "bad.yaml:2:" in done.stderr


def test_a_start_that_the_machine_refuses_gets_one_line(monkeypatch):
    def refuse(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    with pytest.raises(StartError, match=r"^Can't set up .*No space left on device\. Set TMPDIR"):
        MockComputer().start()


def test_no_command_shows_the_help():
    done = subprocess.run(CLI, capture_output=True, text=True)
    assert "explore" in done.stderr


def test_the_banner_hides_a_chosen_key_and_its_line_asks_for_it():
    with serving("--api-key", "pk_chosen") as server:
        line = next(line for line in server.stdout if "PINE_SANDBOX_API_KEY" in line)
    paste = ["bash", "-c", f"{line}echo $PINE_SANDBOX_API_KEY"]
    unset, given = (
        subprocess.run(paste, env=CLEAN_ENV | env, capture_output=True, text=True)
        for env in ({}, {"MOCK_COMPUTER_API_KEY": "pk_chosen"})
    )
    assert "pk_chosen" not in line
    assert "MOCK_COMPUTER_API_KEY: set it" in unset.stderr
    assert given.stdout == "pk_chosen\n"


@pytest.mark.parametrize("link", ["tcp://127.0.0.1:1", "udp://127.0.0.1:1"])
def test_a_port_variable_that_describes_a_service_is_no_setting(monkeypatch, link):
    monkeypatch.setenv("MOCK_COMPUTER_PORT", link)
    assert serve.make_context("serve", []).params["port"] == 7463
    monkeypatch.setenv("MOCK_COMPUTER_PORT", "8000")
    assert serve.make_context("serve", []).params["port"] == 8000


@pytest.mark.parametrize("between", [",", " ", ", ", ",\n"])
def test_several_origins_may_share_a_variable_or_a_flag(monkeypatch, between):
    origins = ("http://a.localhost:3000", "http://b.localhost:5173")
    given = between.join(origins)
    assert serve.make_context("serve", ["--allow-origin", given]).params["allow_origin"] == origins
    monkeypatch.setenv("MOCK_COMPUTER_ALLOW_ORIGIN", given + between)
    assert serve.make_context("serve", []).params["allow_origin"] == origins
