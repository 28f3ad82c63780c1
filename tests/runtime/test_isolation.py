"""As root these tests cover the real user ids, and as anyone else the user namespace."""

import json
import shutil
from pathlib import Path

import pytest
import uvloop

from mock_computer import MockComputer
from mock_computer.domain.problems import Problem
from mock_computer.runtime.disk import Disk
from mock_computer.runtime.secrets_file import SecretsFile
from mock_computer.runtime.shell import IsolationError, Shells
from tests.support import Session, alive, all_end, with_growing_timeout
from tests.support.bubblewrap import needs_bubblewrap

SESSIONS = "/var/lib/sandbox/sessions"


class Server:
    """Isolated shells, driven from a test that isn't async."""

    def __init__(self, root):
        self.root = root
        disk = Disk(root)
        self.scratch = disk.scratch
        self.shells = Shells(disk, isolate=True)
        self.loop = uvloop.new_event_loop()
        self.live = []

    def folder(self, name, sandbox="sandbox"):
        return self.root / sandbox / f"id-of-{name}"

    def open(self, name, sandbox="sandbox"):
        (self.folder(name, sandbox) / "files").mkdir(parents=True, exist_ok=True)
        secrets = SecretsFile(self.root / f"{sandbox}.{name}.secrets")
        secrets.replace({"KEY": f"key of {name}"})
        self.live.append(self.shells.open(name, self.folder(name, sandbox), secrets))
        return self.live[-1]

    def run(self, shell, script, **options):
        async def collect():
            command, printed = shell.start(script, **options), b""
            while chunk := await command.read():
                printed += chunk
            return printed.decode().strip()

        return self.loop.run_until_complete(collect())

    def end(self, shell):
        self.live.remove(shell)
        self.shells.stop([shell])
        self.shells.close(shell)

    def close(self):
        for shell in list(self.live):
            self.end(shell)
        self.loop.close()


@pytest.fixture
def jails(tmp_path):
    server = Server(tmp_path)
    yield server
    server.close()


