import json
import os
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from mock_computer import MockComputer
from tests.support import (
    CUT,
    Session,
    alive,
    all_end,
    bearer,
    eventually,
    ok,
    problem,
    stream,
    types,
)
from tests.support.jobs import EVERY_JOB, JOBS

MIB = 1024 * 1024
UNTIL_RELEASED = 'until [ -e "$HOME/released" ]; do sleep 0.01; done'


def python(code):
    return f"{shlex.quote(sys.executable)} -Sc {shlex.quote(code)}"


def post(session, command="true", **fields):
    return session.http.post(f"{session.root}/exec", json={"command": command, **fields})


def running(session, command, **fields):
    body = {"command": command, **fields}
    return stream(session.http, f"{session.root}/exec", method="POST", json=body)


def lines(events):
    return [event["text"] for event in events if event["type"] == "stdout"]


def next_line(events):
    return events.until("stdout")[-1]["text"]


def files(session):
    return Path(session.info["session_dir"], "files")


def release(session):
    Path(session.info["session_dir"], "home", "released").touch()


def recreate(session):
    ok(session.http.post(f"{session.root}/terminal/recreate", json={}), 204)


class TestStream:
    def test_success(self, session):
        response = post(session, "echo hello")
        assert response.headers["content-type"] == "text/event-stream"
        *frames, end = response.text.split("\n\n")
        assert end == ""
        assert all(frame.startswith("data: ") and "\n" not in frame for frame in frames)
        events = [json.loads(frame.removeprefix("data: ")) for frame in frames]
        assert {event.pop("timestamp") for event in events} == {1_767_225_600_000}
        assert type(events[-1].pop("execution_time")) is int
        assert events == [
            {"type": "init", "text": "bash"},
            {"type": "stdout", "text": "hello"},
            {"type": "execution_complete"},
        ]

    def test_execution_time_is_real_milliseconds(self, session):
        assert session.exec_events("sleep 0.05")[-1]["execution_time"] >= 50

    @pytest.mark.parametrize(
        ("command", "code"),
        [("exit 3", 3), ("false", 1), ("exit 255", 255), ("kill -9 $$", 137), ("kill $$", 143)],
    )
    def test_failure_is_only_an_error(self, session, command, code):
        events = session.exec_events(command)
        assert types(events) == ["init", "error"]
        assert events[-1]["error"] == {
            "ename": "CommandExecError",
            "evalue": str(code),
            "traceback": [f"exit status {code}"],
        }
        assert session.sh("echo next") == "next"

    @pytest.mark.parametrize(
        ("command", "expected"),
        [
            ("printf abc", ["abc"]),
            ("true", []),
            ("# only a comment", []),
            (r"printf '\n\na\n\n'", ["", "", "a", ""]),
            (r"printf ' a\r\nb\rc\t\0\n'", [" a\r", "b\rc\t\0"]),
            (r"printf 'a\377b'", ["a\ufffdb"]),
            (r"printf 'a\303\nb\303\nc\303'", ["a\ufffd", "b\ufffd", "c\ufffd"]),
            (r"printf '\303'; sleep 0.05; printf '\251'", ["é"]),
            ("echo 'a\u2028b\x85c 😀'", ["a\u2028b\x85c 😀"]),
            ("echo 1; echo 2 >&2; echo 3 > /dev/stderr; echo 4", ["1", "2", "3", "4"]),
            ("cat; read x; echo $?", ["1"]),
            ("cat <<'END'\n$a \\ '\nEND", ["$a \\ '"]),
            ("echo a \\\n b", ["a b"]),
            ("word=é; echo ${#word} $# $0", ["1 0 bash"]),
            ("yes | head -n 1", ["y"]),
            ("exec 3>&1 >/dev/null; echo lost; echo kept >&3", ["kept"]),
            ("trap 'echo bye $?' EXIT; echo hi", ["hi", "bye 0"]),
            ("set -x; echo a", ["++ echo a", "a"]),
            ("seq 30000", [str(number) for number in range(1, 30_001)]),
        ],
        ids=lambda value: value[:30] if isinstance(value, str) else "",
    )
    def test_output(self, session, command, expected):
        events = session.exec_events(command)
        assert (lines(events), events[-1]["type"]) == (expected, "execution_complete")

    @pytest.mark.parametrize(
        ("text", "sizes"),
        [
            (f"'a' * {MIB} + '\\n'", [MIB]),
            (f"'a' * {2 * MIB + 1} + '\\nb'", [MIB, MIB, 1, 1]),
            (f"'a' * {MIB - 3} + '😀b'", [MIB - 3, 5]),
        ],
    )
    def test_a_long_line_is_split_between_characters(self, session, text, sizes):
        printed = lines(session.exec_events(python(f"print({text}, end='')")))
        assert [len(line.encode()) for line in printed] == sizes
        assert "\ufffd" not in "".join(printed)

    def test_lines_arrive_as_they_are_printed(self, session):
        with running(session, f"echo first; {UNTIL_RELEASED}; echo second") as events:
            assert next_line(events) == "first"
            release(session)
            assert lines(events) == ["second"]

    def test_the_end_waits_for_a_command_that_closed_its_output(self, session):
        assert session.exec_events("exec >&- 2>&-; sleep 0.2; exit 4")[-1]["error"]["evalue"] == "4"

    @pytest.mark.mock_computer(keepalive="20ms")
    def test_a_silent_command_gets_keep_alives(self, session):
        with running(session, "sleep 300") as events:
            assert ": ka" in events.response.iter_lines()

    def test_a_reader_that_doesnt_read_holds_only_its_own_command_back(self, session):
        flood = 'line=$(printf %09999d 0); while echo "$line"; do echo >> written; done'
        with running(session, flood) as events:
            next_line(events)
            counts = []

            def stalled():
                counts.append(int(session.sh("sleep 0.05; cat written | wc -l")))
                assert counts[-1] * 10_000 < 32 * MIB  # more than the sockets' buffers hold
                return counts[-3:-1] == counts[-2:]

            eventually(stalled)
            read_on = [next_line(events) for _ in range(counts[-1] + 10)]
            assert set(map(len, read_on)) == {9999}

    def test_a_late_reader_loses_nothing_to_a_background_job(self, session, project):
        project.fault("exec", "delay", by="300ms")
        assert session.sh("sleep 300 & seq 1000").split() == list(map(str, range(1, 1001)))


