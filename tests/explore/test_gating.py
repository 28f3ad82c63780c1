"""What a team gates on: the exit status, the baseline, shards, and the number of runs."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from mock_computer.findings import Finding
from mock_computer.hosting.errors import HostingError
from mock_computer.reports.baseline import Baseline
from tests.support import CLEAN_ENV, CLI, cli
from tests.support.commands import client, paste
from tests.support.reports import explore, found, outcomes
from tests.support.wire import needs

pytestmark = needs("curl")
slow = pytest.mark.slow
AT_RUN = ("--only", "agent.run", "--family", "network")
CARELESS, CAREFUL = client("create; run || run"), client("create; run || started || run")
RETRIES = 'again() { for _ in 1 2 3 4; do "$@" && return; done; exit 1; }; '
STEADY = client(
    RETRIES
    + """exists() { create || quiet /sessions/a; }; again exists
    for n in 1 2 3 4 5 6; do again quiet "/v1/sessions/a/files?path=$n" -X PUT -d text; done"""
)


@slow
def test_standard_input_is_given_to_every_run():
    command = client('create; while read -r goal; do run "$goal" || run "$goal"; finish; done')
    done = explore(*AT_RUN, command=command, input="Pay\nBook\n")
    assert found(done) == {("work-repeated", "agent.run")}
    assert "agent.run#2:lose_response" in outcomes(done)


@slow
def test_a_pipe_that_never_ends_does_not_hold_it_up():
    arguments = [*CLI, "explore", *AT_RUN, "--", *CAREFUL]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, env=CLEAN_ENV) as process:
        assert process.wait(120) == 0


@slow
@pytest.mark.parametrize("jobs", [1, 4])
def test_a_command_that_stops_working_gets_no_verdict(tmp_path, jobs):
    command = client("""echo >>starts; [ $(wc -l <starts) -lt 5 ] || { echo No database; exit 1; }
        create; run || run""")
    done = explore(*AT_RUN, "--jobs", jobs, "--junit", "j.xml", command=command, cwd=tmp_path)
    assert (done.returncode, done.report["status"], "No database" in done.stderr) == (2, 2, True)
    assert "No database" in done.report["problems"][0]
    assert ElementTree.parse(tmp_path / "j.xml").getroot().get("errors") != "0"


@slow
def test_a_command_that_remembers_earlier_runs_gets_no_verdict(tmp_path):
    command = client("echo >>starts; create; [ $(wc -l <starts) -gt 3 ] || run || true")
    done = explore(*AT_RUN, "--jobs", 1, command=command, cwd=tmp_path)
    assert (done.returncode, "no longer gets to agent.run#1" in done.stderr) == (2, True)


def test_a_command_without_a_request_runs_once(tmp_path):
    done = cli("explore", "--", "sh", "-c", "echo >>starts", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "starts").read_text()) == (2, "\n")
    assert "real" in done.stderr


@slow
def test_every_report_says_what_was_not_judged(tmp_path):
    command = client(
        "printf '\\0%s' $RANDOM$RANDOM >$MOCK_COMPUTER_SCRATCH/x.bin; create; run; true"
    )
    files = ("--junit", "j.xml", "--html", "r.html")
    done = explore(*AT_RUN, *files, command=command, cwd=tmp_path)
    assert (done.returncode, outcomes(done)["agent.run#1:lose_request"]) == (2, "unjudged")
    summary = done.stdout.splitlines()[-1]
    assert re.search(r"1 unjudged. No findings in 3 of \d+ cases.$", summary)
    texts = [(tmp_path / name).read_text() for name in ("j.xml", "r.html")]
    for text in (done.stdout, json.dumps(done.report), *texts):
        assert (summary in text, "x.bin is a binary file" in text) == (True, True)
    assert float(ElementTree.fromstring(texts[0]).find("testsuite").get("time")) > 0
    assert explore(*AT_RUN, "--allow", "unjudged", command=command).returncode == 0


@slow
def test_a_narrow_run_and_its_replay_still_learn_which_lines_are_routine():
    command = client("create || { echo retrying; create; }; run || echo retrying; echo paid")
    done = explore(*AT_RUN, command=command)
    assert (found(done), len(outcomes(done))) == ({("false-success", "agent.run")}, 4)
    assert paste(done.report["findings"][0]["replay"]).returncode == 1


@slow
def test_a_harm_is_found_in_a_run_beyond_the_usual_bounds_of_a_history():
    many = """quiet '/sessions?[1-250]' -d '{}'; quiet "/sessions/{$(call /sessions |
        grep -o '"name":"[^"]*' | cut -c9- | paste -sd,)}" -X DELETE"""
    command = client(f"create; run || run; finish; {many}")
    done = explore("--replay", "agent.run#1:lose_response", command=command)
    assert found(done) == {("work-repeated", "agent.run")}


