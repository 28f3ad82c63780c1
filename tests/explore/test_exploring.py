"""The command `explore`: its cases, its options, and commands that misbehave."""

import re
import signal
from xml.etree import ElementTree

import httpx
import pytest

from tests.support import all_end, cli, eventually, with_growing_timeout
from tests.support.commands import BLIND_RETRY, paste, script, started
from tests.support.reports import explore, found, outcomes
from tests.support.wire import needs

pytestmark = [needs("curl"), pytest.mark.slow]
CARELESS = script(BLIND_RETRY.removesuffix(" || true\n"))
AT_RUN = ("--only", "agent.run", "--family", "network")
HANGS = """
    call /sessions && exit
    trap '' TERM INT
    (env -i sleep 600 & echo $! >>pids)
    echo $$ >>pids; touch hanging; sleep 600
"""


def test_one_finding_tells_the_story_of_all_its_cases_and_its_line_replays_it(tmp_path):
    done = explore(*AT_RUN, "--no-gaps", "--junit", tmp_path / "out/j.xml", command=CARELESS)
    [finding] = done.report["findings"]
    assert finding["cases"][0] == "agent.run#1:lose_response"
    assert (done.returncode, len(finding["cases"]), finding["allowed"]) == (1, 4, False)
    assert finding["message"] == 'The response to `agent.run` was lost. The agent did "Pay" twice.'
    assert re.search(r"work-repeated \(agent.run, 4 cases\)\n.*twice.\n +#2 .*\n +#3 ", done.stdout)
    assert re.search(
        r"4 cases in \d+ s: 0 survived, 0 gave up, 4 harmed. "
        r"1 finding after checking 4 of \d+ cases.\n$",
        done.stdout,
    )
    assert "Found work-repeated at agent.run" in done.stderr

    suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "4")
    assert "--no-gaps" in finding["replay"]
    replayed = paste(finding["replay"])
    assert (replayed.returncode, finding["message"] in replayed.stdout) == (1, True)
    assert replayed.stdout.count('input "Pay"') == 2  # the timeline
    assert "Empty reply" in replayed.stderr  # the command's own output


@pytest.mark.parametrize(
    ("allowed", "status"),
    [("work-repeated", 0), ("work-repeated:agent.*", 0), ("work-repeated:exec", 1)],
)
def test_an_allowed_harm_is_listed_and_does_not_fail(allowed, status):
    done = explore(*AT_RUN, "--allow", allowed, command=CARELESS)
    assert (done.returncode, [f["allowed"] for f in done.report["findings"]]) == (
        status,
        [not status],
    )


def test_repeats_of_a_read_are_one_point_until_the_next_write():
    polls = "for _ in $(seq $((2 + RANDOM % 5))); do call /sessions; done >/dev/null"
    command = script(f"{polls}; call /sessions -d '{{}}' >/dev/null; {polls}")
    done = explore("--only", "sessions.list", "--family", "network", command=command)
    assert {case.partition(":")[0] for case in outcomes(done)} == {
        "sessions.list#1",
        "sessions.list#2",
    }


def test_a_recovery_meets_a_failure_too():
    look = "call /v1/sessions/a/agent/turns | grep -q turn_id"
    command = script(BLIND_RETRY.replace("pay || pay || true", f"pay || {look} || pay"))
    done = explore("--family", "pairs", "--only", "agent.turns", command=command)
    assert found(done) == {("work-repeated", "agent.run")}
    assert re.fullmatch(
        r"agent.run#1:\w+\+agent.turns#1:\w+", done.report["findings"][0]["cases"][0]
    )
    assert {case["family"] for case in done.report["cases"]} == {"pairs"}


@pytest.mark.parametrize(
    ("guard", "status"), [("false", 1), ("[ -e $MOCK_COMPUTER_SCRATCH/sent ]", 0)]
)
def test_a_job_is_killed_and_started_again_with_its_scratch_folder(guard, status):
    command = script(f"""
        call /sessions -d '{{"name": "a"}}' >/dev/null
        {guard} && exit
        touch $MOCK_COMPUTER_SCRATCH/sent
        call /v1/sessions/a/agent/run -d '{{"goal": "Pay"}}' >/dev/null
    """)
    done = explore("--restart", "--family", "crash", "--only", "agent.run", command=command)
    assert (done.returncode, list(outcomes(done))) == (status, ["agent.run#1:crash"])


