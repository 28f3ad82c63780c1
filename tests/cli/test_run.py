import subprocess

import pytest

from tests.support import CLEAN_ENV, CLI
from tests.support.bubblewrap import needs_bubblewrap


@needs_bubblewrap
@pytest.mark.parametrize(("command", "status"), [("run", 1), ("explore", 2)])
def test_no_temporary_folder_gets_one_line(command, status):
    read_only = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"]
    done = subprocess.run(
        [*read_only, *CLI, command, "--", "true"], capture_output=True, text=True, env=CLEAN_ENV
    )
    (line,) = done.stderr.splitlines()
    assert "TMPDIR" in line
    assert done.returncode == status
