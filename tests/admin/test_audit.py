import re
from contextlib import suppress

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import CUT, Session, admin, ok, serving, stream
from tests.support.wire import fired, leave_unanswered, raw_request

ERRORS = {"blind-run-retry", "secret-in-text"}
SECRETS = {"PASSWORD": "hunter2-correct-horse"}


def found(project):
    return [finding["rule"] for finding in project.audit()]


def send_run(session, key=None):
    """Whatever comes of it."""
    headers = {"Idempotency-Key": key} if key else {}
    with suppress(httpx.TransportError):
        session.http.post(f"{session.agent}/run", json={"goal": "Pay"}, headers=headers)
    session.project.advance(0)


def turn_id(session):
    return ok(session.get("/turns"))["turns"][-1]["turn_id"]


def pin(session):
    return {"turn_id" if session.generation == 2 else "expected_turn_id": turn_id(session)}


# Each story is told twice: by a careless client and by a correct one.


def blind_run_retry(session, careless):
    session.project.fault("agent.run", "lose_response")
    send_run(session)
    if not careless:
        session.status()
    send_run(session)


def secret_in_text(session, careless):
    session.run(f"Sign in with {SECRETS['PASSWORD'] if careless else '$PASSWORD'}", secrets=SECRETS)


def blind_exec_retry(session, careless):
    session.project.fault("exec", "drop_stream", after_events=1)
    with pytest.raises(CUT):
        session.sh("echo paid >>ledger")
    if not careless:
        session.sh("ls")
    session.sh("echo paid >>ledger")


def resume_without_cursor(session, careless):
    session.project.fault("agent.events", "drop_stream", after_events=2)
    session.run()
    with pytest.raises(CUT):
        session.follow()
    with session.stream(None if careless else session.cursor) as events:
        events.until("result")


def stale_cursor(session, careless):
    session.run()
    first = session.follow()
    session.run()
    with session.stream(first[-2 if careless else -1]["event_id"]) as events:
        events.until("result")


def unpinned_steer(session, careless):
    session.run("[scenario:steerable]")
    session.post("steer", text="Use Q4", **({} if careless else pin(session)))


def unsaved_artifacts(session, careless):
    session.run("[scenario:find-report]")
    session.follow()
    [artifact] = session.artifacts()
    if not careless:
        session.http.get(f"{session.v1}/artifacts/{artifact['id']}")
    ok(session.http.delete(session.root))


def too_many_sessions(session, careless):
    for name in "abcd":
        extra = Session(session.project, name)
        if not careless and name in "ab":
            ok(session.http.delete(extra.root))


def unused_fault(session, careless):
    session.project.fault("agent.steer" if careless else "agent.run", "delay", by="1ms")
    session.run()


STORIES = {
    story.__name__.replace("_", "-"): story
    for story in (
        blind_run_retry,
        secret_in_text,
        blind_exec_retry,
        resume_without_cursor,
        stale_cursor,
        unpinned_steer,
        unsaved_artifacts,
        too_many_sessions,
        unused_fault,
    )
}


@pytest.mark.parametrize("rule", STORIES)
def test_a_careless_client_is_found_out(project, any_session, rule):
    STORIES[rule](any_session, careless=True)
    refused = rule == "unpinned-steer" and any_session.generation == 2  # so it costs nothing
    expected = [] if refused else [(rule, "error" if rule in ERRORS else "warning")]
    assert [(finding["rule"], finding["severity"]) for finding in project.audit()] == expected


@pytest.mark.parametrize("rule", STORIES)
def test_a_correct_client_is_not(project, any_session, rule):
    STORIES[rule](any_session, careless=False)
    assert found(project) == []


@pytest.mark.parametrize("query", ["", "?expected_task_id=", "?expected_task_id={task_id}"])
def test_a_v2_reset_without_its_task_id_works_and_is_a_warning(project, any_session, query):
    any_session.play("steps: []")
    ok(any_session.post("reset" + query.format(**any_session.status())))
    is_mistake = any_session.generation == 2 and "{" not in query
    expected = [("unpinned-reset", "warning")] if is_mistake else []
    expected += [("unknown-field", "warning")] if any_session.generation == 1 and query else []
    assert [(finding["rule"], finding["severity"]) for finding in project.audit()] == expected


def test_serve_logs_each_finding():
    with serving("--quiet") as process, MockComputer.connect(process.url) as server:
        for story in STORIES.values():
            project = server.project(clock="manual")
            story(Session(project), careless=True)
            project.delete()
        process.terminate()
        log, _ = process.communicate()
    assert re.findall(r"Audit (?:error|warning) ([a-z-]+)", log) == list(STORIES)
    assert SECRETS["PASSWORD"] not in log


