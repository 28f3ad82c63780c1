import json
import signal

import pytest

from tests.support import all_end, cli
from tests.support.commands import BLIND_RETRY, script, started
from tests.support.wire import needs

pytestmark = needs("curl")
LOST_RUN = json.dumps({"operation": "agent.run", "effect": "lose_response"})


def test_the_command_gets_a_project_with_the_given_options(tmp_path):
    (tmp_path / "mine.yaml").write_text("result: {summary: Mine}")
    command = script("""
        cat; env | grep -E '^(MOCK_COMPUTER|PINE_SANDBOX)_|^HTTP_PROXY' | cut -d= -f1 | sort | xargs
        call /sessions -d '{"name": "a"}' >/dev/null
        call /v1/sessions/a/agent/run -d '{"goal": "[scenario:mine]"}' >/dev/null
        call /v1/sessions/a/agent/events | tail -2
    """)
    flags = ["--scenarios", tmp_path, "--clock", "manual", "--proxy"]
    done = cli("run", *flags, "--", *command, input="typed\n")
    typed, names, result, _ = done.stdout.splitlines()
    assert (done.returncode, typed) == (0, "typed")
    assert names.split() == [
        "HTTP_PROXY",
        *(f"MOCK_COMPUTER_{name}" for name in ("COMMAND", "PROJECT", "SCRATCH", "TOKEN", "URL")),
        *(f"PINE_SANDBOX_{name}" for name in ("API_KEY", "CONTROL_HOST", "ENDPOINT")),
    ]
    event = json.loads(result.removeprefix("data: "))
    assert (event["payload"]["summary"], event["ts"][:19]) == ("Mine", "2026-01-01T00:00:00")
    assert done.stderr == "mock-computer audit of 3 requests: 0 errors, 0 warnings\n"


@pytest.mark.parametrize(("own", "status"), [(0, 1), (7, 7)])
def test_an_audit_error_fails_a_command_that_passed(own, status):
    done = cli("run", "--fault", LOST_RUN, "--", *script(f"{BLIND_RETRY} exit {own}"))
    assert done.returncode == status
    assert done.stderr.count("error blind-run-retry (session a, request #2, request #3)") == 1
    assert "[fault: lose_response]" in done.stderr


def test_a_fault_that_never_fired_is_no_pass_and_nothing_is_left_behind(tmp_path):
    command = script("""
        sleep 600 & echo $!
        (set -m; sleep 600 & echo $!)
        call /sessions -d '{"name": "a"}' >/dev/null
        call /sessions/a/exec -d '{"command": "sleep 600 & echo pid $!"}' | grep -o 'pid [0-9]*'
    """)
    done = cli("run", "--fault", LOST_RUN, "--", *command, env={"TMPDIR": str(tmp_path)})
    assert (done.returncode, "error unused-fault" in done.stderr) == (2, True)
    first, second, _, third = done.stdout.split()
    all_end([first, second, third])
    assert list(tmp_path.iterdir()) == []


def test_a_project_that_the_command_makes_gets_the_faults_and_counts_after_its_deletion():
    command = script(f"""
        made=$(call /__mock/projects -d '{{"name": "mine"}}')
        MOCK_COMPUTER_TOKEN=$(grep -o 'ct_[0-9a-f]*' <<<"$made")
        {BLIND_RETRY}
        call "/__mock/projects/$(grep -o 'prj-[0-9a-f]*' <<<"$made")" -X DELETE
    """)
    done = cli("run", "--fault", LOST_RUN, "--", *command)
    assert (done.returncode, "audit of 3 requests: 1 error, 0 warnings" in done.stderr) == (1, True)


def test_a_reset_keeps_the_runs_faults_and_record():
    reset = 'call "/__mock/projects/$MOCK_COMPUTER_PROJECT/reset" -X POST >/dev/null'
    done = cli("run", "--fault", LOST_RUN, "--", *script(f"{reset}\n{BLIND_RETRY}\n{reset}"))
    assert (done.returncode, "audit of 3 requests: 1 error, 0 warnings" in done.stderr) == (1, True)


def test_a_run_without_a_request_is_no_pass():
    done = cli("run", "--", *script("MOCK_COMPUTER_TOKEN=ct_stale call /sessions; true"))
    assert done.returncode == 2
    for told in ("nothing was checked", "cached", "real service", "1 request without a valid"):
        assert told in done.stderr


def test_the_default_credentials_lead_to_the_runs_project():
    command = script(f"""
        for key in pk_local pk_unknown; do MOCK_COMPUTER_TOKEN=$key call /v1/locations; done
        MOCK_COMPUTER_TOKEN=ct_local
        {BLIND_RETRY}
    """)
    done = cli("run", "--fault", LOST_RUN, "--", *command)
    assert (done.returncode, "audit of 5 requests: 1 error, 0 warnings" in done.stderr) == (1, True)


def test_the_command_has_no_real_key_no_real_state_and_no_cached_go_test(tmp_path):
    command = script("""
        call /sessions >/dev/null
        [ "$PINE_API_KEY" = "$PINE_SANDBOX_API_KEY" ] && echo "$GOFLAGS"
        for folder in "$PINE_COMPUTER_HOME" "$STARTER_DATA_DIR"; do
          [ "${folder%/*}" = "$MOCK_COMPUTER_SCRATCH" ] && mkdir "$folder" && echo scratch
        done
    """)
    given = {"PINE_API_KEY": "pk_fake", "PINE_COMPUTER_HOME": str(tmp_path), "GOFLAGS": "-mod=mod"}
    done = cli("run", "--", *command, env=given)
    assert (done.returncode, done.stdout) == (0, "-mod=mod -count=1\nscratch\nscratch\n")


def test_signals_reach_the_command_and_its_death_is_the_status():
    traps = 'for name in INT HUP QUIT; do trap "echo $name" $name; done'
    command = script(f"{traps}; echo ready; while :; do sleep 1 & wait; done")
    with started("run", "--", *command) as process:
        assert process.stdout.readline() == "ready\n"
        for name in ("INT", "HUP", "QUIT"):
            process.send_signal(signal.Signals[f"SIG{name}"])
            assert process.stdout.readline() == f"{name}\n"
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
        assert "audit of 0 requests" in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--fault", '{"operation":"agent.rum","effect":"hang"}', "--", "true"], 2, "agent.run"),
        (["--fault", "{operation}", "--", "true"], 2, "JSON"),
    ],
    ids=["program", "rule", "json"],
)
def test_a_mistake_gets_one_line(arguments, status, told):
    done = cli("run", *arguments)
    [line] = done.stderr.splitlines()
    assert (done.returncode, told in line) == (status, True)
