"""A service that meets a disturbance while it starts or stops."""

import shlex
import sys

import pytest

from tests.support.commands import client
from tests.support.reports import explore, found, outcomes
from tests.support.wire import needs

pytestmark = [needs("curl"), pytest.mark.slow]
LISTEN = """import os, signal, socket
with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))): signal.pause()"""


def service(text):
    """In its shell text, `listen` returns at SIGTERM."""
    listen = shlex.join([sys.executable, "-S", "-c", LISTEN])
    return shlex.join(["exec", *client(f"trap : TERM; listen() {{ {listen}; }}; {text}")])


def test_a_service_that_exits_when_its_first_request_fails_has_given_up():
    app = service("quiet /sessions || exit 3; listen")
    done = explore("--service", app, "--family", "network", command=["true"])
    assert (done.returncode, set(outcomes(done).values())) == (0, {"gave_up"})
    assert "The service exited with 3 before it listened" in done.stdout


def test_a_service_that_waits_for_ever_before_it_listens_hangs():
    flags = ("--timeout", "4s", "--replay", "sessions.list#1:no_answer")
    done = explore("--service", service("quiet /sessions; listen"), *flags, command=["true"])
    assert found(done) == {("hang", "sessions.list")}


def test_a_service_that_is_killed_while_it_starts_or_stops_is_started_again():
    app = service("create || quiet /sessions/a; listen; quiet /sessions; destroy")
    done = explore("--service", app, "--restart", "--family", "crash", command=["true"])
    assert (done.returncode, list(outcomes(done).values())) == (0, ["survived"] * 3)


def test_a_service_that_ignores_sigterm_is_killed_and_its_run_is_judged():
    flags = ("--timeout", "8s", "--replay", "sessions.create#1:lose_response")
    app = service("trap '' TERM; create; listen")
    done = explore("--service", app, *flags, command=["true"])
    assert (done.returncode, "does not exit on SIGTERM" in done.stdout) == (0, True)


def test_the_report_says_that_the_service_died():
    app = service(
        """listen & until [ -e $MOCK_COMPUTER_SCRATCH/go ]; do sleep 0.01; done
        quiet /sessions && touch $MOCK_COMPUTER_SCRATCH/ok || kill -9 0; wait"""
    )
    driver = """cd $MOCK_COMPUTER_SCRATCH; touch go
        until [ -e ok ]; do
          (: </dev/tcp/127.0.0.1/${MOCK_COMPUTER_SERVICE_URL##*:}) 2>&- || { sleep 0.5; exit 1; }
          sleep 0.1
        done"""
    flags = ("--service", app, "--replay", "sessions.list#1:lose_response")
    [case] = explore(*flags, command=["bash", "-c", driver]).report["cases"]
    assert case["reason"].startswith("The service had exited, and the command exited with 1")