def test_a_finding_points_into_the_journal_and_names_the_fix(project, any_session):
    blind_run_retry(any_session, careless=True)
    [finding] = project.audit()
    runs = [entry["seq"] for entry in project.journal(operation="agent.run")]
    assert (finding["session"], finding["requests"]) == ("main", runs)
    assert ("Idempotency-Key" in finding["message"]) == (any_session.generation == 2)


@pytest.mark.parametrize(
    ("rule", "is_blind"),
    [
        ({"effect": "lose_request"}, True),
        ({"effect": "hang"}, True),
        ({"effect": "delay", "by": "1h"}, True),
        ({"effect": "truncate", "after_bytes": 3}, True),
        ({"effect": "error", "status": 408}, True),
        ({"effect": "error", "status": 504, "applied": True}, True),
        ({"effect": "error", "status": 429}, False),
        ({"effect": "error", "problem": "agent-admission-unavailable"}, False),
    ],
    ids=str,
)
def test_which_answers_are_indefinite(project, session, rule, is_blind):
    project.fault("agent.run", **rule)
    if rule["effect"] in ("hang", "delay"):
        leave_unanswered(project, "agent.run", "POST", f"{session.agent}/run", {"goal": "Pay"})
        project.advance(0)
    else:
        send_run(session)
    send_run(session)
    assert found(project) == ["blind-run-retry"] * is_blind


def test_a_different_goal_after_a_lost_run_is_no_retry(project, any_session):
    project.fault("agent.run", "lose_response")
    send_run(any_session)
    any_session.run("Send the report")
    project.advance(0)
    assert found(project) == []
    send_run(any_session)
    assert found(project) == ["blind-run-retry"]


def test_a_hanging_run_counts_though_its_connection_stays_open(project, session):
    project.fault("agent.run", "hang")
    with raw_request(project, "POST", f"{session.agent}/run", {"goal": "Pay"}):
        project.journal(operation="agent.run", count=1)
        send_run(session)
        send_run(session)
    assert found(project) == ["blind-run-retry"]


@pytest.mark.parametrize("look", ["", "/result", "/turns", "/events", "/events/page"])
def test_any_look_will_do_even_a_refused_one(project, session, look):
    project.fault("agent.run", "lose_request")
    send_run(session)
    session.get(look)
    send_run(session)
    assert found(project) == []


@pytest.mark.parametrize("look", ["before", "elsewhere", "lost"])
def test_a_look_that_shows_nothing_will_not(project, session, look):
    project.fault("agent.run", "lose_response")
    if look == "before":
        session.get("/turns")
    send_run(session)
    if look == "elsewhere":
        Session(project, "other").get("/turns")
    if look == "lost":
        project.fault("agent.turns", "lose_response")
        with pytest.raises(CUT):
            session.get("/turns")
    send_run(session)
    assert found(project) == ["blind-run-retry"]


@pytest.mark.parametrize("effect", ["lose_response", "lose_request"])
def test_an_open_stream_is_a_look_once_it_delivers_an_event(project, any_session, effect):
    any_session.run()
    any_session.follow()
    project.fault("agent.run", effect)
    with any_session.stream(any_session.cursor) as events:
        send_run(any_session)
        if effect == "lose_response":
            events.until("result")
        send_run(any_session)
    assert found(project) == ["blind-run-retry"] * (effect == "lose_request")


@pytest.mark.parametrize("second_key", ["one", "two"])
def test_only_v2_may_resend_under_the_same_key(project, any_session, second_key):
    project.fault("agent.run", "lose_response")
    send_run(any_session, "one")
    send_run(any_session, second_key)
    safe = (any_session.generation, second_key) == (2, "one")
    assert found(project) == ([] if safe else ["blind-run-retry"])


@pytest.mark.parametrize("place", ["context", "steer", "answer"])
def test_a_secret_is_found_in_any_text_and_never_shown(project, any_session, place):
    leak = f"It is {SECRETS['PASSWORD']}."
    context = leak if place == "context" else ""
    any_session.run("[scenario:question]", context=context, secrets=SECRETS)
    question = any_session.follow()[-1]
    if place != "context":
        fields = {"text" if place == "steer" else "answer": leak, **pin(any_session)}
        if place == "answer" and any_session.generation == 1:
            fields["request_id"] = question["payload"]["request_id"]
        any_session.post(place, **fields)
    [finding] = project.audit()
    assert (finding["rule"], "$PASSWORD" in finding["message"]) == ("secret-in-text", True)
    assert SECRETS["PASSWORD"] not in str(finding)


def test_a_command_may_be_repeated_after_it_has_ended(project, session):
    assert session.sh("echo again") == session.sh("echo again")
    assert found(project) == []


def test_a_stream_that_was_left_or_delivered_nothing_needs_no_cursor(project, session):
    session.run("[scenario:question]")
    project.fault("agent.events", "drop_stream")
    with pytest.raises(CUT):
        session.get("/events")
    for _ in range(2):
        with session.stream() as events:
            events.until("needs_input")
    assert found(project) == []


