"""The `/v1` agent's log: its events, its stream and its pages."""

import base64
import io
import json
from itertools import pairwise

import pytest
from PIL import Image

from mock_computer import MockComputer
from tests.support import Session, ok, problem, serving, stream, types
from tests.support.data_host import START, ask, frames, hold, ids

STEPS = "steps: [{repeat: %d, steps: [{step: 'Step {{ index }}'}]}]"
EVERYTHING = """
steps:
  - reasoning: Thinking
  - visit: https://a.example/
  - screenshot:
  - shell: echo fixed
  - write: {path: out/r.csv, text: "a,b"}
  - download: {filename: d.txt, text: d}
  - wait: 3s
  - usage: {input_tokens: 5}
  - repeat: 20
    steps: [{step: "{{ index }}"}]
result: {artifacts: [out/r.csv]}
"""


def replay(session, cursor=None, **arguments):
    with session.stream(cursor, **arguments) as events:
        return list(events)


def test_a_frame_is_an_id_a_type_and_one_line_of_json(session):
    goal = "a\nb\r\n\ndata: c\u2028d\x85é"
    session.play("steps: [{step: '{{ goal }}'}]", goal)
    response = session.get("/events")
    assert response.headers["content-type"] == "text/event-stream"
    *sent, rest = response.text.split("\n\n")
    assert (rest, "\r" in response.text) == ("", False)
    for frame, event in zip(sent, session.history(), strict=True):
        head, kind, data = frame.splitlines()
        assert (head, kind) == (f"id: {event['event_id']}", f"event: {event['type']}")
        assert json.loads(data.removeprefix("data: ")) == event
    assert session.history()[2]["payload"]["text"].startswith(goal)


def test_every_event_has_the_envelope(session):
    events, task = session.play(STEPS % 1), session.status()
    assert types(events) == ["input", "status", "step", "usage.finalized", "result"]
    assert [event.pop("task_state", None) for event in events] == [
        *(None, "running", None, None, "idle")
    ]
    assert [event.pop("terminal") for event in events] == [False] * 4 + [True]
    (turn,) = ok(session.get("/turns"))["turns"]
    for event in events:
        assert type(event.pop("event_id")) is int
        del event["type"], event["payload"]
        assert event == {
            **{key: task[key] for key in ("task_id", "session", "computer_id", "thread_id")},
            "schema_version": 1,
            "turn_id": turn["turn_id"],
            "turn_attempt": 1,
            "ts": START,
            "source": "agent",
            "visibility": "user",
            "controller": "agent",
            "mode_epoch": 0,
        }


def test_each_type_has_its_payload(session):
    scenario = """
steps:
  - reasoning: Hm
  - step: Looking
  - shell: printf no; exit 3
  - screenshot:
  - usage: {input_tokens: 5}
  - usage: {input_tokens: 2}
"""
    payloads = {event["type"]: event["payload"] for event in session.play(scenario, context="c")}
    goal = "[scenario:for-main]"
    assert payloads["input"] == {"kind": "run", "text": goal, "context": "c", "attachments": []}
    assert payloads["status"] == {"state": "running"}
    assert (payloads["reasoning"], payloads["step"]) == ({"text": "Hm"}, {"text": "Looking"})
    assert payloads["command"] == {"command": "printf no; exit 3", "output": "no", "exit_code": 3}
    assert payloads["usage"]["usage"]["llm"]["total_tokens"] == 7
    assert (
        payloads["usage"] == payloads["usage.finalized"] == {"usage": payloads["result"]["usage"]}
    )
    shot = payloads["screenshot"]
    picture = Image.open(io.BytesIO(base64.b64decode(shot.pop("data"))))
    assert picture.format == "PNG"
    assert shot == {"media_type": "image/png", "width": picture.width, "height": picture.height}


def test_a_question_a_steer_and_an_answer_are_events_of_one_turn(session):
    asked = session.play("steps: [{ask: {question: Which, options: [1, yes], context: Why}}]")[-1]
    request_id = asked["payload"].pop("request_id")
    assert asked["payload"] == {"question": "Which", "options": ["1", "yes"], "context": "Why"}
    assert (asked["task_state"], asked["reason"]) == ("paused", "needs_input")
    assert asked["terminal"] is False
    ok(session.post("steer", text="Hurry"))
    ok(session.post("answer", request_id=request_id, answer="yes"))
    events = session.follow()
    assert types(events) == ["input", "input", "status", "usage.finalized", "result"]
    said = [(event["payload"]["kind"], event["payload"]["text"]) for event in events[:2]]
    assert said == [("steer", "Hurry"), ("answer", "yes")]
    assert {event["turn_id"] for event in events} == {asked["turn_id"]}