def test_a_job_that_keeps_failing_is_started_four_times(tmp_path):
    command = script("call /sessions || { echo >>tries; exit 1; }")
    flags = ["--restart", "--replay", "sessions.list#1:lose_sandbox"]
    assert list(outcomes(explore(*flags, command=command, cwd=tmp_path)).values()) == ["gave_up"]
    assert (tmp_path / "tries").read_text() == "\n" * 4


def test_a_harm_that_does_not_come_back_is_only_counted(tmp_path):
    command = script("""
        call /sessions -d '{"name": "a"}' >/dev/null
        call /sessions >/dev/null || ! mkdir leaked || exit
        call /sessions/a -X DELETE
    """)
    flags = ["--only", "sessions.list", "--family", "network", "--jobs", 1]
    done = explore(*flags, command=command, cwd=tmp_path)
    assert (done.returncode, found(done)) == (0, set())
    assert re.search("In 1 unsteady case.*session-leaked", done.stdout)


def test_an_audit_error_of_the_clean_run_is_one_finding():
    command = script("""
        call /sessions -d '{"name": "a"}' >/dev/null
        call /v1/sessions/a/agent/run -d '{"goal": "hunter22", "secrets": {"A": "hunter22"}}'
    """)
    done = explore(*AT_RUN, command=command)
    [finding] = done.report["findings"]
    assert (finding["harm"], finding["cases"]) == ("secret-in-text", ["clean"])
    assert "hunter22" not in done.stdout.replace(finding["replay"], "")
    assert paste(finding["replay"]).returncode == 1


def test_a_project_that_the_command_makes_is_explored_by_its_name():
    own = """
        MOCK_COMPUTER_TOKEN=$(call /__mock/projects -d '{"name": "my job"}' | grep -o 'ct_\\w*')
    """
    done = explore(*AT_RUN, command=script(own + BLIND_RETRY))
    finding = done.report["findings"][0]
    assert (finding["test"], finding["cases"][0]) == ("my job", "my job agent.run#1:lose_response")
    assert paste(finding["replay"]).returncode == 1


def test_a_command_that_can_not_run_beside_itself_runs_alone(tmp_path):
    # After the first run, one holds the lock until another has failed.
    command = script("""
        mkdir lock || { touch collided; exit 1; }
        until mkdir first || [ -e collided ]; do sleep 0.01; done
        call /sessions; status=$?; rmdir lock; exit $status
    """)
    done = explore("--family", "network", command=command, cwd=tmp_path)
    assert (done.returncode, "one at a time" in done.stderr) == (0, True)
    assert set(outcomes(done).values()) == {"gave_up"}


def test_it_never_passes_without_reaching_a_case(tmp_path):
    command = script("call /health; [ -e 2 ] || { [ -e 1 ] && touch 2; touch 1; call /sessions; }")
    done = explore("--jobs", 1, "--only", "sessions.list", command=command, cwd=tmp_path)
    assert (done.returncode, "nothing was checked" in done.stdout) == (2, True)
    assert set(outcomes(done).values()) == {"not_reached"}


def test_the_budget_ends_it_and_it_says_what_it_left_out(tmp_path):
    done = explore("--budget", "2s", "--jobs", 1, command=script(HANGS), cwd=tmp_path)
    assert {case["reason"] for case in done.report["left_out"]} == {"the budget was spent"}
    assert re.search(r"Left out \d+ cases, since the budget was spent: 3 network", done.stdout)
    assert re.search(r"No findings in \d+ of \d+ cases.\n$", done.stdout)


def test_a_harm_that_was_seen_is_confirmed_even_after_the_budget(tmp_path):
    # The second leak, which confirms the first, outlasts the budget until it starts anew.
    command = script("""
        call /sessions -d '{"name": "a"}' >/dev/null
        call /sessions >/dev/null && { call /sessions/a -X DELETE; exit; }
        echo >>leaks; [ "$(wc -l <leaks)" = 2 ] && sleep 600; exit 1
    """)
    flags = ["--jobs", 1, "--only", "sessions.list", "--family", "network"]
    leaks = tmp_path / "leaks"

    def attempt(seconds):
        leaks.write_text("")
        return explore(*flags, "--budget", seconds, command=command, cwd=tmp_path)

    done = with_growing_timeout(attempt, lambda _: len(leaks.read_text()) > 2, first=5)
    assert (done.returncode, found(done)) == (1, {("session-leaked", "sessions.destroy")})
    assert len(done.report["left_out"]) == 2