def test_the_control_stream_needs_its_cursor_too(project, session):
    project.fault("control.events", "drop_stream", after_events=1)
    path = f"{session.v1}/control/events"
    with stream(session.http, path) as events, pytest.raises(CUT):
        session.set_controller("human")
        list(events)
    with stream(session.http, path):
        assert found(project) == ["resume-without-cursor"]


@pytest.mark.parametrize("path", ["artifacts/zip", "files?path=customer-report.md"])
@pytest.mark.parametrize("is_cut", [False, True])
def test_an_output_may_be_saved_zipped_or_as_a_file_but_whole(project, session, path, is_cut):
    session.run("[scenario:find-report]")
    session.follow()
    ok(session.http.post(f"{session.v1}/artifacts?filename=input.txt", content=b"mine"))
    if is_cut:
        project.fault("*", "truncate", after_bytes=5)
    with suppress(*CUT):
        session.http.get(f"{session.v1}/{path}")
    ok(session.http.delete(session.root))
    assert found(project) == ["unsaved-artifacts"] * is_cut


def test_stopping_a_computer_with_an_unread_download(project, session):
    project.incident("download", session="main", filename="invoice.csv", text="1")
    key = {"Authorization": f"Bearer {project.api_key}"}
    token = ok(session.http.post("/v1/control-token", headers=key))["token"]
    sandbox = ok(admin(project, "GET"))["computer"]["sandbox_id"]
    ok(session.http.delete(f"/sandboxes/{sandbox}", headers={"Authorization": f"Bearer {token}"}))
    [finding] = project.audit()
    assert (finding["rule"], "invoice.csv" in finding["message"]) == ("unsaved-artifacts", True)


def test_a_lost_sandbox_and_a_scenarios_unused_fault_are_not_the_clients_doing(project, session):
    session.play("faults: [{operation: agent.steer, effect: hang}]")
    project.incident("download", session="main", filename="invoice.csv", text="1")
    assert found(project) == []
    project.incident("lose_sandbox")
    assert found(project) == []


@pytest.mark.parametrize(
    "failure",
    [{"status": 502}, {"status": 504, "applied": True}, {"status": 429}, {"problem": "internal"}],
    ids=str,
)
@pytest.mark.parametrize(("operation", "path"), [("agent.status", ""), ("agent.events", "/events")])
def test_a_look_that_failed_is_no_look(project, any_session, failure, operation, path):
    project.fault("agent.run", "lose_response")
    project.fault(operation, "error", **failure)
    send_run(any_session)
    assert any_session.get(path).status_code >= 429
    send_run(any_session)
    assert found(project) == ["blind-run-retry"]


@pytest.mark.parametrize(
    ("effect", "options", "told"),
    [
        ("drop_stream", {"after_events": 99}, "`after_events`"),
        ("stall_stream", {"after_events": 99}, "`after_events`"),
        ("truncate", {"after_bytes": 99_999}, "`after_bytes`"),
        ("fragment", {"bytes": 99_999}, "`bytes`"),
        ("rewind_stream", {}, "cursor"),
    ],
)
def test_a_fault_that_changed_nothing_is_unused(project, session, effect, options, told):
    session.run()
    project.fault("agent.events", effect, **options)
    assert "event: result" in session.get("/events").text
    [finding] = project.audit()
    assert (finding["rule"], told in finding["message"]) == ("unused-fault", True)
    assert (fired(project), project.journal()[-1]["fault"]) == ([0], None)


def test_a_stream_fault_on_a_refusal_is_unused(project, session):
    project.fault("agent.events", "duplicate_events")
    assert session.get("/events").status_code == 404
    assert found(project) == ["unused-fault"]


def test_a_rule_behind_an_older_one_is_told_how_to_get_its_turn(project, http):
    for status in (502, 503):
        project.fault("sessions.list", "error", status=status)
    assert [http.get("/sessions").status_code for _ in range(2)] == [502, 200]
    [finding] = project.audit()
    assert re.search("An older rule was applied.*`skip: 1`", finding["message"])


@pytest.mark.parametrize(
    ("value", "goal", "is_leak"),
    [
        ("admin", "Open the administration page", False),
        ("password", "Reset the passwords", False),
        ("2024", "Find order 1202455", False),
        ("KEY", "Use $KEY", False),
        ("admin", "Sign in as admin.", True),
        ("admin", "用admin登录", True),
        ("2024", "The PIN is 2024", True),
        ("s3cr3t-t0ken", "Open https://a.example/xs3cr3t-t0kenx", True),
    ],
)
def test_a_plain_secret_counts_only_as_a_whole_word(project, session, value, goal, is_leak):
    session.run(goal, secrets={"KEY": value})
    assert found(project) == ["secret-in-text"] * is_leak
