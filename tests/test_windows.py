"""On Windows all but the server works. It is played by taking from Python what Windows lacks."""

import subprocess
import sys

import pytest

from tests.support import CLEAN_ENV, ROOT

AS_ON_WINDOWS = """
import os, signal, sys
# These choose their parts for the real system as they load.
import asyncio, click, fastapi, httpx, multiprocessing, psutil, pytest, uuid, zoneinfo

for name in ("fcntl", "grp", "posix", "pwd", "resource", "termios", "uvloop"):
    sys.modules[name] = None
for name in "O_DIRECTORY O_NOFOLLOW O_NONBLOCK fork geteuid getsid killpg register_at_fork".split():
    delattr(os, name)
for name in "SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGXFSZ".split():
    delattr(signal, name)


class Windows:
    platform = "win32"


from mock_computer import start_error
start_error.sys = Windows
"""
MAIN = "from mock_computer.cli import main; main()"
REFUSAL = "On Windows, use WSL or Docker."


def on_windows(program, *arguments, **options):
    command = [sys.executable, "-c", AS_ON_WINDOWS + program, *map(str, arguments)]
    return subprocess.run(command, env=CLEAN_ENV, capture_output=True, text=True, **options)


@pytest.mark.parametrize("command", ["serve --port=0", "run -- true", "explore -- true", "demo"])
def test_a_command_that_needs_a_server_says_what_to_use(command):
    done = on_windows(MAIN, *command.split())
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.endswith(REFUSAL)) == (1, True)


def test_the_other_commands_work():
    assert "export class" in on_windows(MAIN, "client", "typescript").stdout
    checked = on_windows(MAIN, "scenarios", "check", ROOT / "scenarios")
    assert checked.returncode == 0, checked.stderr


def test_python_is_refused_a_server_and_can_join_one(server, tmp_path):
    (tmp_path / "test_it.py").write_text(f"""
import pytest
from mock_computer import MockComputer, StartError, create_app

def test_fixture(mock_computer):
    pass

@pytest.mark.parametrize("start", [MockComputer().start, create_app])
def test_start(start):
    with pytest.raises(StartError, match="WSL"):
        start()

def test_join():
    with MockComputer.connect("{server.url}") as joined:
        assert joined.project().http.post("/sessions", json={{}}).status_code == 201
""")
    flags = "'--disable-plugin-autoload', '-p', 'mock_computer.testing.plugin', '-s'"
    output = on_windows(f"pytest.main([{flags}])", cwd=tmp_path).stdout
    assert "3 passed, 1 error" in output, output
    assert REFUSAL in output