def test_many_lines_that_vary_can_still_be_compared():
    lines = "for row in $(seq 5000); do echo row $row took $RANDOM$RANDOM$RANDOM; done"
    done = explore("--family", "network", command=script(f"{lines}; call /sessions"))
    assert (len(outcomes(done)), "not compared" in done.stdout) == (3, False)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 2), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_and_leaves_nothing(tmp_path, number, status):
    (scratch := tmp_path / "tmp").mkdir()
    arguments = ("explore", "--jobs", 1, "--", *script(HANGS))
    with started(*arguments, cwd=tmp_path, env={"TMPDIR": str(scratch)}) as process:
        eventually((tmp_path / "hanging").exists, 60)
        process.send_signal(number)
        report, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (status, False)
    assert ("it was interrupted" in report) == (number == signal.SIGINT)
    all_end((tmp_path / "pids").read_text().split())
    assert list(scratch.iterdir()) == []


def test_children_that_outlive_the_command_are_named_and_ended(tmp_path):
    command = script("sleep 600 & echo $! >>pids; call /sessions")
    done = explore("--family", "network", command=command, cwd=tmp_path)
    assert (done.returncode, "leaves processes behind (sleep)" in done.stdout) == (0, True)
    all_end((tmp_path / "pids").read_text().split())


def test_keep_leaves_the_inspector_up():
    with started(
        "explore", "--replay", "agent.run#1:lose_response", "--keep", "--", *CARELESS
    ) as p:
        address = next(line.split()[-1] for line in p.stdout if "inspector is at" in line)
        assert (httpx.get(address).status_code, "row=r2" in address) == (200, True)
        p.send_signal(signal.SIGINT)
        assert p.wait(60) == 1


@pytest.mark.parametrize(
    ("flags", "command", "told"),
    [
        ([], ["no-such-program"], "Can't run `no-such-program`"),
        ([], script("call /sessions; echo Broken; exit 4"), "(?s)exited with 4.*Broken"),
        ([], ["true"], "no request"),
        ([], ["yes"], "printed more than 256 MiB"),
        (["--timeout", "200ms"], ["sleep", "600"], "Without any fault, the command timed out"),
        (["--only", "exec"], script("call /sessions"), "leave no case.*sessions.list"),
        (["--scenarios", "nowhere"], ["true"], "nowhere"),
        (["--allow", "work-repeat"], ["true"], "Did you mean `work-repeated`"),
        (["--allow", "hang:agent.rum"], ["true"], "agent.run"),
        (["--replay", "agent.run:lose_response"], ["true"], "isn't the id of a case"),
        (["--replay", "agent.run#1:lose_respons"], ["true"], "Did you mean `lose_response`"),
        (["--replay", "agent.run#1:ask"], ["true"], "can't happen at"),
        (["--replay", "exec#1:drop_stream"], ["true"], "needs `@EVENT`"),
        (["--replay", "exec#1:crash"], ["true"], "--restart"),
        (["--replay", "x exec#1:half_body"], ["true"], "can't happen at"),
        (["--replay", "x exec#1:bad_gateway"], script("call /sessions"), "isn't one of"),
        (["--family", "crash"], ["true"], "--restart"),
        (["--shard", "3/2"], ["true"], "K from 1 to N"),
        (["--update-baseline"], ["true"], "needs --baseline"),
        (["--baseline", "none.yaml"], ["true"], "does not exist"),
        (["--port", "1", "--jobs", "2"], ["true"], "one run at a time"),
        (["--keep"], ["true"], "--replay"),
        (["--budget", "0"], ["true"], "more than 0"),
        (["--family", "network", "--json", "/dev/null/x"], script("call /sessions"), "Can't write"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_can_not_be_explored_is_explained(flags, command, told):
    done = cli("explore", *flags, "--", *command)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert re.search(told, done.stderr)