@slow
def test_a_harm_is_found_in_a_very_long_turn(tmp_path):
    scenario = "match: {goal: Pay}\nsteps: [{repeat: 23000, steps: [{step: Working}]}]"
    (tmp_path / "long.yaml").write_text(scenario)
    command = client("create; run; finish; destroy")
    done = explore("--scenarios", tmp_path, "--replay", "turn#1:fail", command=command)
    assert (found(done), "Traceback" in done.stderr) == ({("failure-ignored", "agent.run")}, False)


@slow
def test_one_cause_is_one_finding_and_the_json_keeps_its_entries():
    command = client("create || create; run || run")
    done = explore("--family", "overload", command=command)
    assert found(done) == {("retry-too-soon", "agent.run"), ("retry-too-soon", "sessions.create")}
    assert re.findall(r"(?m)^error (.*)", done.stdout) == [
        "retry-too-soon (agent.run, sessions.create, 4 cases)"
    ]


@slow
def test_the_audits_warnings_on_a_clean_run_are_shown_and_fail_nothing():
    done = explore(
        *AT_RUN,
        command=client("create; run [scenario:report] || exit; finish; destroy"),
    )
    assert [warning["harm"] for warning in done.report["warnings"]] == ["unsaved-artifacts"]
    assert "warning unsaved-artifacts" in done.stdout
    assert "unsaved-artifacts" not in {harm for harm, _ in found(done)}


@slow
def test_must_pass_makes_giving_up_a_finding():
    assert explore(*AT_RUN, command=client("create; run")).returncode == 0
    done = explore(*AT_RUN, "--must-pass", command=client("create; run"))
    assert (done.returncode, found(done)) == (1, {("gave-up", "agent.run")})
    assert paste(done.report["findings"][0]["replay"]).returncode == 1
    assert explore(*AT_RUN, "--must-pass", command=CAREFUL).returncode == 0


@slow
def test_the_line_that_pins_a_finding_causes_it_in_a_test(project, tmp_path):
    command = client("create; run Hi; finish; run || run")
    done = explore("--replay", "agent.run#2:bad_gateway", command=command)
    exec(done.report["findings"][0]["pin"], {"mock_computer": project})
    subprocess.run(command, env=CLEAN_ENV | project.env, check=False)
    assert [turn.goal for turn in project.turns()] == ["Hi", "Pay", "Pay"]


@slow
def test_shards_do_not_overlap_and_together_are_the_whole():
    flags = ("--family", "network", "--family", "pairs")
    whole = outcomes(explore(*flags, command=CAREFUL))
    parts = [outcomes(explore(*flags, "--shard", f"{k}/3", command=CAREFUL)) for k in (1, 2, 3)]
    assert sorted(case for part in parts for case in part) == sorted(whole)
    assert any("+" in case for case in whole) and sum(map(bool, parts)) > 1


