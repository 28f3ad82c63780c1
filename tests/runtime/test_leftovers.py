"""After `kill -9`, no command, job or file of secrets remains."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from mock_computer import MockComputer
from mock_computer.hosting.process import Process
from mock_computer.hosting.stopping import run_until_stopped
from tests.support import CLEAN_ENV, CLI, DAEMON, Session, alive, all_end, eventually, serving
from tests.support.bubblewrap import needs_bubblewrap
from tests.support.jobs import EVERY_JOB

CLIENT = r"""
call() { curl -s --noproxy '*' -H "Authorization: Bearer $MOCK_COMPUTER_TOKEN" \
  "$MOCK_COMPUTER_URL/$1" -d "$2"; }
call sessions '{"name": "a"}'
call v1/sessions/a/agent/run '{"goal": "Log in", "secrets": {"KEY": "hunter2"}}'
call sessions/a/exec '{"command": "sleep 300 & echo job $!"}' | grep -o 'job [0-9]*' > $$.new
echo hunter2 > "$MOCK_COMPUTER_SCRATCH/state"
"""


def secrets_in(folder):
    return [
        path for path in folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()
    ]


def start_jobs(process):
    with MockComputer.connect(process.url) as server:
        session = Session(server.project())
        session.run(secrets={"KEY": "hunter2"})
        return session.sh(EVERY_JOB).split()


def watcher_of(process):
    (found,) = (
        each
        for each in psutil.process_iter(["cmdline"])
        if re.search(rf"watcher\.py {process.pid}-", " ".join(each.info["cmdline"] or ()))
    )
    return found


def test_serve_leaves_nothing(tmp_path, session):
    bystanders = session.sh(EVERY_JOB).split()
    with serving(env={"TMPDIR": str(tmp_path)}) as process:
        jobs, watcher = start_jobs(process), watcher_of(process)
        assert secrets_in(tmp_path)
        process.kill()
        all_end([*jobs, watcher.pid])
    assert list(tmp_path.iterdir()) == []
    assert all(map(alive, bystanders))


@pytest.mark.parametrize("command", ["run", "explore"])
def test_a_hosted_command_leaves_nothing(tmp_path, command):
    (temporary := tmp_path / "tmp").mkdir()
    script = f"{CLIENT}{DAEMON} >> $$.new; echo $$ >> $$.new; mv $$.new $$.pids\n"
    with subprocess.Popen(
        [*CLI, command, "--", "bash", "-c", f"{script}exec env -i sleep 300"],
        cwd=tmp_path,
        env=CLEAN_ENV | {"TMPDIR": str(temporary)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as process:
        try:
            report = eventually(lambda: next(tmp_path.glob("*.pids"), None), 60)
            pids = re.findall(r"\d+", report.read_text())
            assert len(pids) == 3
            assert len(secrets_in(temporary)) >= 2  # the server's file, and the command's
        finally:
            process.kill()
    all_end(pids)
    eventually(lambda: not list(temporary.iterdir()))


@pytest.mark.slow
def test_the_next_start_cleans_up_if_the_watcher_was_killed_too(tmp_path):
    env = {"TMPDIR": str(tmp_path)}
    (tmp_path / "mock-computer-notes").mkdir()
    with serving(env=env) as live:
        spared, kept = start_jobs(live), set(tmp_path.iterdir())
        with serving(env=env) as killed, MockComputer.connect(killed.url) as server:
            job = Session(server.project()).sh(DAEMON)
            watcher_of(killed).kill()
            killed.kill()
        assert alive(job)
        assert set(tmp_path.iterdir()) > kept
        with serving(env=env):
            all_end([job])
        assert set(tmp_path.iterdir()) == kept
        assert all(map(alive, spared))


def test_two_commands_with_the_same_variables_are_killed_separately(tmp_path):
    async def kill_one():
        files = [tmp_path / name for name in "ab"]
        script = f'{DAEMON} > "$0"; sleep 300'
        first, second = (Process(["bash", "-c", script, str(file)], {}) for file in files)
        try:
            daemons = [eventually(lambda f=file: f.exists() and f.read_text()) for file in files]
            await first.close()
            all_end([first.pid, daemons[0]])
            assert all(map(alive, [second.pid, daemons[1]]))
        finally:
            await first.close()
            await second.close()
        return 0

    assert run_until_stopped(kill_one()) == 0


@needs_bubblewrap
def test_as_process_1_the_server_leaves_no_zombies():
    container = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--proc", "/proc"]
    with (
        serving(prefix=[*container, "--unshare-pid", "--as-pid-1"]) as process,
        MockComputer.connect(process.url) as server,
    ):
        session = Session(server.project())
        jobs = session.sh("for _ in 1 2 3 4 5; do sleep 300 & echo $!; done").split()
        assert "mock_computer" in session.sh("cat /proc/1/cmdline")
        session.sh(f"kill {' '.join(jobs)}")
        eventually(lambda: not set(jobs) & set(session.sh("ls /proc").split()))
        (first,) = psutil.Process(process.pid).children()
        os.kill(first.pid, signal.SIGTERM)
        assert process.wait(30) == 0