@needs_bubblewrap
class TestIsolated:
    def test_each_session_has_a_user_of_its_own(self, jails):
        shells = [jails.open(name) for name in "abc"]
        users = [int(jails.run(shell, "id -u")) for shell in shells]
        assert len(set(users)) == 3
        assert min(users) >= 2000
        assert jails.run(shells[0], "id -u; id -G; whoami") == f"{users[0]}\n{users[0]}\nsession"

    def test_the_directory_is_where_pine_has_it(self, jails):
        shell = jails.open("a")
        assert shell.visible_folder == f"{SESSIONS}/a"
        printed = jails.run(shell, "pwd -P; echo ~; echo hello > note; touch ~/.profile")
        assert printed == f"{SESSIONS}/a/files\n{SESSIONS}/a/home"
        assert (jails.folder("a") / "files/note").read_text() == "hello\n"

    def test_a_neighbours_files_are_denied(self, jails):
        first, second = jails.open("a"), jails.open("b")
        jails.run(first, "echo private > note")
        for script in (f"cat {SESSIONS}/a/files/note", f"ls {SESSIONS}/a", "touch ../../a/new"):
            assert jails.run(second, script).endswith("Permission denied")

    def test_neighbours_come_and_go_between_commands(self, jails):
        shell = jails.open("a")
        assert jails.run(shell, f"ls {SESSIONS}") == "a"
        neighbour = jails.open("b")
        assert jails.run(shell, f"ls {SESSIONS}") == "a\nb"
        jails.end(neighbour)
        assert jails.run(shell, f"ls {SESSIONS}") == "a"

    def test_a_folder_that_was_made_anew_is_the_one_that_commands_see(self, jails):
        shell = jails.open("a")
        jails.run(shell, "touch old")
        shutil.rmtree(jails.folder("a"))
        (jails.folder("a") / "files" / "new").mkdir(parents=True)
        assert jails.run(shell, "ls") == "new"

    def test_another_sandbox_is_not_there_at_all(self, jails):
        here, elsewhere = jails.open("a"), jails.open("a", "other")
        jails.open("b", "other")
        jails.run(elsewhere, "touch theirs")
        assert jails.run(here, f"ls {SESSIONS}; ls") == "a"

    def test_the_servers_files_are_hidden(self, jails):
        shell = jails.open("a")
        assert jails.run(shell, f"ls -A {jails.root} 2>/dev/null; echo end") == "end"

    def test_the_host_is_read_only_but_all_there(self, jails):
        shell = jails.open("a")
        for folder in ("/var", "/var/lib", SESSIONS):
            printed = jails.run(shell, f"mkdir {folder}/made-by-a-test && rmdir $_")
            assert printed.endswith("Read-only file system")
        names = {path.name for path in Path("/var/lib").iterdir()}
        assert set(jails.run(shell, "ls -A /var/lib").splitlines()) == names | {"sandbox"}

    @pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
    def test_temporary_files_last_and_are_private(self, jails, folder):
        first, second = jails.open("a"), jails.open("b")
        jails.run(first, f"echo kept > {folder}/note")
        assert jails.run(first, f"cat {folder}/note") == "kept"
        assert jails.run(second, f"ls -A {folder}") == ""

    def test_output_can_be_opened_by_name(self, jails):
        script = "echo a > /dev/stdout; echo b > /dev/stderr; cat <(echo c)"
        assert jails.run(jails.open("a"), script) == "a\nb\nc"

    def test_the_secrets_file_is_the_sessions_own(self, jails):
        shell = jails.open("a")
        script = 'stat -c "%a %U" "$SESSION_SECRETS"; . "$SESSION_SECRETS"; echo "$KEY"'
        assert jails.run(shell, script) == "600 session\nkey of a"

    def test_files_that_the_server_wrote_are_writable(self, jails):
        shell = jails.open("a")
        early, late = (jails.folder("a") / "files" / name for name in ("early", "late"))
        for path in (early, late):
            path.write_text("server\n")
            shell.hand_over(path)
            assert jails.run(shell, f"echo shell >> {path.name}") == ""
            assert path.read_text() == "server\nshell\n"

    def test_files_of_an_earlier_server_are_writable(self, tmp_path):
        for count in ("1", "2"):
            server = Server(tmp_path)
            script = "umask 077; mkdir -p deep; echo >> deep/log; wc -l < deep/log"
            printed = server.run(server.open("a"), script)
            server.close()
            assert printed == count

    def test_cwd_is_checked_as_the_session_sees_it(self, jails):
        shell = jails.open("a")
        jails.open("b")
        jails.run(shell, "mkdir /tmp/build; ln -s /tmp/build link")
        assert jails.run(shell, "pwd -P", cwd="link") == "/tmp/build"
        for cwd in (f"{SESSIONS}/b", str(jails.folder("a"))):
            with pytest.raises(Problem, match="`cwd`"):
                jails.run(shell, "true", cwd=cwd)

    def test_jobs_are_visible_to_neighbours_and_die_with_their_session(self, jails):
        first, second = jails.open("a"), jails.open("b")
        script = "sleep 300 &>/dev/null & echo $!; setsid sleep 300 &>/dev/null & echo $!"
        doomed = [int(pid) for pid in jails.run(first, script).split()]
        spared = [int(pid) for pid in jails.run(second, script).split()]
        assert jails.run(second, f"test -d /proc/{doomed[0]} && echo visible") == "visible"
        jails.end(first)
        all_end(doomed)
        assert all(map(alive, spared))

    def test_a_timeout_reaches_into_the_jail(self, jails):
        shell, script = jails.open("a"), "setsid sleep 300 & echo $!; wait"
        printed = with_growing_timeout(
            lambda seconds: jails.run(shell, script, timeout_ms=int(seconds * 1000)), bool
        )
        all_end([printed])

    def test_an_ended_session_leaves_no_temporary_file(self, jails):
        shell = jails.open("a")
        assert jails.run(shell, "mkdir -p /tmp/a/b && chmod 0 /tmp/a") == ""
        jails.end(shell)
        assert list(jails.scratch.iterdir()) == []


def test_a_missing_bubblewrap_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsolationError, match="Install bubblewrap"):
        Shells(Disk(tmp_path), isolate=True)


def test_a_bubblewrap_that_fails_is_quoted_in_one_line(tmp_path, monkeypatch):
    for name in ("bwrap", "setpriv"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'no\nnamespaces' >&2; exit 1")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(IsolationError, match=r"^--isolate .* fails here: no namespaces$"):
        Shells(Disk(tmp_path), isolate=True)


@needs_bubblewrap
def test_an_isolating_server_shares_files_between_the_api_and_the_shell():
    with MockComputer(isolate=True) as server:
        project = server.project()
        first, second = Session(project, "a"), Session(project, "b")
        assert first.info["session_dir"] == f"{SESSIONS}/a"
        assert second.sh(f"ls {SESSIONS}/a 2>&1; true").endswith("Permission denied")
        assert first.sh("id -u") != second.sh("id -u")

        steps = [
            {"write": {"path": "out/report", "text": "written\n"}},
            {"shell": 'echo "$KEY" >> out/report; touch out/new'},
        ]
        first.play(json.dumps({"steps": steps}), secrets={"KEY": "hunter2"})
        first.sh("echo appended >> out/report; touch attachments/new")
        read = first.http.get(f"{first.v1}/files", params={"path": "out/report"})
        assert read.text == "written\nhunter2\nappended\n"
        assert first.sh("ls out") == "new\nreport"
