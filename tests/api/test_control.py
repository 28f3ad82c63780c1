"""Handing a session between the agent and a person."""

import json

import pytest

from tests.support import Session, ok, problem, stream, types
from tests.support.data_host import START, ask, at, frames, hold

CONTROL = "/v1/sessions/main/control"
HANDOFFS = "/v1/sessions/main/handoffs"


def patch(http, headers=None, **fields):
    """Forced, unless it has headers."""
    body = {"actor_type": "user_click", **fields}
    return http.patch(CONTROL, json=body, headers=headers, params={"force": headers is None})


def current(http):
    return {"If-Match": http.get(CONTROL).headers["etag"]}


def controller(http):
    return ok(http.get(CONTROL))["controller"]


def spell(session):
    session.set_controller("human")
    session.project.advance("1m")
    return f"main:{session.set_controller('agent')['epoch']}"


def test_the_agent_drives_at_first(http, session):
    assert ok(http.get(CONTROL)) == {
        "controller": "agent",
        "epoch": 0,
        "session_name": "main",
        "idle_paused": False,
        "idle_deadline": None,
        "last_transition_at": START,
    }


@pytest.mark.parametrize("actor", ["user_click", "admin_override"])
def test_a_takeover_answers_with_the_state_and_a_new_etag(project, http, session, actor):
    project.advance("1m")
    before = current(http)
    response = patch(http, before, controller="human", actor_type=actor)
    assert ok(response, 200) == ok(http.get(CONTROL))
    assert response.json() == {
        "controller": "human",
        "epoch": 1,
        "session_name": "main",
        "idle_paused": False,
        "idle_deadline": at("00:16:00"),
        "last_transition_at": at("00:01:00"),
    }
    assert response.headers["etag"] == current(http)["If-Match"] != before["If-Match"]


def test_the_epoch_is_the_computers_and_control_is_the_sessions(project, http, session):
    assert Session(project, "other").set_controller("human")["epoch"] == 1
    assert controller(http) == "agent"
    session.run()
    assert ok(http.get(CONTROL))["epoch"] == 1


def control_events(session, count):
    with stream(session.http, f"{session.v1}/control/events", 0) as events:
        return [next(events) for _ in range(count)]


def test_a_take_is_followed_by_its_idle_deadline_with_the_same_epoch(session):
    session.set_controller("human", idle_deadline="+1m")
    session.set_controller("agent")
    taken, idle, returned = control_events(session, 3)
    assert (taken["current_human_session"], returned["current_human_session"]) == ("main", None)
    assert (idle["type"], idle["epoch"]) == ("idle_changed", taken["epoch"])
    assert (idle["idle_deadline"], idle["idle_paused"]) == (at("00:01:00"), False)


def test_other_sessions_hear_who_is_driven_and_keep_their_own_controller(project, session):
    other = Session(project, "other")
    spell(session)
    keys = ("type", "session_name", "controller", "current_human_session", "epoch")
    assert [tuple(map(event.get, keys)) for event in control_events(other, 2)] == [
        ("controller_changed", "other", "agent", "main", 1),
        ("controller_changed", "other", "agent", None, 2),
    ]


def test_a_second_take_moves_control_and_resumes_the_first_sessions_turn(project, http, session):
    hold(session)
    session.set_controller("human", idle_paused=True)
    assert Session(project, "other").set_controller("human")["controller"] == "human"
    assert (controller(http), session.status()["state"]) == ("agent", "running")
    assert len(ok(http.get(HANDOFFS))["handoffs"]) == 1
    last = control_events(session, 5)[-1]
    assert (last["controller"], last["current_human_session"]) == ("agent", "other")


def test_a_patch_needs_the_current_etag_unless_forced(http, session):
    stale = current(http)
    problem(patch(http, {}, controller="human"), 428, "precondition-required")
    spell(session)
    problem(patch(http, stale, controller="human"), 412, "precondition-failed")
    assert controller(http) == "agent"
    body = {"actor_type": "admin_override", "controller": "human"}
    assert ok(http.patch(f"{CONTROL}?force=true", json=body, headers=stale))["epoch"] == 3


