import re
import signal
from xml.etree import ElementTree

import pytest

from tests.harness.wire import needs
from tests.support import all_end, cli, eventually
from tests.testing.commands import BLIND_RETRY, paste, script, started

pytestmark = needs("curl")
REQUEST_CASES = ["the request is lost", "the response is lost", "a gateway answers 502"]


def progress(done):
    return re.findall(r"^\[ *\d+/\d+\] (\w+) +(.*)$", done.stderr, re.MULTILINE)


def test_every_request_and_every_event_is_a_case():
    done = cli("sweep", "--jobs", 2, "--", *script("""
        call /sessions -d '{"name": "a"}'
        call /sessions/a/exec -d '{"command": "true"}'
        call /v1/sessions/a/agent/run -d '{"goal": "[scenario:agent-error]"}'
        call /v1/sessions/a/agent/events
        call /sessions; call /sessions; true
    """))  # fmt: skip
    requests = ["sessions.create", "exec", "agent.run", "agent.events", "sessions.list"]
    expected = [f"{name} #1: {case}" for name in requests for case in REQUEST_CASES]
    expected += [f"sessions.list #2: {case}" for case in REQUEST_CASES]
    for name, events in (("exec", 2), ("agent.events", 5)):
        expected += [f"{name} #1: the stream is cut after event {n + 1}" for n in range(events)]
        expected += [f"{name} #1: the stream is cut within event {events // 2 + 1}"]
    expected += ["agent.events #1: every event comes twice"]
    assert sorted(progress(done)) == sorted(("ok", name) for name in expected)
    assert (done.returncode, done.stdout.strip()) == (0, "28 cases: 28 passed, 0 failed.")


def test_failures_are_grouped_and_each_line_reproduces_one(tmp_path):
    (tmp_path / "it's mine").mkdir()
    (tmp_path / "it's mine" / "pay.yaml").write_text("description: Pays")
    (tmp_path / "job.sh").write_text(
        script(BLIND_RETRY.replace("Pay", "[scenario:pay]"))[-1]
        + """call /v1/sessions/a/agent/turns || { printf '\\033[1m<%s>\\1' "$1"; exit 3; }"""
    )
    flags = ["--scenarios", "it's mine", "--keepalive", "1500ms", "--no-gaps", "--no-proxy"]
    flags += ["--only", "agent.*", "--junit", "out/report.xml"]
    done = cli("sweep", *flags, "--", "bash", "job.sh", "$HOME & co", cwd=tmp_path)

    assert done.returncode == 1
    assert re.findall("^FAILED (.*)", done.stdout, re.MULTILINE) == [
        "blind-run-retry (3 cases)",
        *(f"agent.turns: {case}, and the command exited with 3 (1 case)" for case in REQUEST_CASES),
    ]
    lines = re.findall("^  (mock-computer run .*)", done.stdout, re.MULTILINE)
    assert len(lines) == 6
    audited, failed = paste(lines[1], cwd=tmp_path), paste(lines[-1], cwd=tmp_path)
    assert (audited.returncode, "blind-run-retry" in audited.stderr) == (1, True)
    assert (failed.returncode, "<$HOME & co>" in failed.stdout) == (3, True)

    suite = ElementTree.parse(tmp_path / "out/report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("6", "6")
    failures = suite.findall("testcase/failure")
    assert [failure.text.splitlines()[0] for failure in failures] == lines
    assert failures[-1].text.endswith("<$HOME & co>")


def test_max_cases_covers_each_kind_first_and_says_what_it_left_out(tmp_path):
    command = script("call /sessions; call /sessions; call /sessions; call /health; true")
    done = cli("sweep", "--max-cases", 6, "--junit", tmp_path / "junit.xml", "--", *command)
    assert [name for _, name in progress(done)] == [
        f"{name} #1: {case}" for name in ("sessions.list", "health") for case in REQUEST_CASES
    ]
    assert (done.returncode, "left out 6 cases: 6 on sessions.list" in done.stdout) == (0, True)
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//skipped")) == 6


def test_jobs_run_at_once_each_in_its_own_project(tmp_path):
    # Each case waits for the other two.
    command = script("""
        call /sessions && exit
        touch "$MOCK_COMPUTER_PROJECT"; until [ "$(ls | wc -l)" -eq 3 ]; do sleep 0.01; done
    """)
    done = cli("sweep", "--jobs", 3, "--timeout", 20, "--", *command, cwd=tmp_path)
    assert (done.returncode, len(list(tmp_path.iterdir()))) == (0, 3)


HANGS = """
    call /sessions && exit
    trap '' TERM INT
    (env -i sleep 600 & echo $! >>pids)
    (set -m; sleep 600 & echo $! >>pids)
    echo $$ >>pids; touch hanging; sleep 600
"""


def all_three_end(folder):
    pids = (folder / "pids").read_text().split()
    assert len(pids) == 3
    all_end(pids)


def test_a_hanging_command_is_timed_out_and_its_processes_are_ended(tmp_path):
    done = cli("sweep", "--timeout", "5s", "--max-cases", 1, "--", *script(HANGS), cwd=tmp_path)
    assert (done.returncode, "the command timed out (1 case)" in done.stdout) == (1, True)
    all_three_end(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_an_interrupted_sweep_leaves_nothing(tmp_path, number):
    (scratch := tmp_path / "tmp").mkdir()
    env = {"TMPDIR": str(scratch)}
    with started("sweep", "--", *script(HANGS), cwd=tmp_path, env=env) as process:
        eventually((tmp_path / "hanging").exists, 30)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert "Traceback" not in process.stderr.read()
    all_three_end(tmp_path)
    assert list(scratch.iterdir()) == []


def test_a_fault_that_never_fired_is_owned_up_to(tmp_path):
    done = cli("sweep", "--", *script("[ -e ran ] || call /sessions >ran"), cwd=tmp_path)
    assert "In 3 cases the fault never fired" in done.stdout
    assert (done.returncode, "nothing was checked" in done.stderr) == (1, True)


def test_faults_fire_in_a_client_that_resets_its_project():
    reset = 'call "/__mock/projects/$MOCK_COMPUTER_PROJECT/reset" -X POST'
    done = cli("sweep", "--", *script(f"{reset}; call /sessions"))
    assert (done.returncode, "3 cases: 0 passed, 3 failed" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("flags", "text", "told"),
    [
        ([], "call /sessions; echo Broken; exit 4", "(?s)exited with 4.*Broken"),
        ([], "true", "no request"),
        (["--only", "exec"], "call /sessions", "--only.*sessions.list"),
        (["--only", "agent.rum"], "true", "agent.run"),
    ],
    ids=["fails", "idle", "unmatched", "misspelled"],
)
def test_it_stops_when_there_is_nothing_to_sweep(flags, text, told):
    done = cli("sweep", *flags, "--", *script(text))
    assert (done.returncode != 0, progress(done)) == (True, [])
    assert re.search(told, done.stderr)