def test_ids_increase_across_turns_and_every_turn_skips_some(session):
    turns = [ids(session.play("steps: []")) for _ in range(10)]
    assert all(a < b for a, b in pairwise(ids(session.history())))
    assert all(turn[-1] - turn[0] >= len(turn) for turn in turns)


@pytest.mark.mock_computer(gaps=False)
def test_without_gaps_ids_count_from_one(project, session):
    for _ in range(2):
        session.start(EVERYTHING)
        project.advance("3s")
    events = session.history()
    assert ids(events) == list(range(1, len(events) + 1))


def test_no_cursor_replays_all_turns_and_closes_after_the_latest_result(session):
    events = session.play(STEPS % 1) + session.play(STEPS % 2)
    assert replay(session) == replay(session, 0) == events


def test_the_stream_stays_open_past_an_earlier_result_and_a_question(session):
    session.play("steps: []")
    request_id = ask(session)
    with session.stream() as events:
        assert "result" in types(events.until("needs_input"))
        ok(session.post("answer", request_id=request_id, answer="a"))
        assert types(events) == ["input", "status", "usage.finalized", "result"]


@pytest.mark.parametrize("beyond", [0, 1])
def test_a_cursor_at_or_past_the_result_waits_for_the_next_turn(session, beyond):
    cursor = session.play("steps: []")[-1]["event_id"] + beyond
    with session.stream(cursor) as events:
        following = session.play(STEPS % 1)
        assert list(events) == [event for event in following if event["event_id"] > cursor]


@pytest.mark.mock_computer(redeliver=0)
def test_every_cursor_gets_exactly_what_follows_it(session):
    events = session.play(STEPS % 3) + session.play(STEPS % 3)
    for cursor in range(events[-1]["event_id"]):
        assert replay(session, cursor) == [e for e in events if e["event_id"] > cursor], cursor


def test_a_cursor_in_a_gap_repeats_the_event_before_it(session):
    events = session.play(STEPS % 1)
    before = next(a for a, b in pairwise(ids(events)) if b - a > 1)
    assert replay(session, before + 1) == events[ids(events).index(before) :]


def test_the_cursor_may_be_a_query_parameter_and_the_header_wins(session):
    events = session.play(STEPS % 3)
    query = {"last_event_id": events[2]["event_id"]}
    assert replay(session, params=query) == events[2:]
    assert replay(session, events[3]["event_id"], params=query) == events[3:]


@pytest.mark.parametrize("cursor", ["abc", "-1", "1.5", "1e3", "+1", "1_0", "1 2"])
def test_a_cursor_that_is_no_whole_number_is_refused(http, session, cursor):
    session.run()
    headers = {"Last-Event-ID": cursor}
    problem(http.get(f"{session.agent}/events", headers=headers), 400, "invalid-field")
    problem(session.get("/events", last_event_id=cursor), 400, "invalid-field")


def test_by_default_one_event_is_repeated_byte_for_byte(project, session):
    session.play(STEPS % 3)
    sent = session.get("/events").content.split(b"\n\n")
    project.advance("1h")
    ok(session.post("reset"))
    again = session.get("/events", last_event_id=session.history()[3]["event_id"])
    assert again.content.split(b"\n\n") == sent[3:]


@pytest.mark.mock_computer(redeliver=3)
def test_redelivery_never_repeats_or_passes_a_result_or_a_question(session):
    session.play(STEPS % 4)
    ok(session.post("answer", request_id=ask(session), answer="a"))
    events, floor = session.history(), 0
    for position, event in enumerate(events[:-1], start=1):
        if event["type"] in ("result", "needs_input"):
            floor = position
        assert replay(session, event["event_id"]) == events[max(floor, position - 3) :], position


def test_all_subscribers_get_the_same_events_live(project, session):
    hold(session)
    with session.stream() as one, session.stream() as other:
        early = one.until("step")
        project.open_gate("gate")
        assert early + list(one) == list(other) == session.history()


def test_a_subscriber_that_leaves_does_not_stop_the_turn(project, session):
    hold(session)
    project.open_gate("gate")
    assert session.history()[-1]["payload"]["terminal_reason"] == "completed"