@pytest.mark.parametrize(
    ("fields", "status", "slug"),
    [
        ({"actor_type": None, "controller": "human"}, 400, "actor-type-required"),
        ({"actor_type": "", "controller": "human"}, 400, "actor-type-required"),
        ({"actor_type": "robot", "controller": "human"}, 400, "invalid-field"),
        ({}, 400, "empty-patch"),
        ({"controller": "locked"}, 422, "invalid-transition"),
        ({"controller": 1}, 400, "invalid-field"),
        ({"idle_paused": "true"}, 400, "invalid-field"),
        *(
            ({"controller": "human", "idle_deadline": deadline}, 400, "invalid-field")
            for deadline in (
                *("", "soon", "15m", "+", "+-1s", "+" + "9" * 30, 900),
                *("2026-01-01T00:05:00", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00Z"),
            )
        ),
    ],
    ids=str,
)
def test_a_bad_patch_is_refused_and_changes_nothing(http, session, fields, status, slug):
    before = current(http)
    problem(patch(http, before, **fields), status, slug)
    assert (current(http), controller(http)) == (before, "agent")


def test_a_repeated_key_gets_the_first_successful_answer_again(http, session):
    key = {"Idempotency-Key": "once"}
    problem(patch(http, key, controller="human"), 428, "precondition-required")
    headers = current(http) | key
    first = patch(http, headers, controller="human")
    session.set_controller("agent")
    again = patch(http, headers, controller="human")
    assert (ok(again), again.headers["etag"]) == (ok(first), first.headers["etag"])
    assert controller(http) == "agent"


@pytest.mark.parametrize("holder", ["agent", "human"])
def test_asking_for_the_current_controller_changes_nothing(project, http, session, holder):
    hold(session)
    before = session.set_controller(holder), current(http), session.history()
    project.advance("1m")
    assert (session.set_controller(holder), current(http), session.history()) == before


def test_a_takeover_pauses_the_turn_before_its_next_step(project, session):
    hold(session)
    session.set_controller("human")
    project.open_gate("gate")
    assert session.history()[-1]["type"] == "controller_changed"
    paused = session.status()
    assert (paused["state"], paused["reason"]) == ("paused", "human_control")
    assert ok(session.get("/turns"))["turns"][0]["state"] == "paused"

    session.set_controller("agent")
    taken, returned, *rest = session.follow()
    assert types(rest) == ["step", "usage.finalized", "result"]
    assert taken["payload"] == {"computer_epoch": 1, "trigger": "user_click", "changed_at": START}
    keys = ("type", "source", "controller", "mode_epoch", "task_state", "reason")
    assert [tuple(map(event.get, keys)) for event in (taken, returned)] == [
        ("controller_changed", "control", "human", 1, "paused", "human_control"),
        ("controller_changed", "control", "agent", 2, "running", None),
    ]


def test_a_question_is_still_open_after_a_takeover(session):
    request_id = ask(session)
    spell(session)
    assert session.status()["reason"] == "needs_input"
    ok(session.post("answer", request_id=request_id, answer="a"))
    assert session.follow()[-1]["payload"]["summary"] == "Took a"


def test_cancel_works_under_a_persons_control(http, session):
    hold(session)
    session.set_controller("human")
    assert ok(session.post("cancel"))["state"] == "idle"
    assert controller(http) == "human"


def test_changes_are_agent_events_once_a_task_exists(session):
    spell(session)
    turn = session.play("steps: []")
    assert "controller_changed" not in types(turn)
    spell(session)
    assert types(session.history()[len(turn) :]) == ["controller_changed"] * 2
    assert ok(session.get("/turns"))["turns"][0]["last_event_id"] == turn[-1]["event_id"]
    with session.stream() as events:
        assert list(events) == turn


@pytest.mark.parametrize(
    ("deadline", "seconds"),
    [
        (None, 900),
        ("+30s", 30),
        ("+20m", 1200),
        (at("00:05:00"), 300),
        ("2026-01-01T02:05:00+02:00", 300),
        ("2026-01-01t00:05:00.000000000z", 300),
    ],
)
def test_control_returns_at_the_idle_deadline(project, http, session, deadline, seconds):
    hold(session)
    session.set_controller("human", idle_deadline=deadline)
    project.advance(seconds - 1)
    assert controller(http) == "human"
    project.advance(1)
    assert (controller(http), session.status()["state"]) == ("agent", "running")
    assert session.history()[-1]["payload"]["trigger"] == "idle_timeout"


def test_a_deadline_in_the_past_returns_control_at_once(project, http, session):
    session.set_controller("human", idle_deadline="2020-01-01T00:00:00Z")
    project.advance(0)
    assert controller(http) == "agent"


def test_pausing_the_idle_countdown_keeps_the_person_in_control(project, http, session):
    session.set_controller("human")
    assert ok(patch(http, idle_paused=True))["idle_paused"] is True
    project.advance("2h")
    assert controller(http) == "human"
    assert ok(patch(http, idle_paused=False))["idle_deadline"] == at("02:15:00")
    project.advance("15m")
    assert controller(http) == "agent"


def test_the_control_stream_starts_now_and_names_each_event_twice(http, session):
    spell(session)
    with stream(http, f"{CONTROL}/events") as opened:
        session.set_controller("human")
        ok(patch(http, idle_deadline="+1m"))
        session.set_controller("agent", actor_type="admin_override")
        session.set_controller("human")
        sent, events = frames(opened.response), []
        for _ in range(6):
            head, kind, data = next(sent).split("\n")
            events.append(event := json.loads(data.removeprefix("data: ")))
            assert (head, kind) == (f"id: {event['id']}", f"event: {event['type']}")
            assert type(event["id"]) is int
    changed, idle = "controller_changed", "idle_changed"
    assert types(events) == [changed, idle, idle, changed, "handoff_completed", changed]
    expected = {"session_name": "main", "controller": "agent", "epoch": 4}
    assert events[3].items() >= (expected | {"trigger": "admin_override"}).items()
    assert (events[2]["idle_deadline"], events[4]["handoff_id"]) == (at("00:02:00"), "main:4")


def test_the_control_stream_resumes_from_a_cursor(http, session):
    spell(session)
    with stream(http, f"{CONTROL}/events", 0) as events:
        first, *rest = events.until("handoff_completed")
    with stream(http, f"{CONTROL}/events", first["id"]) as events:
        assert events.until("handoff_completed") == rest


def test_notify_needs_a_reason_and_the_current_etag(http, session):
    notify, stale, body = f"{CONTROL}/notify", current(http), {"reason": "login", "detail": "2FA"}
    ok(http.post(notify, json=body, headers=stale), 204)
    assert "`reason`" in problem(http.post(notify, headers=stale), 400, "invalid-field")
    problem(http.post(notify, json=body), 428, "precondition-required")
    session.set_controller("human")
    problem(http.post(notify, json=body, headers=stale), 412, "precondition-failed")


def test_a_desktop_token_needs_no_control_and_opens_no_route(http, session):
    hold(session)
    issued = ok(http.post(f"{session.v1}/desktop-token"), 200)
    assert issued["token"].startswith("dt_")
    assert issued["expires_at"] == at("00:02:00")
    problem(http.get(CONTROL, headers={"X-Pine-Auth": issued["token"]}), 401, "unauthorized")


def test_each_finished_spell_of_human_control_is_a_handoff(http, session):
    ok(http.post(f"{session.root}/tabs", json={"url": "https://a.example/login"}))
    assert spell(session) == "main:2"
    session.set_controller("human")
    summary = {
        "handoff_id": "main:2",
        "started_at": START,
        "ended_at": at("00:01:00"),
        "controller_at_start": "human",
        "controller_at_end": "agent",
    }
    assert ok(http.get(HANDOFFS)) == {"handoffs": [summary], "next_before": ""}
    detail = summary | {"nav": [], "current_url": "https://a.example/login"}
    assert ok(http.get(f"{HANDOFFS}/main:2")) == ok(http.get(f"{HANDOFFS}/main%3A2")) == detail
    problem(http.get(f"{HANDOFFS}/main:3"), 404, "handoff-not-found")


@pytest.mark.parametrize("limit", [1, 2, 6, 7])
def test_handoffs_are_paged_newest_first(http, session, limit):
    made, seen, query = [spell(session) for _ in range(6)], [], {"limit": limit, "before": ""}
    while not seen or query["before"]:
        page = ok(http.get(HANDOFFS, params=query))
        assert 0 < len(page["handoffs"]) <= limit
        seen += [handoff["handoff_id"] for handoff in page["handoffs"]]
        query["before"] = page["next_before"]
    assert seen == made[::-1]


@pytest.mark.parametrize("query", [{"limit": 0}, {"limit": "x"}, {"before": "main:9"}])
def test_a_bad_handoff_parameter_is_named(http, session, query):
    (name,) = query
    assert f"`{name}`" in problem(http.get(HANDOFFS, params=query), 400, "invalid-field")
