"""`--service` and `--port`: a web server that uses Pine, and a command that drives it."""

import shlex
import socket
import subprocess
import sys

import pytest

from tests.explore.ordinary.manifest import DRIVER, SERVICE, SERVICE_BUGS, write_variant
from tests.support import CLEAN_ENV, all_end, cli
from tests.support.reports import explore, found, outcomes

pytestmark = pytest.mark.slow
LISTEN = f"{shlex.quote(sys.executable)} -m http.server --bind 127.0.0.1"


def test_the_example_service_is_explored_without_a_finding():
    done = explore("--service", shlex.join(SERVICE.command), "--restart", command=DRIVER.command)
    assert (done.returncode, found(done)) == (0, set())
    crashes = {outcome for case, outcome in outcomes(done).items() if case.endswith(":crash")}
    assert crashes == {"survived"}


@pytest.mark.parametrize("bug", SERVICE_BUGS, ids=lambda bug: bug.name)
def test_a_bug_that_only_a_service_has_is_found(bug, tmp_path):
    service = shlex.join(write_variant(bug, tmp_path))
    is_killed = bug.failure == "sigkill"
    family, operation = ("crash", bug.operation) if is_killed else ("overload", "sessions.destroy")
    flags = ("--restart", "--only", operation, "--family", family, "--timeout", "10s")
    done = explore("--service", service, *flags, command=DRIVER.command)
    if bug.cost == "hang":  # a service that sends nothing may only be asleep
        assert (done.returncode, list(outcomes(done).values())) == (2, ["unjudged"])
    else:
        assert bug.cost in {harm for harm, _ in found(done)}


def test_run_takes_a_service_and_audits_its_clean_up():
    done = cli("run", "--service", shlex.join(SERVICE.command), "--", *DRIVER.command)
    assert (done.returncode, "0 errors, 0 warnings" in done.stderr) == (0, True)


@pytest.mark.parametrize("command", ["run", "explore"])
@pytest.mark.parametrize(
    ("service", "told"),
    [
        ("echo No config; exit 3", "exited with 3 before it listened. Its last output:\nNo config"),
        (f"exec {LISTEN} 0", "It must listen on 127.0.0.1 and the port in the variable PORT"),
    ],
    ids=["exits", "ignores PORT"],
)
def test_a_service_that_does_not_start_is_explained(command, service, told, tmp_path):
    done = cli(command, "--service", f"echo $$ >pids; {service}", "--", "true", cwd=tmp_path)
    assert (done.returncode, told in done.stderr) == (2, True)
    all_end((tmp_path / "pids").read_text().split())


def test_a_service_that_never_listens_is_explained_and_ended(tmp_path):
    service = "sleep 600 & echo $! $$ >pids; wait"
    done = cli("explore", "--timeout", "2s", "--service", service, "--", "true", cwd=tmp_path)
    assert (done.returncode, "did not listen within 2 s" in done.stderr) == (2, True)
    all_end((tmp_path / "pids").read_text().split())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_an_app_that_is_running_already_is_explored_on_a_fixed_port(tmp_path):
    ours, theirs = free_port(), free_port()
    given = {"MOCK_COMPUTER_URL": f"http://127.0.0.1:{ours}", "MOCK_COMPUTER_TOKEN": "ct_local"}
    given |= {"PORT": str(theirs), "MOCK_COMPUTER_SCRATCH": str(tmp_path)}
    with subprocess.Popen(SERVICE.command, env=CLEAN_ENV | given) as app:
        try:
            flags = ("--port", ours, "--only", "agent.run", "--family", "network")
            env = {"MOCK_COMPUTER_SERVICE_URL": f"http://127.0.0.1:{theirs}"}
            done = explore(*flags, command=DRIVER.command, env=env)
        finally:
            app.kill()
    assert (done.returncode, list(outcomes(done).values())) == (0, ["survived"] * 4)
