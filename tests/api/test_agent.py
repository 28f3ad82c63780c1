"""The `/v1` agent's calls: what they answer, what they refuse, and how turns end."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.support import Session, ok, problem, types
from tests.support.data_host import ASKS, HOLDS, START, ask, at, hold, ids

REMEMBERS = """
steps:
  - step: "{{ memory.seen | default('nothing') }}"
  - remember: {seen: "something"}
  - ask: Go on?
"""
BODIES = {
    "run": {"goal": "Another"},
    "steer": {"text": "Faster"},
    "answer": {"request_id": "ask_other", "answer": "Yes"},
}


def result(session):
    session.project.advance(0)
    return ok(session.get("/result"))


def ending(session):
    finished = result(session)
    return finished["status"], finished["terminal_reason"]


def turns(session):
    return ok(session.get("/turns"))["turns"]


def refuses(session, action, status, slug, **fields):
    """Checks the refusal, and that it changed nothing."""
    before = session.history(), session.get().json().get("state")
    problem(session.post(action, **BODIES.get(action, {}) | fields), status, slug)
    assert (session.history(), session.get().json().get("state")) == before


def test_run_answers_with_the_running_task_and_no_turn_id(session):
    task = session.run("Say hello", context="Be brief", constraints={"max_tokens": 50_000})
    assert all(isinstance(task.pop(key), str) for key in ("task_id", "computer_id", "thread_id"))
    counts = ("input", "output", "cache_read", "cache_write", "total")
    assert task == {
        "session": "main",
        "state": "running",
        "goal": "Say hello",
        "context": "Be brief",
        "constraints": {"max_tokens": 50_000, "max_wall_ms": 3_600_000},
        "turn_attempt": 1,
        "usage": {
            "llm": {f"{count}_tokens": 0 for count in counts},
            "duration": {"total_ms": 0, "active_ms": 0},
            "cost": {"currency": "USD", "total": None, "llm": None, "compute": None},
        },
        "created_at": START,
        "updated_at": START,
    }


def test_status_shows_the_turn_id_from_the_turns_beginning_to_its_end(project, session):
    session.start(f"start_after: 2s\n{HOLDS}")
    (accepted,) = session.history()
    assert "current_turn_id" not in session.status()
    project.advance("2s")
    assert session.status()["current_turn_id"] == accepted["turn_id"]
    project.open_gate("gate")
    session.follow()
    idle = session.status()
    assert (idle["state"], idle["updated_at"]) == ("idle", at("00:00:02"))
    assert not {"current_turn_id", "reason"} & idle.keys()


def test_a_turn_is_in_progress_from_the_moment_it_is_accepted(session):
    session.play("result: {summary: First}")
    session.start("start_after: 1h")
    assert [turn["state"] for turn in turns(session)] == ["completed", "running"]
    problem(session.get("/result"), 409, "task-not-ready")
    refuses(session, "run", 409, "session-busy")
    assert ok(session.post("steer", text="Early"), 200)["state"] == "running"
    assert ok(session.post("cancel"), 200)["state"] == "idle"
    assert ending(session) == ("partial", "canceled")


@pytest.mark.parametrize(
    ("context", "text"),
    [
        ("{{ 7 * 7 }}", "{{ 7 * 7 }}"),
        ({"é": [1, None]}, '{"é": [1, null]}'),
        ([], "[]"),
        (0, "0"),
        (False, "false"),
    ],
)
def test_context_is_always_text(session, context, text):
    assert session.start("steps: [{step: '{{ context }}'}]", context=context)["context"] == text
    events = session.follow()
    assert events[0]["payload"]["context"] == events[2]["payload"]["text"] == text


def test_the_task_lasts_and_shows_only_the_latest_turn(session):
    first = session.start("steps: [{usage: {input_tokens: 9}}]", context="Once")
    session.follow()
    second = session.start("steps: [{usage: {input_tokens: 4}}]", "Again ")
    assert "context" not in session.follow()[0]["payload"]
    status = session.status()
    assert (second["task_id"], second["thread_id"]) == (first["task_id"], first["thread_id"])
    assert status["goal"].startswith("Again")
    assert (status["context"], status["usage"]["llm"]["total_tokens"]) == ("", 4)


def test_the_same_goal_twice_is_two_turns_even_with_a_key(http, session):
    for _ in range(2):
        ok(http.post(f"{session.agent}/run", json={"goal": "a"}, headers={"Idempotency-Key": "k"}))
        session.follow()
    assert len({turn["turn_id"] for turn in turns(session)}) == 2


def test_of_twenty_runs_at_once_one_is_accepted(project, session):
    project.add_scenario("holds", HOLDS)
    together = Barrier(20)

    def run(_):
        together.wait()
        return session.post("run", goal="[scenario:holds]").status_code

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(run, range(20))) == [202] + [409] * 19
    assert len(turns(session)) == 1


def test_two_sessions_each_have_their_own_place_in_a_scenario(project):
    project.add_scenario("twice", "steps: [{ask: One}, {ask: 'After {{ answer }}'}]")
    sessions = [Session(project, name) for name in "ab"]
    for session in sessions:
        session.run("[scenario:twice]")
    questions = [session.follow()[-1]["payload"] for session in sessions]
    for session, question in zip(sessions, questions, strict=True):
        assert session.history()[-1]["payload"]["question"] == "One"
        ok(session.post("answer", request_id=question["request_id"], answer=session.name))
        assert session.follow()[-1]["payload"]["question"] == f"After {session.name}"


def test_a_question_pauses_the_turn_until_it_is_answered(session):
    request_id = ask(session)
    paused = session.status()
    assert (paused["state"], paused["reason"]) == ("paused", "needs_input")
    assert turns(session)[0]["state"] == "paused"
    pin = {"expected_turn_id": paused["current_turn_id"]}
    task = ok(session.post("answer", request_id=request_id, answer="Q4", **pin), 200)
    assert (task["state"], task["current_turn_id"]) == ("running", paused["current_turn_id"])
    assert "reason" not in task
    assert result(session)["summary"] == "Took Q4"
    assert len(turns(session)) == 1


def test_a_steer_reaches_the_running_turn_without_stopping_it(session):
    session.start("steps: [{wait_for_steer: {as: said}}]\nresult: {summary: '{{ said }}'}")
    pin = {"expected_turn_id": session.follow("status")[0]["turn_id"], "turn_attempt": 1}
    assert ok(session.post("steer", text="Use Q4", **pin), 200)["state"] == "running"
    assert (result(session)["summary"], ending(session)) == ("Use Q4", ("ok", "completed"))


def test_a_steer_during_a_question_leaves_it_open(session):
    request_id = ask(session)
    assert ok(session.post("steer", text="Hurry"))["reason"] == "needs_input"
    ok(session.post("answer", request_id=request_id, answer="Q3"))
    assert result(session)["summary"] == "Took Q3"


@pytest.mark.parametrize("begin", [hold, ask])
def test_cancel_answers_once_the_turn_has_ended(session, begin):
    begin(session)
    assert ok(session.post("cancel"), 200)["state"] == "idle"
    assert ok(session.get("/result"))["terminal_reason"] == "canceled"
    assert types(session.follow()) == ["usage.finalized", "result"]


def test_cancel_stops_a_command_that_is_running(session):
    session.start("steps: [{shell: sleep 300}]")
    session.follow("status")
    assert ok(session.post("cancel"))["state"] == "idle"


def test_the_memory_outlasts_cancel_but_not_reset(session):
    def recall():
        seen = session.play(REMEMBERS)[2]["payload"]["text"]
        ok(session.post("cancel"))
        session.follow()
        return seen

    assert [recall(), recall()] == ["nothing", "something"]
    ok(session.post("reset"), 200)
    assert recall() == "nothing"


def test_reset_changes_the_thread_and_leaves_tabs_files_and_the_log(http, session):
    session.play("steps: [{visit: 'https://a.example'}, {write: {path: a, text: a}}]")
    paths = [f"{session.root}/tabs", f"{session.v1}/files/list", f"{session.agent}/events/page"]
    before, kept = session.status(), [ok(http.get(path)) for path in paths]
    after = ok(session.post("reset"))
    assert (after["task_id"], after["state"]) == (before["task_id"], "idle")
    assert after["thread_id"] != before["thread_id"]
    assert [ok(http.get(path)) for path in paths] == kept
    assert {event["thread_id"] for event in session.play("steps: []")} == {after["thread_id"]}


def test_a_result_has_the_summary_findings_and_usage(project, session):
    session.start("""
