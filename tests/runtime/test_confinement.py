"""A command can't change the developer's machine. Every target here is a scratch folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mock_computer import MockComputer
from mock_computer.domain.problems import Problem
from mock_computer.runtime import confinement, landlock
from tests.support import Session, all_end, ok, problem, serving
from tests.support.bubblewrap import needs_bubblewrap

# Landlock allows 16 layers, so after these it really fails.
WITHOUT_LANDLOCK = """
import os, sys
from mock_computer.runtime import landlock
rules = landlock.Ruleset(landlock.READ_FILE | landlock.MOVE)
rules.allow(landlock.READ_FILE | landlock.MOVE, ["/"])
try:
    while True:
        rules.restrict_thread()
except landlock.Unavailable:
    os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def outside():
    """Stands for the developer's files. pytest's own folders are in /tmp, which is writable."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder, "kept").write_text("mine")
        yield Path(folder)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "change",
    [
        "echo x > $D/new",
        "echo x > $D/kept",
        "echo x >> $D/kept",
        "rm $D/kept",
        "mkdir $D/new",
        "mkfifo $D/new",
        "mv $D/kept .",
        "touch a; mv a $D/kept",
        "ln -s /etc $D/new",
        "ln -s $D/kept link; echo x > link",
        "ln $D/kept link && echo x > link",
        "sh -c 'cd $0 && rm -rf ./*' $D",
    ],
)
def test_a_command_cannot_change_files_outside(session, outside, change):
    events = session.exec_events(f"D={outside}; {change}")
    assert events[-1]["type"] == "error"
    assert any(cause in events[1]["text"] for cause in ("Permission denied", "cross-device"))
    assert contents(outside) == {"kept": "mine"}
    assert session.sh(f"cat {outside}/kept") == "mine"


def test_a_command_can_signal_earlier_jobs_but_not_the_developers_programs(session):
    job = session.sh("sleep 300 & echo $!")
    session.sh(f"kill {job}")
    all_end([job])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as developers:
        said = session.sh(f"kill -0 {developers.pid} || true")
    assert ("not permitted" in said) == (landlock.version() >= landlock.SIGNALS_SINCE)


def test_a_shell_step_is_confined_too(session, outside):
    session.play(json.dumps({"steps": [{"shell": f"touch ran; rm {outside}/kept"}]}))
    assert (session.sh("ls ran"), contents(outside)) == ("ran", {"kept": "mine"})


def test_the_session_temporary_folders_and_devices_are_writable(session):
    script = """set -e; echo a > /dev/null; echo b > /dev/stdout
    for folder in . ~ attachments "$(mktemp -d)" "$(mktemp -d -p /dev/shm)"; do
      mkdir "$folder/sub"; echo c > "$folder/sub/file"; mv "$folder/sub/file" ~/moved
      rmdir "$folder/sub"; case $folder in */tmp.*) rmdir "$folder";; esac
    done; cat ~/moved"""
    assert session.sh(script) == "b\nc"


def test_other_sessions_and_the_servers_files_are_out_of_reach(outside):
    with serving(env={"TMPDIR": ""}) as process, MockComputer.connect(process.url) as server:
        project = server.project()
        session, other = Session(project), Session(project, "other")
        other.run(secrets={"KEY": "hunter2"})
        ok(other.http.post(f"{other.v1}/artifacts?filename=a", content=b"artifact"))
        secrets = Path(other.sh("echo mine > file; echo $SESSION_SECRETS"))
        root = secrets.parents[2]
        assert root.name.startswith("mock-computer-")
        session.exec_events(f"echo x > {secrets}; rm -rf {root}")
        assert other.sh('. "$SESSION_SECRETS"; echo $KEY; cat file') == "hunter2\nmine"
        assert other.http.get(f"{other.v1}/artifacts/{other.artifacts()[0]['id']}").is_success


@pytest.mark.parametrize("replaced", ["files", "attachments", "home"])
def test_the_server_does_not_write_through_a_commands_link(session, outside, replaced):
    session.sh(f"cd ~/..; rm -r {replaced}; ln -s {outside} {replaced}")
    session.http.put(f"{session.v1}/files?path=kept", content=b"theirs")
    session.play("steps: [write: {path: kept, text: theirs}]")
    session.exec_events("touch ~/new new attachments/new")
    ok(session.http.delete(session.root))
    assert contents(outside) == {"kept": "mine"}


def test_unconfined_commands_write_anywhere(outside):
    with (
        serving(env={"MOCK_COMPUTER_UNCONFINED": "1"}) as process,
        MockComputer.connect(process.url) as server,
    ):
        Session(server.project()).sh(f"rm {outside}/kept")
    assert contents(outside) == {}


def test_without_landlock_commands_are_refused_and_all_else_is_served(outside):
    prefix = [sys.executable, "-c", WITHOUT_LANDLOCK]
    with serving(prefix=prefix) as process, MockComputer.connect(process.url) as server:
        session, command = Session(server.project()), f"rm {outside}/kept"
        refusal = session.http.post(f"{session.root}/exec", json={"command": command})
        detail = problem(refusal, 403, "feature-disabled")
        assert "too many Landlock rulesets" in detail
        assert "--unconfined" in detail
        failed = session.play(json.dumps({"steps": [{"shell": command}]}))[-1]["payload"]
        assert "--unconfined" in failed["summary"]
        assert session.play("{}")[-1]["payload"]["terminal_reason"] == "completed"
    assert contents(outside) == {"kept": "mine"}


@pytest.mark.parametrize(
    ("script", "cause"), [(None, "not installed"), ("echo nested >&2; exit 71", "nested")]
)
def test_on_macos_a_failing_sandbox_refuses_the_command(tmp_path, monkeypatch, script, cause):
    program = tmp_path / "sandbox-exec"
    if script:
        program.write_text(f"#!/bin/sh\n{script}")
        program.chmod(0o755)
    monkeypatch.setattr(confinement, "SANDBOX_EXEC", str(program))
    confinement._try_sandbox_exec.cache_clear()
    with pytest.raises(Problem) as refusal:
        confinement.SandboxExecHost(tmp_path, tmp_path, tmp_path).wrap(["true"])
    assert cause in refusal.value.detail


@pytest.fixture(scope="module")
def account():
    """A server whose account has a scratch home folder, which must stay as it is."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        ssh, passwd = Path(home, ".ssh"), Path(home, "passwd")
        ssh.mkdir()
        files = {"config": "User from-account\n", "id_ed25519": "fake", "known_hosts": "a b c"}
        for name, text in files.items():
            (ssh / name).write_text(text)
        passwd.write_text(f"developer:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n")
        prefix = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
        with (
            serving(prefix=[*prefix, "--ro-bind", passwd, "/etc/passwd"]) as process,
            MockComputer.connect(process.url) as server,
        ):
            yield server, home
        assert contents(ssh) == files


