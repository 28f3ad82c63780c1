"""Commands for `run` and `explore` to start. Shell scripts start far sooner than Python does."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import CLEAN_ENV, CLI

_CALL = """call() {
  curl -q -fsS --noproxy '*' -H "Authorization: Bearer $MOCK_COMPUTER_TOKEN" "$MOCK_COMPUTER_URL$@"
}
"""
BLIND_RETRY = """
call /sessions -d '{"name": "a"}' >/dev/null
pay() { call /v1/sessions/a/agent/run -d '{"goal": "Pay"}' >/dev/null; }
pay || pay || true
"""


def script(text):
    """A command in which `call PATH [CURL FLAGS]` sends a request to the project."""
    return ["bash", "-c", _CALL + text]


def paste(line, **options):
    """Runs a line as a user's shell would."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = CLEAN_ENV | {"PATH": path}
    return subprocess.run(
        ["bash", "-c", line], env=env, capture_output=True, text=True, timeout=120, **options
    )


@contextmanager
def started(*arguments, env=None, **options):
    """The command line, away from any terminal that the tests run in."""
    with subprocess.Popen(
        [*CLI, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=CLEAN_ENV | (env or {}),
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