def test_a_stream_is_never_compressed_or_held_back(session):
    hold(session)
    with session.stream(headers={"Accept-Encoding": "gzip, br"}) as events:
        assert "content-encoding" not in events.response.headers
        assert next(events)["type"] == "input"


@pytest.mark.mock_computer(keepalive="10ms")
@pytest.mark.parametrize("kind", ["agent", "control", "author", "exec"])
def test_every_kind_of_stream_sends_keep_alives_without_ids(http, session, kind):
    session.play("learn: {takes: 1h}")
    author = ok(http.post(f"{session.v1}/learn"))["author_id"]
    method, path = {
        "agent": ("GET", f"{session.agent}/events?last_event_id={session.cursor}"),
        "control": ("GET", f"{session.v1}/control/events"),
        "author": ("GET", f"{session.v1}/skills/author/{author}/events"),
        "exec": ("POST", f"{session.root}/exec"),
    }[kind]
    body = {"command": "sleep 300"} if kind == "exec" else None
    with stream(http, path, method=method, json=body) as opened:
        assert opened.response.headers["content-type"] == "text/event-stream"
        idle = (frame for frame in frames(opened.response) if "data: " not in frame)
        assert [next(idle), next(idle)] == [": ka", ": ka"]


def test_head_on_a_stream_leaves_the_connection_usable(http, session):
    hold(session)
    assert http.head(f"{session.agent}/events").headers["content-type"] == "text/event-stream"
    assert ok(http.get(session.agent, timeout=5))["state"] == "running"


def test_pages_cover_the_log_without_repeats(session):
    events, seen, after = session.play(STEPS % 6), [], 0
    while (page := ok(session.get("/events/page", after=after, limit=3)))["events"]:
        assert len(page["events"]) <= 3
        assert page["latest_event_id"] == events[-1]["event_id"]
        seen, after = seen + page["events"], page["next_after"]
    assert (seen, page["next_after"]) == (events, events[-1]["event_id"])


def test_a_page_holds_200_by_default_and_500_at_most(session):
    assert len(session.play(STEPS % 1100)) == len(session.history()) == 1104
    assert len(ok(session.get("/events/page"))["events"]) == 200
    assert len(ok(session.get("/events/page", limit=10**6))["events"]) == 500


@pytest.mark.parametrize("query", [{"after": -1}, {"after": "x"}, {"limit": 0}, {"limit": 1.5}])
def test_a_bad_page_parameter_is_named(session, query):
    (name,) = query
    assert f"`{name}`" in problem(session.get("/events/page", **query), 400, "invalid-field")


def record(project, between=lambda: None):
    """The bytes of two turns' stream. `between` runs between the session's calls."""
    between()
    session = Session(project)
    between()
    session.start(EVERYTHING, secrets={"KEY": "Thinking"})
    project.advance("3s")
    session.follow()
    between()
    request_id = ask(session)
    between()
    ok(session.post("answer", request_id=request_id, answer="a"))
    return session.get("/events").content


def test_the_same_seed_and_calls_give_the_same_bytes_whatever_others_do(server):
    quiet, busy, reseeded = (server.project(clock="manual", seed=seed) for seed in (7, 7, 8))

    def disturb():
        name = ok(busy.http.post("/sessions"))["session"]["name"]
        ok(busy.http.post(f"/v1/sessions/{name}/agent/run", json={"goal": "[scenario:report]"}))
        ok(busy.http.post(f"/v1/sessions/{name}/artifacts?filename=a", content="a"))
        takeover = {"actor_type": "user_click", "controller": "human"}
        ok(busy.http.patch(f"/v1/sessions/{name}/control?force=true", json=takeover))

    assert record(quiet) == record(busy, disturb) != record(reseeded)
    for project in (quiet, busy, reseeded):
        project.delete()


def test_the_same_seed_and_calls_give_the_same_bytes_in_another_process(project):
    with (
        serving(env={"PYTHONHASHSEED": "1"}) as process,
        MockComputer.connect(process.url) as elsewhere,
    ):
        assert record(elsewhere.project(clock="manual")) == record(project)


def test_a_stream_and_a_page_spell_each_of_many_events_alike(project, any_session):
    steps = '[step: "100%s {{ index }}\\L", usage: {cost: 1}, emit: {type: a%}, emit: {type: b}]'
    events = any_session.play(f"steps: [{{repeat: 4, steps: {steps}}}]")
    assert len(events) > 16
    assert events == ok(any_session.get("/events/page"))["events"]
