"""The `/v2` events: their envelope and types, the stream that stays open, and paging."""

import base64
import json

import pytest

from tests.support import CUT, ok, problem, types

ENVELOPE = {
    "schema_version": int,
    "event_id": int,
    "task_id": str,
    "session": str,
    "computer_id": str,
    "turn_id": str,
    "ts": str,
    "type": str,
    "controller": str,
    "mode_epoch": int,
    "payload": dict,
}
PICTURES = "steps: [reasoning: One, screenshot: , screenshot: , reasoning: Two]"


@pytest.fixture
def session(session_v2):
    return session_v2


def payloads(events, kind):
    return [event["payload"] for event in events if event["type"] == kind]


def test_every_event_has_the_envelope_and_a_public_type(session):
    turn = session.run("[scenario:report]")
    session.project.advance("1m")
    events, task = session.follow(), session.status()
    for event in events:
        assert {name: type(value) for name, value in event.items()} == ENVELOPE
        assert (event["task_id"], event["turn_id"]) == (task["task_id"], turn["turn_id"])
    public = {"input", "status", "progress", "activity", "frame", "usage", "result"}
    assert set(types(events)) == public
    assert events[-1]["payload"] == task["turn"]["result"]


@pytest.mark.mock_computer(keepalive="10ms")
def test_keep_alives_follow_a_result(http, session):
    result = session.play("steps: []")[-1]
    with http.stream("GET", f"{session.agent}/events") as response:
        lines = response.iter_lines()
        assert f"id: {result['event_id']}" in lines
        assert ": ka" in lines


def test_inputs_open_their_turns(session):
    first = session.start("steps: [ask: {question: Q, options: [a, b]}, hold: go]", context="Why")
    asked = session.follow()[-1]["payload"]
    assert (asked["summary"], "options" in asked) == ("Q", False)
    second = ok(session.post("answer", turn_id=first["turn_id"], answer="a"))
    ok(session.post("steer", turn_id=second["turn_id"], text="Left"))

    inputs = [(e["turn_id"], e["payload"]) for e in session.history() if e["type"] == "input"]
    assert inputs == [
        (first["turn_id"], {"kind": "run", "text": "[scenario:for-main]", "context": "Why"}),
        (second["turn_id"], {"kind": "answer", "text": "a"}),
        (second["turn_id"], {"kind": "steer", "text": "Left"}),
    ]


def test_steps_become_progress_and_activities(session):
    events = session.play("""
    steps:
      - reasoning: Thinking.
      - step: Sort the rows
      - visit: https://user:pw@example.com/a/b?token=1#top
      - write: {path: out/a.txt, text: typed}
      - write: {path: out/a.txt, text: typed again}
    """)
    assert payloads(events, "progress") == [{"text": "Thinking."}]
    step, visit, created, edited = activities = payloads(events, "activity")
    assert [activity["kind"] for activity in activities] == ["tool", "browser", "file", "file"]
    assert {activity["state"] for activity in activities} == {"completed"}
    assert len({activity["activity_id"] for activity in activities}) == 4
    assert step["title"] == "Sort the rows"
    assert visit["facts"]["page"]["url"] == "https://example.com/a/b"
    assert created["facts"] == {"files": [{"path": "out/a.txt", "change": "created"}]}
    assert edited["facts"]["files"][0]["change"] == "edited"
    assert not any(text in json.dumps(activities) for text in ("typed", "token", "pw"))


@pytest.mark.parametrize(
    ("command", "outcome"), [("expr 40 + 2", "completed"), ("false", "failed")]
)
def test_a_command_runs_and_has_one_outcome_without_its_output(session, command, outcome):
    started, ended = payloads(session.play(f"steps: [shell: '{command}']"), "activity")
    assert started.pop("activity_id") == ended.pop("activity_id")
    assert started == {"state": "running", "kind": "command", "title": f"Run {command}"}
    assert ended == started | {"state": outcome}


@pytest.mark.parametrize("cause", ["cancel", "restart"])
def test_a_step_still_open_at_the_end_is_interrupted(project, session, cause):
    turn = session.start("steps: [shell: sleep 60]")
    started = session.follow("activity")[-1]["payload"]
    if cause == "cancel":
        ok(session.post("cancel", turn_id=turn["turn_id"]))
    else:
        project.incident("restart_services")
    assert payloads(session.follow(), "activity") == [started | {"state": "interrupted"}]