@needs_bubblewrap
@pytest.mark.skipif(not shutil.which("ssh"), reason="needs OpenSSH's client")
class TestOpenSsh:
    """No test here opens a connection."""

    @pytest.fixture
    def session(self, account):
        return Session(account[0].project())

    def test_keygen_uses_the_sessions_folder(self, session, account):
        assert account[1] not in session.sh("echo | ssh-keygen -t ed25519 -N ''")
        assert session.sh("ls ~/.ssh").split() == ["id_ed25519", "id_ed25519.pub"]
        assert session.sh("echo mine | ssh-keygen -qt ed25519 -N '' >/dev/null; ls mine") == "mine"
        session.sh('echo "box $(cat mine.pub)" > ~/.ssh/known_hosts; ssh-keygen -R box')
        assert session.sh("cat ~/.ssh/known_hosts") == ""

    @pytest.mark.parametrize(
        ("setup", "arguments", "key"),
        [
            ("true", "box", "none"),
            ("touch ~/.ssh/id_rsa", "box ls '~/a'", "/.ssh/id_rsa"),
            ("touch ~/k", "box -i '~/k'", "/home/k"),
            ("true", "-o 'IdentityFile=~/k' box", "${HOME}/k"),
            ("mkdir ~/.ssh; echo 'IdentityFile ~/k' > ~/.ssh/config", "box", "${HOME}/k"),
        ],
    )
    def test_ssh_names_no_file_of_the_account(self, session, account, setup, arguments, key):
        shown = session.sh(f"mkdir -p ~/.ssh; {setup} 2>/dev/null; ssh -G {arguments}")
        assert account[1] not in shown
        assert "from-account" not in shown
        settings = dict(line.split(" ", 1) for line in reversed(shown.splitlines()) if " " in line)
        assert settings["identityfile"].endswith(key)
        assert settings["userknownhostsfile"] == session.sh("echo ~/.ssh/known_hosts")

    @pytest.mark.parametrize("call", ["ssh {} box", "scp {} box:a b", "sftp {} box"])
    def test_each_client_reads_the_sessions_config(self, session, call):
        session.sh("mkdir ~/.ssh; echo 'User from-session' > ~/.ssh/config")
        session.exec_events(call.format("-o 'ProxyCommand=touch %r'"))
        assert session.sh("ls -d from-*") == "from-session"

    def test_the_accounts_keys_cannot_be_read_in_any_other_way(self, session, account):
        assert "Permission denied" in session.sh(f"cat {account[1]}/.ssh/id_ed25519 || true")
        assert "from-account" not in session.sh(f"{shutil.which('ssh')} -G box")
        assert session.sh(f"cut -d: -f1 {account[1]}/passwd") == "developer"