class TestBash:
    def test_strict_mode_does_not_carry_over(self, session):
        session.sh("set -euo pipefail")
        assert session.sh('false; echo "ok$NOPE"') == "ok"

    def test_strict_mode_works_within_a_command(self, session):
        events = session.exec_events("set -e; export A=kept; (exit 7); echo unreached")
        assert (lines(events), events[-1]["error"]["evalue"]) == ([], "7")
        assert session.sh("echo $A") == "kept"

    def test_a_syntax_error_is_bashs_own(self, session):
        events = session.exec_events('echo "x')
        assert "unexpected EOF while looking for matching" in lines(events)[0]
        assert int(events[-1]["error"]["evalue"]) > 0
        assert session.sh("echo next") == "next"

    def test_a_command_may_fill_the_body(self, session):
        assert int(session.sh(f"wc -c <<'END'\n{'a' * (MIB - 100)}\nEND")) == MIB - 99

    def test_the_environment_has_nothing_of_the_servers_but_path(self, project, monkeypatch):
        monkeypatch.setenv("SERVERS_OWN", "private")
        session = Session(project, "my.session")
        variables = dict(line.split("=", 1) for line in session.sh("env").splitlines())
        bashs_own = {"PWD", "OLDPWD", "SHLVL", "_"}
        ours = {"HOME", "LANG", "MOCK_COMPUTER_COMMAND", "PATH", "PINE_SESSION", "SESSION_SECRETS"}
        assert variables.keys() - bashs_own == ours | {"TMPDIR"}
        assert variables["PATH"].partition(":")[2] == os.environ["PATH"]  # after the ssh wrappers
        assert variables["PINE_SESSION"] == "my.session"
        assert variables["PWD"] == str(files(session))
        assert Path(variables["HOME"]) == files(session).with_name("home")

    def test_the_shell_and_the_api_share_the_files(self, session):
        session.sh("mkdir out; echo 1,2 > out/report.csv")
        read = session.http.get(f"{session.v1}/files", params={"path": "out/report.csv"})
        assert read.text == "1,2\n"