def test_a_screenshot_is_a_webp_frame(session):
    (frame,) = payloads(session.play("steps: [screenshot: ]"), "frame")
    picture = base64.b64decode(frame["data"], validate=True)
    assert (frame["media_type"], picture[:4], picture[8:12]) == ("image/webp", b"RIFF", b"WEBP")
    assert type(frame["width"]) is type(frame["height"]) is int


def test_emit_passes_through_unless_v2_never_sends_the_type(session):
    kinds = ("reasoning", "command", "step", "screenshot", "usage.finalized", "hologram")
    steps = [{"emit": {"type": kind, "payload": {"depth": 3}}} for kind in kinds]
    events = session.play(json.dumps({"steps": steps}))
    assert types(events) == ["input", "status", "hologram", "result"]
    assert events[2]["payload"] == {"depth": 3}


def test_a_change_of_control_is_an_event(session):
    session.start("steps: [hold: go]")
    state = session.set_controller("human")
    event = session.follow("controller_changed")[-1]
    assert (event["controller"], event["mode_epoch"]) == ("human", 1)
    assert set(event["payload"]) == {"computer_epoch", "trigger", "changed_at"}
    assert event["payload"]["computer_epoch"] == state["epoch"]


def test_the_stream_stays_open_across_questions_results_and_turns(session):
    turn = session.start("steps: [ask: Q]")
    with session.stream() as events:
        seen = events.until("result")
        ok(session.post("answer", turn_id=turn["turn_id"], answer="A"))
        seen += events.until("result")
        session.run()
        seen += events.until("result")
    assert seen == session.history()
    assert len({event["turn_id"] for event in seen}) == 3
    ids = [event["event_id"] for event in seen]
    assert ids == sorted(set(ids))


def test_resuming_repeats_an_event_but_never_a_result(session):
    first = session.play("steps: [step: A, step: B]")
    second = session.play("steps: []")
    with session.stream(first[2]["event_id"]) as events:
        assert events.until("result") == first[2:]
    with session.stream(first[-1]["event_id"]) as events:
        assert events.until("result") == second
    problem(session.get("/events", last_event_id="soon"), 400, "invalid-field")


def test_frames_can_be_left_out_of_the_stream(session):
    everything = session.play(PICTURES)
    with session.stream(params={"frames": "none"}) as events:
        assert events.until("result") == [e for e in everything if e["type"] != "frame"]


def test_paging_moves_past_skipped_frames(session):
    everything = session.play(PICTURES)
    pages, after = [], 0
    while after < everything[-1]["event_id"]:
        page = ok(session.get("/events/page", after=after, limit=1, frames="none"))
        assert page["latest_event_id"] == everything[-1]["event_id"]
        assert page["next_after"] > after
        pages.append(page["events"])
        after = page["next_after"]
    assert pages == [[] if event["type"] == "frame" else [event] for event in everything]


def test_a_page_examines_200_records_by_default_and_500_at_most(session):
    session.play("steps: [{repeat: 510, steps: [step: Again]}]")
    assert len(ok(session.get("/events/page"))["events"]) == 200
    assert len(ok(session.get("/events/page", limit=9999))["events"]) == 500


def test_stream_faults_strike_under_the_v1_name(project, session):
    everything = session.play("steps: [step: A]")
    project.fault("agent.events", "drop_stream", after_events=2)
    with session.stream() as events:
        assert [next(events), next(events)] == everything[:2]
        with pytest.raises(CUT):
            next(events)

    project.fault("agent.events", "duplicate_events")
    with session.stream() as events:
        assert [next(events), next(events)] == [everything[0]] * 2


@pytest.mark.mock_computer(gaps=False)
@pytest.mark.parametrize("steps_before", range(4))
def test_no_two_activities_share_an_id(session_v2, steps_before):
    steps = ["remember: {a: b}"] * steps_before + ["step: First"] + ["shell: 'true'"] * 6
    events = session_v2.play(f"steps: [{', '.join(steps)}]")
    names = [event["payload"]["activity_id"] for event in events if event["type"] == "activity"]
    assert (len(names), len(set(names))) == (13, 7)
