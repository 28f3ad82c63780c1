"""`mock-computer conform` with real adapter processes."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mock_computer.conform.case import all_cases
from tests.support import CLEAN_ENV, ROOT, all_end, cli
from tests.support.wire import needs

GUIDE = (ROOT / "docs/guides/conform.md").read_text()
FIRST_ADAPTER, FIX = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
HELLO = """echo '{"value": {"name": "sh", "generation": "v1"}}'"""
BUSY, GOAL = "errors/busy-has-its-type", "run/goal-arrives"
SHOULD = "errors/lost-connection-is-not-a-refusal"


def conform(folder, *flags, adapter=None, cases=()):
    """Its result has `text`, which is all that it printed, and `outcomes` from the JSON report."""
    if not (folder / "adapter.py").exists():
        (folder / "adapter.py").write_text(FIRST_ADAPTER)
    chosen = [f"--case={case}" for case in cases]
    adapter = adapter or [sys.executable, "-S", "adapter.py"]
    done = cli("conform", "--json=r.json", *chosen, *flags, "--", *adapter, cwd=folder, timeout=280)
    done.text = done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    if (folder / "r.json").exists():
        done.cases = json.loads((folder / "r.json").read_text())["cases"]
        done.outcomes = {case["id"]: case["outcome"] for case in done.cases}
    return done


def fix_the_adapter(folder):
    fixed = re.sub(r"    except HTTPError.*\n.*\n", lambda _: FIX, FIRST_ADAPTER)
    (folder / "adapter.py").write_text(fixed)


def test_a_failure_reads_as_in_the_guide_and_reaches_every_report(tmp_path):
    flags = ["--junit=r.xml", "--html=r.html"]
    done = conform(tmp_path, *flags, cases=[GOAL, BUSY, "reset/*", "cancel/late*"])
    assert done.returncode == 1
    printed = re.search(r"```text\n(error .*?)python adapter.py\n", GUIDE, re.DOTALL)[1]
    assert printed in done.stdout
    assert [(case["id"], case["level"], case["outcome"]) for case in done.cases] == [
        (GOAL, "must", "passed"),
        ("cancel/late-cancel-misses-the-next-turn", "should", "skipped"),
        ("reset/clears-the-memory", "must", "skipped"),
        (BUSY, "must", "failed"),
    ]
    assert done.cases[-1]["message"].startswith("Expected an error whose `problem_type`")
    assert "my-sdk on /v1: 1 passed, 1 failed (1 must), 2 skipped" in done.stdout
    for line in ('> {"call": "run", "goal": "Book a flight"}', "agent/run 409 session-busy"):
        assert line in done.stdout
    totals = ElementTree.parse(tmp_path / "r.xml").getroot().attrib
    assert [totals[name] for name in ("tests", "failures", "skipped")] == ["4", "1", "2"]
    assert "agent/run 409 session-busy" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_a_should_case_fails_the_run_only_when_strict(tmp_path):
    (tmp_path / "adapter.py").write_text(FIRST_ADAPTER.replace('"connection"', '"other"'))
    lenient, strict = (conform(tmp_path, *f, cases=[SHOULD]) for f in ([], ["--strict"]))
    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert f"warning {SHOULD}" in lenient.stdout and f"error {SHOULD}" in strict.stdout
    assert lenient.outcomes == strict.outcomes == {SHOULD: "failed"}


@pytest.mark.slow
def test_a_baseline_accepts_a_failure_until_it_is_fixed(tmp_path):
    def status(*flags, cases=(GOAL, BUSY)):
        return conform(tmp_path, "--baseline=known.yaml", *flags, cases=cases).returncode

    assert (status("--update-baseline"), status()) == (0, 0)
    fix_the_adapter(tmp_path)
    assert (status(cases=[GOAL]), status()) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        ("read a; echo Starting up; sleep 300", [], 'not an answer to `hello`: "Starting up"'),
        ("read a; echo '{\"value\": 3}'; sleep 300", [], "`hello` has an invalid `value`"),
        ("echo No such gem >&2; exit 3", [], "exited with status 3 before it answered `hello`"),
        ("sleep 300", ["--timeout=2s"], "stayed silent for 2 s after `hello`"),
        (f"read a; {HELLO}; read a; kill -9 $$", [], "died of signal 9 before it answered `open`"),
        (
            f"read a; {HELLO}; read a; echo '{{\"unsupported\": true}}'; sleep 300",
            [],
            "`open` with",
        ),
        ("read a; tr -d '\\n' </dev/zero", [], "more than 16 MiB on stdout"),
    ],
    ids=["chatty", "wrong value", "exits", "silent", "killed", "unsupported", "flood"],
)
def test_an_adapter_that_does_not_work_is_named_and_ended(tmp_path, script, flags, message):
    background = "sleep 300 >/dev/null & echo $$ $! > pids"
    done = conform(tmp_path, *flags, adapter=["bash", "-c", f"{background}; {script}"])
    assert (done.returncode, set(done.outcomes.values())) == (2, {"skipped"})
    assert message in done.text
    assert ("stderr: No such gem" in done.text) == ("gem" in script)
    all_end((tmp_path / "pids").read_text().split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("sys.exit('It broke')", 1, "stderr: It broke"),
        ("print('Retrying')", 2, "The adapter broke the protocol in 1 case"),
    ],
)
def test_trouble_in_one_case_leaves_the_others_alone(tmp_path, statement, status, message):
    marker = "    except HTTPError as error:\n"
    (tmp_path / "adapter.py").write_text(
        FIRST_ADAPTER.replace(marker, f"{marker}        {statement}\n")
    )
    done = conform(tmp_path, cases=[GOAL, BUSY])
    assert (done.returncode, done.outcomes) == (status, {GOAL: "passed", BUSY: "failed"})
    assert message in done.text


@pytest.mark.slow
def test_a_wrong_generation_and_a_run_without_a_pass_give_no_verdict(tmp_path):
    done = conform(tmp_path, cases=["reset/*"])
    assert (done.returncode, "No case passed." in done.text) == (2, True)
    (tmp_path / "adapter.py").write_text(FIRST_ADAPTER.replace('"v1"', '"v2"'))
    done = conform(tmp_path, cases=[GOAL])
    assert (done.returncode, "says `v2`, but the SDK sent `run` to /v1" in done.text) == (2, True)


@pytest.mark.slow
def test_without_a_shell_the_exec_cases_neither_pass_nor_fail(tmp_path):
    adapter = [sys.executable, ROOT / "examples/adapter.py"]
    cases = [GOAL, "exec/output-arrives", "exec/failure-is-not-a-success"]
    done = conform(tmp_path, "--no-shell", adapter=adapter, cases=cases)
    assert (done.returncode, list(done.outcomes.values())) == (0, ["passed", "skipped", "skipped"])
    assert "mock-computer couldn't serve `exec`" in done.stdout


@pytest.mark.slow
def test_mistakes_on_the_command_line(tmp_path):
    for arguments, message in {
        "": "Give the adapter's command",
        "--case run/goal-arrive -- true": f"`{GOAL}`",
        "-- ./missing": "Can't run `./missing`",
    }.items():
        done = cli("conform", *shlex.split(arguments), cwd=tmp_path)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_the_list_has_every_case_with_its_level_requirement_and_source():
    listed = " ".join(cli("conform", "--list").stdout.split())
    for case in all_cases():
        assert re.fullmatch(r"[a-z]+/[a-z-]+", case.id) and case.requirement.endswith(".")
        assert f"{case.id} ({case.level}" in listed
        assert f"{case.requirement} Source: {case.source}" in listed


@pytest.mark.slow
def test_the_guides_adapter_fails_nothing_after_its_fix(tmp_path):
    fix_the_adapter(tmp_path)
    done = conform(tmp_path, "--strict", cases=["run/*", "errors/*", "secrets/*", "requests/*"])
    assert done.returncode == 0, done.text


@pytest.mark.slow
@needs("ruby")
def test_the_minitest_helper_fails_a_test_on_an_audit_error(tmp_path):
    (tmp_path / "resend_test.rb").write_text(f"""
        require "minitest/autorun"
        require "{ROOT}/examples/ruby/computer"
        require "{ROOT}/examples/ruby/test/mock_computer"
        class ResendTest < Minitest::Test
          include MockComputer
          def session = Computer::Client.new(project.url, project.token).create_session("main")
          def test_once = session.run("Pay")
          def test_twice
            project.fault("agent.run", "lose_response")
            main = session
            main.run("Pay") rescue (main.run("Pay") rescue nil)
          end
        end
    """)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["ruby", "resend_test.rb"],
        cwd=tmp_path,
        env=CLEAN_ENV | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert re.search(r"2 runs, \d+ assertions, 1 failures, 0 errors", done.stdout), done.stdout
    assert "blind-run-retry" in done.stdout and "[fault: lose_response]" in done.stderr