class TestState:
    @pytest.mark.parametrize(
        "ending",
        [
            "true",
            "exit 3",
            "trap 'echo mine' EXIT",
            "set -aefuxv; IFS=x",
            "set -o posix",
            "trap 'echo noise' DEBUG",
            "printf() { :; }; cd() { :; }; pwd() { :; }; export() { :; }; exit() { :; }",
            "PWD=hunter2",
            "exec >/dev/null 2>&1 3>&- 9>&-",
            "\nif then",
        ],
    )
    def test_the_directory_and_exports_carry_over(self, session, ending):
        session.exec_events(f"mkdir sub; cd sub; export A=1\n{ending}")
        assert session.sh('pwd; echo "$A"') == f"{files(session)}/sub\n1"

    def test_nothing_else_carries_over(self, session):
        before = session.sh("umask; echo $-; trap")
        session.sh("plain=1; f() { :; }; export -f f; alias a=b; umask 0; set -f; trap : USR1")
        assert session.sh("umask; echo $-; trap; printf %s $plain; declare -F; alias") == before

    @pytest.mark.parametrize(
        "value", [r"$'two\nlines\n'", r"""$'\'"\\ $(touch ran) `touch ran` !'""", r"$'\377\2'", "é"]
    )
    def test_awkward_values_and_directories_survive(self, session, value):
        session.sh(f"export A={value}; mkdir -- {value} && cd -- {value} || true; pwd > ~/was")
        session.sh("export B=1")
        check = f'[ "$A" = {value} ] && pwd | cmp - ~/was && find ~/.. -name ran'
        assert session.sh(check) == ""

    def test_an_export_can_be_unset(self, session):
        session.sh("export A=1")
        session.sh("unset A HOME")
        assert session.sh("echo ${A-none} ${HOME-none}") == "none none"

    def test_hostile_exports_do_not_lose_the_shell(self, session):
        session.sh("export BIG=$(printf %0300000d 0) PATH= IFS=/ CDPATH=/ SHELLOPTS TMOUT=1")
        assert session.sh('echo "${#BIG} [$PATH]"') == "300000 []"

    def test_cd_goes_back(self, session):
        session.sh("cd /")
        assert session.sh("cd -") == str(files(session))

    @pytest.mark.parametrize("command", ["mkdir a; cd a; rmdir ../a", "rm -r ../files ../home"])
    def test_a_deleted_directory_gives_way_to_the_working_directory(self, session, command):
        session.sh(command)
        assert session.sh("touch new ~/new; mkdir b; pwd") == str(files(session))
        assert session.sh("pwd", cwd="b") == f"{files(session)}/b"

    def test_cwd_acts_like_cd(self, session):
        session.sh("mkdir -p a/'b $c' ~/d")
        top, home = files(session), files(session).with_name("home")
        steps = [("a", top / "a"), ("b $c/", top / "a/b $c"), ("..", top / "a"), ("", top / "a")]
        for cwd, expected in [*steps, ("~", home), ("~/d", home / "d"), ("/", "/")]:
            assert session.sh("pwd", cwd=cwd) == session.sh("pwd") == str(expected)

    @pytest.mark.parametrize("cwd", ["missing", "file", "~nobody", "a\0b", "x" * 9999], ids=len)
    def test_a_bad_cwd_runs_and_changes_nothing(self, session, cwd):
        session.sh("touch file")
        assert "`cwd`" in problem(post(session, "touch ~/ran", cwd=cwd), 400, "invalid-field")
        assert session.sh("pwd; ls ~") == str(files(session))

    def test_sessions_have_separate_shells(self, session, project):
        other = Session(project, "other")
        session.sh("export A=1; touch mine ~/mine; cd /")
        assert other.sh("echo ${A-none}; pwd; ls ~; find . -name mine") == f"none\n{files(other)}"

    @pytest.mark.parametrize(
        ("slow", "quick"),
        [("true", "cd /; export A=1"), ("cd /", "export A=1"), ("export A=1", "cd /")],
    )
    def test_a_command_does_not_undo_one_that_ran_beside_it(self, session, slow, quick):
        with running(session, f"{slow}; {UNTIL_RELEASED}") as events:
            session.sh(quick)
            release(session)
            assert types(events) == ["init", "execution_complete"]
        assert session.sh("echo $PWD $A") == "/ 1"

    def test_recreating_resets_it_even_under_a_running_command(self, session):
        session.sh("export A=1 PATH=/bin:/usr/bin; touch kept")
        with running(session, f"cd /; export B=1; {UNTIL_RELEASED}") as events:
            recreate(session)
            release(session)
            assert types(events) == ["init", "execution_complete"]
        printed = session.sh('echo "$PWD [$A$B] ${PATH#*:}"; ls kept')
        assert printed == f"{files(session)} [] {os.environ['PATH']}\nkept"


