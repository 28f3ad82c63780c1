"""The record that all reports read: what it keeps once things have ended, and its bounds."""

from contextlib import suppress

import pytest

from mock_computer.history import project as history
from tests.support import CUT, Session, ok
from tests.support.watching import Watcher


def internal(project, path):
    return ok(project.http.get(f"/__mock/internal/projects/{project.id}/{path}"))


def play_and_destroy(project, name):
    session = Session(project, name)
    session.play("steps: [step: Working]")
    ok(session.http.delete(session.root))


def test_sessions_and_incidents_outlive_their_end(project):
    for number in range(7):
        play_and_destroy(project, f"s{number}")
    project.incident("lose_sandbox")
    text = project.timeline()
    assert (text.count('step "Working"'), text.splitlines()[-1].strip()) == (
        7,
        "incident lose_sandbox",
    )


@pytest.mark.parametrize(
    ("bound", "value"), [("MAX_ENDED_SESSIONS", 2), ("MAX_ENDED_BYTES", 18_000)]
)
def test_the_sessions_that_ended_first_make_room(project, monkeypatch, bound, value):
    monkeypatch.setattr(history, bound, value)
    for name in "abc":
        play_and_destroy(project, name)
    lines = project.timeline().splitlines()
    assert [line.split()[0] for line in lines if "Working" in line] == ["b", "c"]
    assert len(project.journal(session="a")) == 4


@pytest.mark.parametrize(
    "fault",
    [
        {"effect": "fragment", "bytes": 97},
        {"effect": "truncate", "after_bytes": 1500},
        {"effect": "drop_stream", "after_events": 2, "mid_event": True},
        {"effect": "duplicate_events"},
    ],
    ids=lambda fault: fault["effect"],
)
def test_the_events_that_it_counts_are_those_that_arrived_whole(project, session, fault):
    session.play('steps: [step: "}\\n\\n", step: two, step: three]')
    project.fault("agent.events", **fault)
    received = b""
    with suppress(*CUT), session.http.stream("GET", f"{session.agent}/events") as response:
        for chunk in response.iter_raw():
            received += chunk
    row = Watcher(project).news()["requests"][-1]
    assert row["stream"]["events"] == received.count(b"\n\n") > 1