steps:
  - usage: {input_tokens: 1, output_tokens: 20, cost: 0.1}
  - wait: 3s
  - usage: {cache_read_tokens: 300, cache_write_tokens: 4000, cost: 0.2}
result: {summary: Found it, findings: {total: 42}}
""")
    project.advance("5s")
    assert result(session) == {
        "status": "ok",
        "terminal_reason": "completed",
        "summary": "Found it",
        "artifacts": [],
        "findings": [{"key": "total", "value": 42}],
        "usage": {
            "llm": {
                "input_tokens": 1,
                "output_tokens": 20,
                "cache_read_tokens": 300,
                "cache_write_tokens": 4000,
                "total_tokens": 4321,
            },
            "duration": {"total_ms": 3000, "active_ms": 3000},
            "cost": {"currency": "USD", "total": 0.3, "llm": 0.3, "compute": None},
        },
    }
    assert session.status()["usage"] == result(session)["usage"]
    assert session.history()[-1]["payload"] == turns(session)[0]["result"] == result(session)


@pytest.mark.parametrize(
    ("name", "pair", "state"),
    [
        ("goal-not-met", ("ok", "completed"), "completed"),
        ("agent-error", ("failed", "error"), "failed"),
        ("services-restart", ("failed", "coordinator_restarted"), "failed"),
        ("token-hungry", ("partial", "budget"), "failed"),
    ],
)
def test_a_result_says_how_the_turn_ended(project, session, name, pair, state):
    session.run(f"[scenario:{name}]", constraints={"max_tokens": 100_000})
    project.advance("1m")
    assert (ending(session), turns(session)[0]["state"]) == (pair, state)


@pytest.mark.parametrize(("limit", "reason"), [(10, "completed"), (9, "budget")])
def test_max_tokens_ends_the_turn_only_once_it_is_exceeded(session, limit, reason):
    steps = "steps: [{usage: {input_tokens: 6}}, {usage: {output_tokens: 4}}, {step: Last}]"
    events = session.play(steps, constraints={"max_tokens": limit})
    assert events[-1]["payload"]["terminal_reason"] == reason
    assert ("step" in types(events)) == (reason == "completed")


@pytest.mark.parametrize(("constraints", "limit"), [({}, 3_600_000), ({"max_wall_ms": 1500}, 1500)])
def test_working_time_runs_out_at_its_limit(project, session, constraints, limit):
    hold(session, constraints=constraints)
    project.advance(f"{limit - 1}ms")
    assert session.status()["usage"]["duration"]["active_ms"] == limit - 1
    assert session.status()["state"] == "running"
    project.advance("1ms")
    assert ending(session) == ("partial", "budget")


@pytest.mark.mock_computer(clock="real")
def test_budgets_work_on_the_real_clock_at_both_extremes(session):
    hold(session, constraints={"max_wall_ms": 2**63 - 1})
    ok(session.post("cancel"))
    session.follow()
    events = session.play(HOLDS, constraints={"max_wall_ms": 1})
    assert events[-1]["payload"]["terminal_reason"] == "budget"


def test_waiting_for_an_answer_or_a_person_is_not_working_time(project, session):
    steps = "steps: [{ask: Ready}, {hold: gate}]"
    question = session.play(steps, constraints={"max_wall_ms": 1000})[-1]["payload"]
    project.advance("2h")
    ok(session.post("answer", request_id=question["request_id"], answer="Yes"))
    session.set_controller("human")
    project.advance("1m")
    session.set_controller("agent")
    project.advance("1s")
    assert result(session)["usage"]["duration"] == {"total_ms": 7_261_000, "active_ms": 1000}


def test_the_index_lists_turns_oldest_first_with_their_events(project, session):
    done = session.play("steps: []", "One ")
    project.advance("1m")
    running = hold(session)
    first, second = turns(session)
    assert first == {
        "turn_id": done[0]["turn_id"],
        "goal": "One [scenario:for-main]",
        "state": "completed",
        "started_at": START,
        "ended_at": START,
        "first_event_id": ids(done)[0],
        "last_event_id": ids(done)[-1],
        "result": done[-1]["payload"],
    }
    assert (second["state"], second["started_at"]) == ("running", at("00:01:00"))
    assert [second["first_event_id"], second["last_event_id"]] == ids([running[0], running[-1]])
    assert not {"ended_at", "result"} & second.keys()
    ok(session.post("cancel"))
    assert turns(session)[1]["state"] == "canceled"


@pytest.mark.parametrize("action", ["run", "steer", "answer"])
@pytest.mark.parametrize("begin", [hold, ask, lambda _: None], ids=["running", "asking", "new"])
def test_a_person_in_control_outranks_every_other_refusal(session, begin, action):
    begin(session)
    session.set_controller("human")
    refuses(session, action, 409, "control-not-held", expected_turn_id="turn_other")


@pytest.mark.parametrize("begin", [hold, ask])
def test_a_turn_in_progress_keeps_the_session_busy(http, session, begin):
    session.play("steps: []")
    begin(session)
    refuses(session, "run", 409, "session-busy")
    refuses(session, "reset", 409, "session-busy")
    problem(http.post(f"{session.v1}/learn"), 409, "session-busy")
    problem(session.get("/result"), 409, "task-not-ready")


@pytest.mark.parametrize("action", ["steer", "answer", "cancel"])
def test_without_a_turn_there_is_nothing_to_address(session, action):
    refuses(session, action, 409, "no-active-task")
    session.play("steps: []")
    refuses(session, action, 409, "no-active-task", expected_turn_id="turn_other")


@pytest.mark.parametrize("action", ["steer", "answer"])
def test_a_late_call_cannot_land_on_a_later_turn(session, action):
    earlier = session.play("steps: []")[0]["turn_id"]
    ask(session)
    refuses(session, action, 409, "stale-turn", expected_turn_id=earlier)
    refuses(session, action, 409, "stale-turn", turn_attempt=2)


def test_only_the_open_question_can_be_answered(session):
    first = session.play("steps: [{ask: One}, {ask: Two}, {hold: gate}]")[-1]["payload"]
    refuses(session, "answer", 409, "no-pending-request")
    ok(session.post("answer", request_id=first["request_id"], answer="a"))
    second = session.follow()[-1]["payload"]
    refuses(session, "answer", 409, "no-pending-request", request_id=first["request_id"])
    ok(session.post("answer", request_id=second["request_id"], answer="b"))
    refuses(session, "answer", 409, "no-pending-request", request_id=second["request_id"])


def test_a_canceled_turns_question_cannot_be_answered_in_the_next(session):
    request_id = ask(session)
    ok(session.post("cancel"))
    session.follow()
    session.play(ASKS)
    refuses(session, "answer", 409, "no-pending-request", request_id=request_id)


def test_a_session_that_never_ran_has_no_task(session):
    refuses(session, "run", 400, "invalid-field", goal="[scenario:none]")
    for path in ("", "/result", "/events"):
        problem(session.get(path), 404, "task-not-found")
    problem(session.post("reset"), 404, "task-not-found")
    assert turns(session) == []
    assert ok(session.get("/events/page")) == {"events": [], "next_after": 0, "latest_event_id": 0}