class TestProcesses:
    def test_a_timeout_is_only_an_error_and_keeps_the_output(self, session):
        session.sh("export A=kept")
        events = session.exec_until_timeout("printf partial; sleep 300")
        assert (types(events), lines(events)) == (["init", "stdout", "error"], ["partial"])
        assert events[-1]["error"]["ename"] == "Timeout"
        assert session.sh("echo $A") == "kept"

    def test_a_timeout_says_how_long_it_was(self, session):
        events = session.exec_events("sleep 300", timeout_ms=30)
        assert events[-1]["error"]["evalue"] == "command timed out after 30 ms"

    def test_a_timed_out_subshell_does_nothing_more(self, session):
        command = "(sleep 300; touch a) & echo $!; wait"
        all_end(lines(session.exec_until_timeout(command)))
        assert not (files(session) / "a").exists()

    def test_a_timeout_kills_every_descendant(self, session):
        all_end(lines(session.exec_until_timeout(f"{EVERY_JOB}\nsleep 300", lines=len(JOBS))))

    @pytest.mark.parametrize("timeout_ms", [None, 0, 60_000, 2**63 - 1])
    def test_a_timeout_ignores_the_projects_clock(self, session, project, timeout_ms):
        with running(session, UNTIL_RELEASED, timeout_ms=timeout_ms) as events:
            project.advance("2m")
            release(session)
            assert types(events) == ["init", "execution_complete"]

    def test_hanging_up_kills_this_commands_processes_only(self, session):
        earlier = session.sh(EVERY_JOB).split()
        with running(session, f"{EVERY_JOB}\necho $$; sleep 300") as events:
            pids = [next_line(events) for _ in range(len(JOBS) + 1)]
        all_end(pids)
        assert all(map(alive, earlier))

    @pytest.mark.parametrize(
        ("effect", "options"),
        [
            ("drop_stream", {"after_events": 1}),
            ("truncate", {"after_bytes": 5}),
            ("lose_response", {}),
        ],
    )
    def test_after_a_fault_it_runs_to_its_end_so_a_retry_runs_it_twice(
        self, session, project, effect, options
    ):
        command = f"{UNTIL_RELEASED}; seq 200000; echo paid >> ledger"
        project.fault("exec", effect, times=2, **options)
        for _ in range(2):
            with pytest.raises(CUT):
                post(session, command)
        release(session)
        eventually(lambda: session.sh("cat ledger 2>&1; true") == "paid\npaid")

    def test_a_background_job_outlives_the_stream_and_may_go_on_printing(self, session):
        job = f"({UNTIL_RELEASED}; seq 50000 && touch printed) &"
        assert session.sh(f"{job} sleep 300 & echo hi") == "hi"
        release(session)
        eventually((files(session) / "printed").exists)

    def test_an_endless_background_printer_does_not_hold_the_stream(self, session):
        assert session.exec_events("yes $(printf %0999d 0) &")[-1]["type"] == "execution_complete"

    @pytest.mark.parametrize("end", ["destroy", "lose_terminal", "restart_services"])
    def test_the_end_of_the_shell_ends_its_streams_and_jobs(self, session, project, end):
        pids = session.sh(EVERY_JOB).split()
        assert [alive(pid) for pid in pids] == [True] * len(JOBS)
        with running(session, "echo $$; sleep 300") as events:
            pids.append(next_line(events))
            if end == "destroy":
                ok(session.http.delete(session.root), 204)
            else:
                project.incident(end, **({"session": "main"} if end == "lose_terminal" else {}))
            assert list(events) == []
        all_end(pids)

    def test_another_sessions_jobs_are_spared(self, session, project):
        spared = Session(project, "other").sh(EVERY_JOB).split()
        doomed = session.sh(EVERY_JOB).split()
        ok(session.http.delete(session.root), 204)
        all_end(doomed)
        assert all(map(alive, spared))

    def test_stopping_the_server_leaves_no_process(self):
        with MockComputer() as server:
            pids = Session(server.project()).sh(EVERY_JOB).split()
        all_end(pids)

    def test_commands_leave_no_descriptor_open(self, session):
        session.sh("true")
        before = psutil.Process().num_fds()
        for command in ("true", "exit 1", "sleep 300 &"):
            session.exec_events(command)
        session.exec_events("sleep 300", timeout_ms=1)
        ok(session.http.delete(session.root), 204)
        eventually(lambda: psutil.Process().num_fds() <= before)


