"""Commands behave alike however the server was started, and wherever it runs."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from mock_computer import MockComputer
from mock_computer.runtime import isolation, processes
from mock_computer.runtime.disk import Disk
from mock_computer.runtime.shell import Shells
from tests.support import CLEAN_ENV, CLI, DAEMON, Session, alive, all_end
from tests.support.jobs import EVERY_JOB, JOBS

ODD_START = """
import os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
signal.signal(signal.SIGQUIT, signal.SIG_IGN)  # as after a script's `&`
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.umask(0o077)
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_how_the_server_was_started_does_not_reach_its_commands():
    command = [sys.executable, "-c", ODD_START, *CLI, "serve", "--port=0", "--until-stdin-closes"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, env=CLEAN_ENV, text=True, **pipes) as server,
        MockComputer.connect(server.stdout.readline().split()[-1]) as joined,
    ):
        session = Session(joined.project())
        for name, status in {"HUP": 129, "QUIT": 131, "USR1": 128 + signal.SIGUSR1}.items():
            ended = session.sh(f"ulimit -c 0; sh -c 'kill -{name} $$' 2>/dev/null; echo $?")
            assert ended.split()[-1] == str(status)
        assert session.sh("umask") == "0022"


@pytest.fixture
def as_on_macos(monkeypatch):
    monkeypatch.setattr(processes, "HIDES_ENVIRONMENTS", True)
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})


@pytest.mark.usefixtures("as_on_macos")
class TestWhereEnvironmentsAreHidden:
    def test_a_sessions_jobs_end_with_it_and_anothers_do_not(self, project):
        spared, doomed = Session(project, "spared"), Session(project, "doomed")
        kept, ended = spared.sh(EVERY_JOB).split(), doomed.sh(EVERY_JOB).split()
        assert len(ended) == len(JOBS)
        doomed.http.delete(doomed.root)
        all_end(ended)
        assert all(map(alive, kept))

    def test_a_timeout_ends_this_commands_jobs_only(self, session):
        earlier = session.sh(EVERY_JOB).split()
        events = session.exec_until_timeout(f"{DAEMON}\nsleep 300")
        all_end([event["text"] for event in events if event["type"] == "stdout"])
        assert all(map(alive, earlier))

    def test_the_next_start_finds_what_a_killed_server_left(self, tmp_path):
        with MockComputer(data_dir=tmp_path) as server:
            jobs = Session(server.project()).sh(EVERY_JOB).split()
            Shells(Disk(tmp_path / "files"), isolate=False).stop_strays()
            all_end(jobs)


@pytest.mark.parametrize("switch", ["1", "0"])
def test_a_refusal_by_apparmor_names_its_remedy(tmp_path, monkeypatch, switch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    setting = tmp_path / isolation.APPARMOR_SWITCH.name
    setting.write_text(f"{switch}\n")
    monkeypatch.setattr(isolation, "APPARMOR_SWITCH", setting)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(isolation.IsolationError, match="Permission denied") as refusal:
        Shells(Disk(tmp_path), isolate=True)
    remedy = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    assert (remedy in str(refusal.value)) == (switch == "1")
