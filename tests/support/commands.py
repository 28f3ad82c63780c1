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


# Shell functions for a client of one session, `a`.
_WORDS = r"""
exec 2>/dev/null
agent=/v1/sessions/a/agent
quiet() { call "$@" >/dev/null; }
create() { quiet /sessions -d '{"name": "a"}'; }
destroy() { quiet /sessions/a -X DELETE; }
run() { quiet $agent/run -d "{\"goal\": \"${1:-Pay}\"${2:+, $2}}"; }
started() { call $agent/turns | grep -q turn_id; }
events() { call $agent/events "$@"; }
finish() { events >/dev/null; }
succeeds() { events | grep -q '"terminal_reason":"completed"'; }
steps() { grep '^data.*"type":"step"' | grep -o '"text":"[^"]*"'; }
sh_() { call /sessions/a/exec -d "{\"command\": \"$1\"}" | grep -q execution_complete; }
plane() { MOCK_COMPUTER_TOKEN=$control call "$@"; }
sign_in() {
  control=$PINE_SANDBOX_API_KEY
  control=$(plane /v1/control-token -X POST | cut -d'"' -f4)
}
order() {
  plane /computer-sandboxes -d "{\"timeout\": 600${1:+, \"create_id\": \"$1\"}}" |
    grep -o 'sbx-[0-9a-f]*' | head -1 | grep .
}
ORDER=01890000-0000-7000-8000-000000000000
SECRET='"secrets": {"PIN": "correct-horse-1"}'
"""


def client(text):
    """A `script` with shorthands such as `create`, `run` and `finish`. It has no stderr."""
    return script(_WORDS + text)
