"""The `/v2` agent's turns: their states, what each call does in each, keys and held reads."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import CUT, Session, bearer, ok, problem, stream, types

HOLD = "steps: [hold: go]"
ASK = "{steps: [ask: Which?, hold: go], result: {summary: 'Chose {{ answer }}.'}}"


@pytest.fixture
def session(session_v2):
    return session_v2


def read(session, turn, seconds=10):
    return ok(session.get(f"/turns/{turn['turn_id']}", wait_seconds=seconds), 200)


def act(session, action, turn, **fields):
    defaults = {"answer": {"answer": "blue"}, "steer": {"text": "left"}}.get(action, {})
    return session.post(action, turn_id=turn["turn_id"], **defaults | fields)


def keyed(session, key, goal="Work"):
    headers = {"Idempotency-Key": key}
    return session.http.post(f"{session.agent}/run", json={"goal": goal}, headers=headers)


def ending(turn):
    return turn["state"], turn["result"]["terminal_reason"]


@pytest.fixture
def asked(session):
    return read(session, session.start(ASK))


def test_a_turn_is_running_even_before_the_agent_begins(project, session):
    turn = session.start("start_after: 5s")
    assert set(turn) == {"turn_id", "state", "started_at", "first_event_id", "last_event_id"}
    assert turn["state"] == "running"
    (opening,) = session.history()
    assert turn["first_event_id"] == turn["last_event_id"] == opening["event_id"]

    project.advance("5s")
    ended = read(session, turn)
    assert ending(ended) == ("completed", "completed")
    assert ended["ended_at"].startswith("2026-01-01T00:00:05")
    assert ended["last_event_id"] == session.history()[-1]["event_id"]
    task = session.status()
    assert set(task) == {"task_id", "session", "computer_id", "turn", "created_at", "updated_at"}
    assert (task["turn"], task["updated_at"]) == (ended, ended["ended_at"])


def test_a_result_has_files_and_usage_and_no_status_or_findings(session):
    scenario = """
    steps:
      - write: {path: out/a.csv, text: "1,2"}
      - usage: {input_tokens: 1, output_tokens: 2, cache_read_tokens: 4, cost: 0.5}
    result: {summary: Done., artifacts: [out/a.csv], findings: {total: 3}}
    """
    turn = read(session, session.start(scenario))
    result = turn["result"]
    assert set(result) == {"terminal_reason", "summary", "artifacts", "usage"}
    assert result["usage"] == {
        "llm": {
            "input_tokens": 1,
            "output_tokens": 2,
            "cache_read_tokens": 4,
            "cache_write_tokens": 0,
            "total_tokens": 7,
        },
        "duration": {"total_ms": 0},
        "cost": {"currency": "USD", "total": 0.5, "llm": 0.5, "compute": None, "additional": 0},
    }
    (file,), (artifact,) = result["artifacts"], session.artifacts(turn_id=turn["turn_id"])
    assert (file["root"], file["relative_path"], file["size"]) == ("workdir", "out/a.csv", 3)
    assert (artifact["created_by"], artifact["sha256"]) == ("agent", file["sha256"])


@pytest.mark.parametrize(
    ("scenario", "constraints", "reason"),
    [
        ("result: {status: failed}", {}, "error"),
        ("steps: [usage: {input_tokens: 11}]", {"max_tokens": 10}, "budget"),
        (HOLD, {"max_wall_ms": 1000}, "timeout"),
    ],
)
def test_work_that_ends_early_has_failed(project, session, scenario, constraints, reason):
    turn = session.start(scenario, constraints=constraints)
    project.advance("1s")
    assert ending(read(session, turn)) == ("failed", reason)


def test_a_question_ends_the_turn_and_an_answer_opens_the_next(project, session, asked):
    assert ending(asked) == ("needs_input", "needs_input")
    assert asked["result"]["summary"] == "Which?"

    following = ok(act(session, "answer", asked), 202)
    assert following["state"] == "running"
    assert following["first_event_id"] > asked["last_event_id"]
    answered = asked | {"state": "answered", "next_turn_id": following["turn_id"]}
    assert read(session, asked) == answered

    project.open_gate("go")
    ended = read(session, following)
    assert ended["result"]["summary"] == "Chose blue."
    assert ok(session.get("/turns")) == {"turns": [answered, ended]}


def test_a_question_delivers_the_files_that_exist_by_then(session):
    scenario = "{steps: [write: {path: a, text: x}, ask: Q], result: {artifacts: [a, b]}}"
    turn = read(session, session.start(scenario))
    assert [file["relative_path"] for file in turn["result"]["artifacts"]] == ["a"]
    assert len(session.artifacts(turn_id=turn["turn_id"])) == 1


def test_usage_is_per_turn_and_budgets_carry_over_an_answer(project, session):
    spend = "usage: {input_tokens: 6}"
    scenario = f"steps: [wait: 2s, {spend}, ask: Q, wait: 3s, {spend}]"
    first = session.start(scenario, constraints={"max_tokens": 10})
    project.advance("3h")  # the wait for an answer belongs to no turn
    second = ok(act(session, "answer", first))
    project.advance("3s")

    used = [read(session, turn)["result"]["usage"] for turn in (first, second)]
    totals = [(usage["llm"]["total_tokens"], usage["duration"]["total_ms"]) for usage in used]
    assert totals == [(6, 2000), (6, 3000)]
    assert ending(read(session, second)) == ("failed", "budget")


def test_the_templates_turn_counts_runs(session, asked):
    read(session, ok(act(session, "cancel", ok(act(session, "answer", asked)))))
    turn = session.start("result: {summary: '{{ turn }}'}")
    assert read(session, turn)["result"]["summary"] == "2"


def test_canceling_a_running_turn(session):
    turn = session.start(HOLD)
    assert ok(act(session, "cancel", turn), 200)["state"] == "canceling"
    ended = read(session, turn)
    assert ending(ended) == ("canceled", "canceled")
    assert ok(act(session, "cancel", turn), 200) == ended


def test_canceling_a_question_changes_its_state_and_emits_nothing(session, asked):
    before = session.history()
    assert ok(act(session, "cancel", asked)) == asked | {"state": "canceled"}
    assert session.history() == before
    problem(act(session, "answer", asked), 409, "no-pending-request")
    assert read(session, session.run())["state"] == "completed"


def test_a_new_run_overtakes_a_question(session, asked):
    newer = session.start(HOLD)
    assert read(session, asked) == asked
    problem(act(session, "answer", asked), 409, "stale-turn")
    assert ok(act(session, "cancel", asked))["state"] == "canceled"
    assert read(session, newer, 0)["state"] == "running"


@pytest.mark.parametrize("cause", ["restart", "reset"])
def test_a_question_cannot_be_answered_after(project, session, asked, cause):
    if cause == "restart":
        project.incident("restart_services")
    else:
        ok(session.post("reset"))
    problem(act(session, "answer", asked), 409, "no-pending-request")
    assert read(session, asked) == asked


def test_a_running_turn_refuses_a_run_a_reset_and_an_answer(session):
    turn = session.start(HOLD)
    problem(session.post("run", goal="More"), 409, "session-busy")
    problem(session.post("reset"), 409, "session-busy")
    problem(act(session, "answer", turn), 409, "no-pending-request")


def test_an_answer_is_repeatable_but_cannot_be_changed(project, session, asked):
    project.fault("agent.answer", "lose_response")
    with pytest.raises(CUT):
        act(session, "answer", asked)
    following = ok(act(session, "answer", asked), 202)
    assert following["turn_id"] == read(session, asked)["next_turn_id"]
    problem(act(session, "answer", asked, answer="red"), 409, "stale-turn")
    problem(act(session, "cancel", asked), 409, "stale-turn")

    project.open_gate("go")
    assert read(session, following) == ok(act(session, "answer", asked), 202)
    assert types(session.history()).count("input") == 2


def test_a_steer_reaches_only_the_running_turn(session, asked):
    problem(act(session, "steer", asked), 409, "no-active-task")
    turn = session.start("{steps: [wait_for_steer: ], result: {summary: '{{ steers[0] }}'}}")
    problem(act(session, "steer", asked), 409, "stale-turn")

    steered = ok(act(session, "steer", turn), 200)
    assert (steered["turn_id"], steered["state"]) == (turn["turn_id"], "running")
    assert read(session, turn)["result"]["summary"] == "left"
    problem(act(session, "steer", turn), 409, "no-active-task")


def test_an_ended_turn_ignores_a_cancel_and_refuses_an_answer(session):
    ended = read(session, session.run())
    problem(act(session, "answer", ended), 409, "no-pending-request")
    newer = session.start(HOLD)
    assert ok(act(session, "cancel", ended), 200) == ended
    assert read(session, newer, 0)["state"] == "running"


@pytest.mark.parametrize("has_run", [False, True])
def test_a_turn_of_another_session_is_unknown(project, session, has_run):
    foreign = Session(project, "other", 2).run()
    if has_run:
        session.run()
    problem(session.get(f"/turns/{foreign['turn_id']}"), 404, "turn-not-found")
    for action in ("answer", "steer", "cancel"):
        problem(act(session, action, foreign), 404, "turn-not-found")


def test_a_session_that_has_never_run_has_no_task(session):
    for response in (session.get(), session.get("/events"), session.post("reset")):
        problem(response, 404, "task-not-found")
    assert ok(session.get("/turns")) == {"turns": []}
    assert ok(session.get("/events/page")) == {"events": [], "next_after": 0, "latest_event_id": 0}


def test_expected_task_id_guards_reads_and_the_reset(project, http, session):
    def reset(task_id):
        return http.post(f"{session.agent}/reset", params={"expected_task_id": task_id}, json={})

    def memory():
        turn = session.start("result: {summary: '{{ memory | length }}'}")
        return read(session, turn)["result"]["summary"]

    session.play("steps: []")
    old = session.status()["task_id"]
    ok(http.delete(session.root))
    session = Session(project, generation=2)
    session.play("steps: [remember: {a: b}]")
    current = session.status()["task_id"]

    for path in ("", "/turns", "/events", "/events/page"):
        problem(session.get(path, expected_task_id=old), 409, "stale-task")
    problem(reset(old), 409, "stale-task")
    assert memory() == "1"
    assert ok(reset(current), 200)["task_id"] == current
    assert memory() == "0"


def test_a_person_in_control_blocks_all_but_cancel(session, asked):
    session.set_controller("human")
    problem(session.post("run", goal="More"), 409, "control-not-held")
    problem(act(session, "answer", asked), 409, "control-not-held")
    session.set_controller("agent")
    turn = ok(act(session, "answer", asked))
    session.set_controller("human")
    problem(act(session, "steer", turn), 409, "control-not-held")
    assert read(session, ok(act(session, "cancel", turn)))["state"] == "canceled"


def test_the_first_run_fixes_the_generation(http, any_session):
    any_session.run()
    other = f"/v{3 - any_session.generation}/sessions/main/agent"
    body = {"goal": "g", "turn_id": "t", "request_id": "r", "answer": "a", "text": "t"}
    posts = [http.post(f"{other}/{a}", json=body) for a in ("run", "answer", "steer", "cancel")]
    reads = [http.get(other + path) for path in ("", "/turns", "/events", "/events/page")]
    for response in (*posts, *reads, http.post(f"{other}/reset")):
        assert f"/v{any_session.generation}" in problem(response, 409, "stale-task")


def test_a_sessions_token_reads_but_does_not_act(http, session, asked):
    headers = bearer(session.token)
    for path in ("", "/turns", f"/turns/{asked['turn_id']}", "/events/page"):
        ok(http.get(session.agent + path, headers=headers))
    for action in ("run", "answer", "steer", "cancel", "reset"):
        problem(http.post(f"{session.agent}/{action}", headers=headers), 403, "forbidden")


def test_bad_input_names_the_field(session, asked):
    turn = f"/turns/{asked['turn_id']}"
    for field, response in (
        ("context", session.post("run", goal="g", context={"a": 1})),
        ("turn_id", session.post("cancel")),
        ("answer", act(session, "answer", asked, answer=" ")),
        ("wait_seconds", session.get(turn, wait_seconds=26)),
        ("wait_seconds", session.get(turn, wait_seconds="soon")),
        ("frames", session.get("/events", frames="some")),
    ):
        assert f"`{field}`" in problem(response, 400, "invalid-field")
    assert read(session, asked) == asked


def test_a_known_key_gets_its_turn_as_it_is_now_whatever_the_body(project, session):
    project.add_scenario("held", HOLD)
    turn = ok(keyed(session, "a", "[scenario:held]"), 202)
    assert ok(keyed(session, "a", "[scenario:unknown]"), 202)["turn_id"] == turn["turn_id"]
    problem(keyed(session, "b"), 409, "session-busy")

    project.open_gate("go")
    ended = read(session, turn)
    assert ok(keyed(session, "b"), 202)["turn_id"] != turn["turn_id"]  # refused, so not recorded
    session.set_controller("human")
    assert ok(keyed(session, "a"), 202) == ended
    assert ok(keyed(Session(project, "other", 2), "a"), 202)["state"] == "running"


def test_a_lost_run_is_resent_under_its_key(project, session):
    with pytest.raises(CUT):
        keyed(session, "k", "[scenario:lost-run-response]")
    turn = ok(keyed(session, "k", "[scenario:lost-run-response]"), 202)
    assert [t["turn_id"] for t in ok(session.get("/turns"))["turns"]] == [turn["turn_id"]]
    runs = project.journal(operation="agent.run")
    assert [(e["outcome"], e["fault"]) for e in runs] == [
        ("lost", "lose_response"),
        ("answered", None),
    ]
    assert project.audit() == []


@pytest.mark.parametrize(
    ("scenario", "release", "state"),
    [
        (HOLD, lambda session: session.project.open_gate("go"), "completed"),
        ("steps: [hold: go, ask: Q]", lambda s: s.project.open_gate("go"), "needs_input"),
        (HOLD, lambda session: session.project.incident("restart_services"), "failed"),
        (
            HOLD,
            lambda session: session.post("cancel", turn_id=session.status()["turn"]["turn_id"]),
            "canceled",
        ),
    ],
)
def test_a_wait_is_held_until_the_turn_ends(project, session, scenario, release, state):
    turn = session.start(scenario)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(read, session, turn, 25)
        project.journal(operation="agent.wait", count=1, timeout="10s")
        project.advance("1m")  # the hold is in real time
        assert project.journal(operation="agent.wait")[0]["outcome"] == "open"
        release(session)
        assert held.result(10)["state"] == state


def test_a_wait_that_runs_out_succeeds(session):
    assert read(session, session.start(HOLD), 1)["state"] == "running"


def test_secrets_stay_out_of_turns_events_and_the_journal(project, session):
    scenario = """
    steps:
      - visit: https://example.com/{{ secrets.A }}
      - write: {path: "{{ secrets.A }}.txt", text: x}
      - ask: Is it {{ secrets.A }}?
      - wait_for_steer:
      - shell: echo steered-secret
    result: {summary: "{{ answer }} {{ steers[0] }}", artifacts: ["{{ secrets.A }}.txt"]}
    """
    first = read(session, session.start(scenario, secrets={"A": "first-secret"}))
    reply = {"answer": "no, answered-secret", "secrets": {"B": "answered-secret"}}
    second = ok(act(session, "answer", first, **reply))
    ok(act(session, "steer", second, text="steered-secret", secrets={"C": "steered-secret"}))
    assert first["result"]["summary"] == "Is it $A?"
    assert read(session, second)["result"]["summary"] == "no, $B $C"

    project.incident("restart_services")  # which forgets the secrets
    assert ok(act(session, "answer", first, **reply))["turn_id"] == second["turn_id"]
    shown = json.dumps([ok(session.get("/turns")), session.history(), project.journal()])
    assert "-secret" not in shown


def author_events(session, started):
    path = f"/v2/sessions/main/skills/author/{started['author_session']}/events"
    with stream(session.http, path, headers=bearer(session.token)) as events:
        return list(events)


def test_learning_teaching_and_refining(http, session):
    def author(action, **body):
        started = ok(http.post(f"/v2/sessions/main/{action}", json=body), 202)
        events = author_events(session, started)
        assert types(events).count("result") == 1
        assert {event["task_id"] for event in events} == {started["task_id"]}
        assert "terminal" not in events[-1] and "status" not in events[-1]["payload"]
        assert events[-1]["payload"]["terminal_reason"] == "draft_registered"
        return started, events[-1]["payload"]["author"]

    session.play("learn: {name: filing}")
    before = session.history()
    draft = author("learn")[1]["draft"]
    assert (draft["name"], draft["version"]) == ("filing", 1)
    assert author("refine", name="filing", version=1, guidance="Less")[1]["draft"]["version"] == 2
    assert session.history() == before

    session.set_controller("human")
    session.set_controller("agent")
    started, taught = author("teach", goal="File it")
    assert taught["handoff_id"] == started["handoff_id"]


def test_canceling_an_author_run(http, session):
    session.play("learn: {takes: 1m}")
    started = ok(http.post("/v2/sessions/main/learn"), 202)
    problem(http.post("/v2/sessions/main/learn"), 409, "author-in-flight")
    ok(http.post(f"/v2/sessions/main/skills/author/{started['author_session']}/cancel"), 202)
    assert author_events(session, started)[-1]["payload"]["terminal_reason"] == "canceled"
