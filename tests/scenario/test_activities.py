"""The `activity` step, and the outcome that every activity gets."""

import pytest

from tests.support import Session
from tests.support.calls import answer, cancel, payloads
from tests.support.restarts import Server

INTERLEAVED = """steps:
  - activity: {title: Use billing, kind: skill, state: running,
               facts: {skill: {name: "{{ session }}"}}}
  - activity: {title: Pay, id: pay, kind: browser, state: running}
  - activity: {title: Pay 1001, id: pay, state: declined}
  - activity: Use billing
  - activity: Use billing
"""


def outline(events):
    """Each activity event as its activity's number, its kind and its state."""
    activities = payloads(events, "activity")
    names = list(dict.fromkeys(activity["activity_id"] for activity in activities))
    return [(names.index(a["activity_id"]), a["kind"], a["state"]) for a in activities]


def test_a_later_step_gives_a_running_one_its_outcome(session_v2):
    events = session_v2.play(INTERLEAVED)
    assert outline(events) == [
        (0, "skill", "running"),
        (1, "browser", "running"),
        (1, "browser", "declined"),
        (0, "skill", "completed"),
        (2, "tool", "completed"),
    ]
    assert payloads(events, "activity")[0]["facts"] == {"skill": {"name": "main"}}


def test_v1_shows_each_once(session):
    steps = payloads(session.play(INTERLEAVED), "step")
    assert [step["text"] for step in steps] == ["Use billing", "Pay", "Use billing"]


def test_a_question_interrupts_what_is_running(session_v2):
    session_v2.play("steps: [activity: {title: A, state: running}, ask: Why?, activity: A]")
    answer(session_v2, "So")
    assert outline(session_v2.history()) == [
        (0, "tool", "running"),
        (0, "tool", "interrupted"),
        (1, "tool", "completed"),
    ]


@pytest.mark.parametrize("ending", ["cancel", "restart"])
def test_any_ending_interrupts_what_is_running(tmp_path, ending):
    with Server(tmp_path) as server:
        session = Session(server.start().project(), generation=2)
        session.start("steps: [activity: {title: A, state: running}, shell: sleep 60]")
        session.follow("activity")
        session.follow("activity")
        if ending == "cancel":
            cancel(session)
        else:
            server.restart()
        assert outline(session.history()) == [
            (0, "tool", "running"),
            (1, "command", "running"),
            (0, "tool", "interrupted"),
            (1, "command", "interrupted"),
        ]


def test_a_frame_shows_the_browser_step_before_it(session_v2):
    shot = "screenshot: {}"
    events = session_v2.play(f"steps: [{shot}, visit: 'https://a.test/', {shot}, step: B, {shot}]")
    visit = payloads(events, "activity")[0]
    assert [frame.get("activity") for frame in payloads(events, "frame")] == [None, visit, None]
