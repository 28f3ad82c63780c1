"""Events, turns and handoffs that a client can no longer get."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ok, problem, stream, types
from tests.support.sdk import Sdk

HELLO = "steps: [reasoning: Hello]"


def expired_through(response):
    problem(response, 410, "history-expired")
    return response.json()["pruned_through"]


def test_an_older_cursor_is_refused_and_no_cursor_gets_what_is_retained(project, any_session):
    old, new = any_session.play(HELLO), any_session.play(HELLO)
    through = new[0]["event_id"]  # an event that resuming would repeat
    project.incident("prune_history", session="main", through=through)
    project.incident("prune_history", session="main", through=1)

    for cursor in (0, old[-1]["event_id"]):
        assert expired_through(any_session.get("/events", last_event_id=cursor)) == through
        assert expired_through(any_session.get("/events/page", after=cursor)) == through
    assert ok(any_session.get("/events/page"))["events"] == new[1:]
    project.fault("agent.events", "rewind_stream", skip=2)
    for cursor in (None, through, new[-2]["event_id"]):
        with any_session.stream(cursor) as opened:
            assert opened.until("result") == new[1:]


def test_pruning_takes_all_turns_but_the_latest(project, any_session):
    old, new = (any_session.play(HELLO)[0]["turn_id"] for _ in range(2))
    project.incident("prune_history", session="main")
    assert [turn["turn_id"] for turn in ok(any_session.get("/turns"))["turns"]] == [new]
    assert ok(any_session.get("/events/page"))["events"] == []
    if any_session.generation == 2:
        assert expired_through(any_session.get(f"/turns/{old}")) == any_session.cursor
        assert ok(any_session.get(f"/turns/{new}"))["state"] == "completed"
    assert types(any_session.play(HELLO))[0] == "input"


def test_a_scenario_prunes_in_the_middle_of_its_turn(project, any_session):
    any_session.start("steps: [reasoning: Gone, incident: prune_history, reasoning: Kept]")
    project.advance(0)
    assert ok(any_session.get("/events/page"))["events"][0]["payload"] == {"text": "Kept"}


def test_a_failed_handoff_is_announced_and_leaves_no_record(project, http, session):
    project.incident("fail_handoff", session="main")
    for controller in ("human", "agent") * 2:
        session.set_controller(controller)
    with stream(http, f"{session.v1}/control/events", 0) as opened:
        events = [e for e in opened.until("handoff_completed") if "handoff_id" in e]
    assert types(events) == ["handoff_failed", "handoff_completed"]
    assert (events[0]["reason"], events[0]["partial"]) == ("snapshot_timeout", False)
    listed = ok(http.get(f"{session.v1}/handoffs"))["handoffs"]
    assert [handoff["handoff_id"] for handoff in listed] == [events[1]["handoff_id"]]


ENDINGS = {
    "lost": lambda c: c.sdk.project.incident("lose_sandbox", sandbox_id=c.sandbox.id),
    "failed": lambda c: c.sdk.project.incident("fail_sandbox", sandbox_id=c.sandbox.id),
    "deleted": lambda c: ok(c.sandbox.control("DELETE")),
    "stopped": lambda c: c.sandbox.stop(),
    "paused": lambda c: ok(c.sandbox.control("POST", "/pause")),
    "finished": lambda c: ok(c.call("POST", "/v1/coord/finish")),
    "destroyed": lambda c: ok(c.call("DELETE", "/sessions/main")),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_held_read_fails_as_a_new_one_would(project, ending):
    computer = Sdk(project).create()
    computer.session()
    turn = computer.agent("run", goal="[scenario:long-running]")
    path = f"/v2/sessions/main/agent/turns/{turn['turn_id']}?wait_seconds=25"
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(computer.call, "GET", path)
        project.journal(operation="agent.wait", count=1, timeout=20)
        ENDINGS[ending](computer)
        held, new = pending.result(20), computer.call("GET", path)
    assert held.status_code == new.status_code >= 400
    assert held.json()["type"] == new.json()["type"]