class TestRefusals:
    @pytest.mark.parametrize(
        ("field", "value"),
        [
            ("command", None),
            ("command", ""),
            ("command", ["ls"]),
            ("command", "echo a\0b"),
            ("cwd", 1),
            ("timeout_ms", -1),
            ("timeout_ms", "5"),
        ],
    )
    def test_a_bad_field_is_named(self, session, field, value):
        assert f"`{field}`" in problem(post(session, **{field: value}), 400, "invalid-field")

    @pytest.mark.parametrize("route", ["exec", "terminal/recreate"])
    def test_a_session_token_opens_only_its_own_shell(self, session, project, route):
        def send(token):
            url = f"{session.root}/{route}"
            return session.http.post(url, json={"command": "true"}, headers=bearer(token))

        assert send(session.token).is_success
        problem(send(Session(project, "other").token), 403, "forbidden")
        problem(send("ps_unknown"), 401, "unauthorized")

    def test_under_human_control(self, session):
        session.set_controller("human")
        problem(post(session, "touch ran"), 409, "control-not-held")
        session.set_controller("agent")
        assert session.sh("find . -name ran") == ""

    def test_a_lost_terminal_until_it_is_recreated(self, session, project):
        other = Session(project, "other")
        session.sh("touch kept; cd /; export A=1")
        project.incident("lose_terminal", session="main")
        for _ in range(2):
            refusal = post(session)
            assert "terminal/recreate" in problem(refusal, 409, "terminal-lost")
            assert refusal.json()["code"] == "terminal_lost"
        assert other.sh("echo fine") == "fine"
        recreate(session)
        assert session.sh("ls kept; echo ${A-none}") == "kept\nnone"

    def test_without_a_shell(self, tmp_path):
        with MockComputer(no_shell=True) as server:
            refusal = post(Session(server.project()), f"touch {tmp_path}/ran")
        assert "--no-shell" in problem(refusal, 403, "feature-disabled")
        assert not (tmp_path / "ran").exists()

    def test_without_bash(self, session, monkeypatch, tmp_path):
        monkeypatch.setenv("PATH", str(tmp_path))
        assert "Install bash" in problem(post(session), 403, "feature-disabled")


class TestSecrets:
    KEY = "-----BEGIN KEY-----\n'$(touch ran)' \"é\" \\\n-----END KEY-----"

    def test_they_are_in_a_private_file_and_not_in_the_environment(self, session):
        assert session.sh('cat "$SESSION_SECRETS"') == ""
        session.run(secrets={"KEY": self.KEY})
        path = Path(session.sh('echo "$SESSION_SECRETS$KEY"'))
        assert path.stat().st_mode & 0o777 == 0o600
        assert not path.is_relative_to(files(session))
        assert session.sh('source "$SESSION_SECRETS"; printenv KEY') == self.KEY  # not redacted

    def test_a_restart_takes_them_even_out_of_the_exports(self, session, project):
        session.run(secrets={"KEY": self.KEY})
        session.sh('source "$SESSION_SECRETS"')
        project.incident("restart_services")
        problem(post(session), 409, "terminal-lost")
        recreate(session)
        assert session.sh('source "$SESSION_SECRETS"; echo ${KEY-none}') == "none"

    def test_a_step_has_them_and_the_state_and_changes_nothing(self, session):
        session.sh("mkdir sub; cd sub; export A=exported")
        step = {"run": 'echo "$A $B $KEY" > seen; export A=changed; cd /', "env": {"B": "$(given)"}}
        session.play(json.dumps({"steps": [{"shell": step}]}), secrets={"KEY": "hunter2"})
        assert session.sh('cat seen; echo "$A$B$KEY"') == "exported $(given) hunter2\nexported"
