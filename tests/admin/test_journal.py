import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mock_computer.history import project as history
from tests.support import CUT, Session, admin, bearer, ok, problem
from tests.support.data_host import half_sent

SECRET = 'p@ss"w0rd!\\'


def test_an_entry_tells_what_was_asked_and_what_came_of_it(project, session):
    project.advance("5s")
    session.run("Ask [scenario:question]")
    session.post("run", goal="Again")
    accepted, refused = project.journal(operation="agent.run")
    assert accepted == {
        "seq": 2,
        "at": "2026-01-01T00:00:05Z",
        "operation": "agent.run",
        "method": "POST",
        "path": "/v1/sessions/main/agent/run",
        "session": "main",
        "request": {"goal": "Ask [scenario:question]"},
        "status": 202,
        "problem": None,
        "fault": None,
        "scenario": "question",
        "outcome": "answered",
    }
    assert (refused["status"], refused["problem"], refused["scenario"]) == (
        409,
        "session-busy",
        None,
    )


def test_a_stream_is_open_from_its_arrival(project, session):
    session.run("[scenario:question]")
    with session.stream() as events:
        events.until("needs_input")
        assert project.journal()[-1]["outcome"] == "open"
        session.post("cancel")
        list(events)
    assert project.journal(operation="agent.events")[0]["outcome"] == "answered"


@pytest.mark.parametrize(("effect", "status"), [("lose_response", 202), ("lose_request", None)])
def test_a_lost_exchange_shows_its_fault(project, session, effect, status):
    project.fault("agent.run", effect)
    with pytest.raises(CUT):
        session.run()
    entry = project.journal()[-1]
    assert (entry["fault"], entry["status"], entry["outcome"]) == (effect, status, "lost")


def test_mistakes_are_journaled_where_a_credential_tells_whose_they_are(project, http):
    http.get("/v1/sesions")
    http.get("/sessions", headers=bearer(project.api_key))
    http.post("/sessions", content="{")
    seen = [(entry["operation"], entry["problem"]) for entry in project.journal()]
    assert seen == [
        (None, "not-found"),
        ("sessions.list", "unauthorized"),
        ("sessions.create", "malformed-json"),
    ]


def test_filters_pick_by_operation_and_session(project, session):
    Session(project, "other").run()
    session.run()
    session.status()
    assert [entry["seq"] for entry in project.journal(operation="agent.*", session="main")] == [
        4,
        5,
    ]
    assert [entry["seq"] for entry in project.journal(session="other")] == [2, 3]
    detail = problem(admin(project, "GET", "/journal?operation=agent.rnu"), 400, "invalid-field")
    assert "`agent.run`" in detail


def test_waiting_ends_with_the_matches_or_with_the_timeout(project, session):
    assert project.journal(operation="agent.run", count=1, timeout="10ms") == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(project.journal, operation="agent.status", count=2, timeout="1m")
        session.get()
        assert not waiting.done()
        session.get()
        assert len(waiting.result(10)) == 2


@pytest.mark.parametrize(
    "body",
    [
        {"goal": f"use {SECRET}", "context": {SECRET: [SECRET]}, "secrets": {"KEY": SECRET}},
        {"goal": f"use {SECRET}", "secrets": {"PINE_KEY": SECRET}},
        {"goal": "x" * 1995 + SECRET, "secrets": {"KEY": SECRET}},
        {"goal": "go", "secrets": [SECRET]},
        {"goal": "go", "secrets": SECRET},
        {"goal": "go", "secrets": {"KEY": {"value": SECRET}}},
    ],
    ids=["accepted", "refused", "at the clip", "a list", "a text", "nested"],
)
def test_no_secret_is_kept(project, session, body):
    session.post("run", **body)
    assert "p@ss" not in admin(project, "GET", "/journal").text


def test_a_secret_is_masked_in_later_requests(project, session):
    session.run(secrets={"KEY": SECRET})
    session.exec_events(f"echo '{SECRET}'")
    run, command = project.journal()[1:]
    assert run["request"]["secrets"] == {"KEY": "***"}
    assert command["request"] == {"command": "echo '$KEY'"}


def test_tokens_are_masked(project, session):
    control = ok(project.http.post("/v1/control-token", headers=bearer(project.api_key)))["token"]
    session.run(f"{project.token} {session.token} {project.api_key} {control}")
    assert project.journal()[-1]["request"] == {"goal": "ct_*** ps_*** pk_*** ***"}


@pytest.mark.parametrize("context", ["x" * 500_000, list(range(50_000))], ids=["text", "list"])
def test_a_long_body_is_clipped(project, session, context):
    session.run(context=context)
    text = admin(project, "GET", "/journal").text
    assert len(text) < 10_000
    assert "(clipped)" in text


def test_only_the_latest_requests_are_kept(server, monkeypatch):
    assert history.MAX_REQUESTS == 10_000
    monkeypatch.setattr(history, "MAX_REQUESTS", 3)
    project = server.project()
    for _ in range(5):
        project.http.get("/sessions")
    page = ok(admin(project, "GET", "/journal"))
    assert ([entry["seq"] for entry in page["requests"]], page["dropped"]) == ([3, 4, 5], 2)
    project.delete()


def test_a_secret_is_masked_in_a_request_whose_token_is_refused(project, session):
    session.run(secrets={"KEY": SECRET})
    project.incident("reject_tokens")
    problem(session.post("steer", text=SECRET), 401, "unauthorized")
    assert project.journal()[-1]["request"] == {"text": "$KEY"}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/downloads/orphans/dl_1/claim", {"session_name": "main", "filename": SECRET}),
        ("/v1/artifacts/links", {"path": SECRET}),
        ("/sessions", {"label": SECRET}),
        ("/v1/sessions/mian/agent/steer", {"text": SECRET}),
    ],
    ids=["claim", "link", "label", "misspelt session"],
)
def test_a_secret_is_masked_in_requests_that_reach_no_session(project, http, session, path, body):
    session.run(secrets={"KEY": SECRET})
    http.post(path, json=body)
    assert "$KEY" in project.journal()[-1]["request"].values()
    assert "p@ss" not in admin(project, "GET", "/journal").text


@pytest.mark.parametrize("loss", ["destroy", "restart_services", "lose_sandbox"])
def test_a_secret_that_is_lost_while_a_body_arrives_is_masked_in_it(project, session, loss):
    session.run(secrets={"KEY": SECRET})
    body = json.dumps({"text": SECRET}).encode()
    with half_sent(project, f"POST {session.agent}/steer", len(body)) as finish:
        if loss == "destroy":
            ok(session.http.delete(session.root))
        else:
            project.incident(loss)
        finish(body)
    assert project.journal(operation="agent.steer")[0]["request"] == {"text": "$KEY"}


def test_a_secret_within_a_sessions_name_hides_it_from_no_fault_or_filter(project, http, session):
    session.run(secrets={"USER": "mai"})
    project.fault("agent.status", "error", status=502, session="main")
    project.fault("sessions.create", "error", status=504, session="mail")
    assert session.get().status_code == 502
    assert http.post("/sessions", json={"name": "mail"}).status_code == 504
    operations = [entry["operation"] for entry in project.journal(session="main")]
    assert operations == ["sessions.create", "agent.run", "agent.status"]


@pytest.mark.parametrize("secrets", [{"PIN": 48213377}, [{"name": "PIN", "value": "48213377"}]])
def test_a_mistyped_secret_is_masked_in_the_goal_too(project, session, secrets):
    problem(session.post("run", goal="Use 48213377", secrets=secrets), 400, "invalid-field")
    assert "48213377" not in admin(project, "GET", "/journal").text
