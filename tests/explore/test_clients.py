"""The yardstick itself: a bug that shows in a clean run would measure nothing."""

import os
import subprocess

import pytest

from tests.explore.clients.manifest import BUGS, CLIENTS


@pytest.mark.mock_computer(clock="real")
@pytest.mark.parametrize("program", CLIENTS + BUGS, ids=lambda program: program.name)
def test_a_clean_run_passes(program, project, tmp_path):
    env = os.environ | project.env | {"MOCK_COMPUTER_SCRATCH": str(tmp_path)}
    done = subprocess.run(program.command, env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert project.journal(operation="agent.run")
    assert project.audit() == []
