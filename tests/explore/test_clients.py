"""The yardstick. `python -m benchmarks.planted_bugs` explores every bug."""

import os
import shutil
import subprocess

import pytest

from tests.explore.clients.manifest import BUGS, CLIENTS
from tests.explore.ordinary import manifest as ordinary
from tests.support.reports import explore, found, outcomes

pytestmark = pytest.mark.slow
# The first of each harm and of each family, and one whose later turn hides the loss of a result.
# A hang takes a timeout, so only test_harms.py has those.
_NOT_HANGS = [bug for bug in BUGS if bug.harm != "hang"]
QUICK_BUGS = dict.fromkeys(
    bug
    for key in ("harm", "family")
    for bug in {getattr(bug, key): bug for bug in reversed(_NOT_HANGS)}.values()
) | dict.fromkeys(bug for bug in BUGS if bug.name == "end-of-stream-is-done")


@pytest.mark.mock_computer(clock="real")
@pytest.mark.parametrize("program", BUGS, ids=lambda program: program.name)
def test_a_bug_does_not_show_in_a_clean_run(program, project, tmp_path):
    env = os.environ | project.env | {"MOCK_COMPUTER_SCRATCH": str(tmp_path)}
    done = subprocess.run(program.command, env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert project.journal(operation="agent.run")
    assert [found["rule"] for found in project.audit()] == []


@pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.name)
def test_a_correct_client_gets_no_finding(client):
    done = explore(*client.flags, command=client.command)
    assert (done.returncode, found(done), done.report["left_out"]) == (0, set(), [])
    reached = [outcome for outcome in outcomes(done).values() if outcome != "not_reached"]
    assert len(reached) > 100
    assert len({case["family"] for case in done.report["cases"]}) == 7 + bool(client.flags)


@pytest.mark.parametrize("bug", QUICK_BUGS, ids=lambda bug: bug.name)
def test_a_planted_bug_is_reported_under_its_harm(bug):
    flags = ["--family", bug.family, "--only", bug.operation, "--timeout", "20s", *bug.flags]
    done = explore(*flags, command=bug.command)
    assert (done.returncode, bug.harm in {harm for harm, _ in found(done)}) == (1, True)


@pytest.mark.parametrize("name", ordinary.CLIENTS)
def test_a_correct_client_that_was_not_written_for_explore_passes(name):
    command = ordinary.CLIENTS[name].command
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    done = explore(command=command)
    assert (done.returncode, found(done), done.report["problems"]) == (0, set(), [])