@slow
def test_a_baseline_accepts_what_is_known_and_can_only_shrink(tmp_path):
    path = tmp_path / "known.yaml"
    flags = (*AT_RUN, "--baseline", path)
    assert explore(*flags, "--update-baseline", command=CARELESS).returncode == 0
    [entry] = yaml.safe_load(path.read_text())
    assert (entry["harm"], entry["operation"]) == ("work-repeated", "agent.run")
    path.write_text(written := path.read_text().replace("reason: ''", "reason: Next week"))

    known = explore(*flags, command=CARELESS)
    assert (known.returncode, known.report["findings"][0]["baseline"]) == (0, True)
    assert explore(*flags, command=client("create; run; true")).returncode == 1
    fixed = explore(*flags, command=CAREFUL)
    assert (fixed.returncode, "no longer happens" in fixed.stdout) == (1, True)

    elsewhere = ("--only", "sessions.create", "--family", "network", "--baseline", path)
    assert explore(*elsewhere, "--update-baseline", command=client("create && run")).returncode == 0
    assert path.read_text() == written
    explore(*flags, "--update-baseline", command=CAREFUL)
    assert yaml.safe_load(path.read_text()) == []


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (None, "does not exist. Add --update-baseline"),
        ("- harm: [", "not valid YAML"),
        ("harm: hang", "must be a list of entries"),
        ("- {harm: hang, operaton: exec}", "`operaton` in entry 1"),
        ("- harm: hnag", "Entry 1 .* Did you mean `hang`"),
        ("- {harm: hang, operation: agent.rum}", "agent.run"),
    ],
)
def test_a_bad_baseline_is_explained_and_left_alone(tmp_path, text, told):
    path = tmp_path / "known.yaml"
    if text:
        path.write_text(text)
    with pytest.raises(HostingError, match=told):
        Baseline(path, ["hang"], update=bool(text))
    assert [file.read_text() for file in tmp_path.iterdir()] == ([text] if text else [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_that_was_written_by_hand_works(tmp_path, encoding):
    text = "# Ours\r\n- harm: hang\r\n  operation: agent.*\r\n  reason:\r\n"
    (path := tmp_path / "known.yaml").write_bytes(text.encode(encoding))
    findings = [Finding("hang", "", operation=name) for name in ("agent.run", "exec")]
    marked, stale = Baseline(path, ["hang"]).apply(findings, lambda _: True)
    assert ([finding.fails for finding in marked], stale) == ([False, True], [])


@pytest.mark.parametrize(("test", "fails"), [("", [False, False]), (", test: a", [False, True])])
def test_an_entry_without_a_test_covers_every_test(tmp_path, test, fails):
    (path := tmp_path / "known.yaml").write_text(f"- {{harm: hang{test}}}")
    findings = [Finding("hang", "", test=name) for name in "ab"]
    marked, _ = Baseline(path, ["hang"]).apply(findings, lambda _: True)
    assert [finding.fails for finding in marked] == fails


@slow
def test_a_client_that_survives_needs_fewer_runs_and_one_that_gives_up_no_more():
    steady = explore("--family", "network", command=STEADY)
    assert set(outcomes(steady).values()) == {"survived"}
    assert steady.report["runs"] < len(outcomes(steady)) / 2
    quitter = client("create && for n in 1 2 3; do quiet /sessions -d '{}' || exit; done")
    done = explore("--family", "network", command=quitter)
    assert set(outcomes(done).values()) == {"gave_up"}
    assert done.report["runs"] == len(outcomes(done)) + 4  # three clean runs, and a control run


@slow
def test_a_harm_in_a_shared_run_is_told_by_its_own_case():
    forgetful = [
        *STEADY[:-1],
        STEADY[-1] + "\nquiet '/v1/sessions/a/files?path=7' -X PUT -d x; true",
    ]
    done = explore("--family", "network", command=forgetful)
    [finding] = done.report["findings"]
    assert (finding["harm"], finding["cases"]) == ("false-success", ["files.write#7:lose_request"])


@slow
def test_the_recovery_from_one_case_does_not_hide_the_harm_of_another():
    command = client(f"""{RETRIES}
        put() {{ quiet "/v1/sessions/a/files?path=$1" -X PUT -d text; }}
        note() {{ again quiet /v1/sessions/a/artifacts?filename=note -d text; }}
        create; put 1 || {{ note; again put 1; }}; put 2; true""")
    done = explore("--family", "network", "--only", "files.write", command=command)
    assert outcomes(done)["files.write#2:lose_request"] == "harmed"


@slow
def test_a_command_that_stops_working_after_its_requests_gets_no_verdict(tmp_path):
    command = client("""create; run || started || run
        echo >>starts; [ $(wc -l <starts) -lt 3 ] || { echo No database; exit 1; }""")
    done = explore(*AT_RUN, "--jobs", 1, command=command, cwd=tmp_path)
    assert (done.returncode, "No database" in done.report["problems"][0]) == (2, True)


@slow
def test_a_second_run_that_is_not_judged_does_not_dismiss_a_harm(tmp_path):
    command = client("""create; quiet /sessions && { destroy; exit; }
        mkdir leaked || sleep 600; exit 1""")
    flags = ("--only", "sessions.list", "--family", "overload", "--allow", "unjudged")
    done = explore(*flags, "--timeout", "4s", command=command, cwd=tmp_path)
    assert (done.returncode, "session-leaked was seen" in done.stdout) == (2, True)


@slow
def test_an_entry_is_stale_if_the_client_no_longer_recovers_that_way(tmp_path):
    pair = "sessions.list#1:lose_response+sessions.list#2:lose_response"
    (path := tmp_path / "known.yaml").write_text(f"- {{harm: retry-storm, cases: ['{pair}']}}")
    done = explore("--baseline", path, command=client("quiet /sessions --max-time 3"))
    assert (done.returncode, "no longer happens" in done.stdout) == (1, True)
