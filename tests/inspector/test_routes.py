"""The inspector's private routes, over plain HTTP."""

import json
import re
from contextlib import suppress
from typing import get_args

import httpx
import pytest

from mock_computer import MockComputer
from mock_computer.admin.controls import Incident
from mock_computer.domain.operations import STREAMS
from mock_computer.inspector.vocabulary import INCIDENTS
from tests.support import CUT, ROOT, Session, admin, bearer, eventually, ok, problem, types
from tests.support.watching import Watcher, overview

THREE_STEPS = "steps: [step: one, step: two, step: three]"
STATIC = ROOT / "mock_computer/inspector/static"


@pytest.fixture
def watcher(project):
    """Comes after the fixture that makes the session."""
    return Watcher(project, "main")


def operations(page):
    return [row["operation"] for row in page["requests"]]


@pytest.mark.parametrize("path", ["/", "/__mock/ui", "/__mock/ui/", "/__mock/ui/icon.svg"])
def test_pages_come_with_a_strict_policy(http, path):
    response = http.get(path)
    policy = response.headers["content-security-policy"]
    assert response.status_code == 200
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "blob:" not in policy


def test_every_file_that_the_pages_name_is_served(http):
    waiting, seen = ["home.html", "index.html"], set()
    while waiting:
        seen.add(name := waiting.pop())
        response = http.get(f"/__mock/ui/{name}")
        assert response.status_code == 200, name
        waiting += set(re.findall(r'"(?:\./|/__mock/ui/)([\w.-]+)"', response.text)) - seen
    assert seen == {file.name for file in STATIC.iterdir()}


@pytest.mark.parametrize("name", ["missing.js", "..%2Fpages.py", "%2E%2E", "%00.js"])
def test_nothing_else_is_served(http, name):
    problem(http.get(f"/__mock/ui/{name}"), 404, "not-found")


def test_with_a_key_only_the_pages_are_public():
    with MockComputer(api_key="pk_sesame") as server, httpx.Client(base_url=server.url) as http:
        assert http.get("/__mock/ui").status_code == 200
        project = "/__mock/internal/histories/any"
        session = f"{project}/sessions/1"
        for path in ("/__mock/internal/overview", f"{project}/status", f"{session}/file?path=a"):
            problem(http.get(path), 401, "unauthorized")
        for path in (f"{project}/sessions", f"{session}/run"):
            problem(http.post(path), 401, "unauthorized")
        assert ok(http.get("/__mock/internal/overview", headers=bearer("pk_sesame")))["projects"]


def test_the_overview_lists_sessions_with_their_states(project):
    Session(project, "resting")
    Session(project, "busy").start("steps: [hold: go]")
    Session(project, "curious", 2).play("steps: [ask: Why]")
    Session(project, "held").set_controller("human")
    projects = overview(project.http)["projects"]
    (sessions,) = [listed["sessions"] for listed in projects if listed["project"] == project.id]
    states = {session["name"]: session["state"] for session in sessions}
    assert states == {"resting": "idle", "busy": "running", "curious": "asking", "held": "human"}


def test_the_feed_spells_events_as_the_client_gets_them(any_session, watcher):
    any_session.run("Total it [scenario:report]")
    history, rows = any_session.history(), watcher.news()["events"]
    assert [(row["id"], row["type"]) for row in rows] == [
        (event["event_id"], event["type"]) for event in history
    ]
    for row, event in zip(rows, history, strict=True):
        shown = ok(watcher.get(f"events/{row['id']}"))
        if row.get("picture"):
            assert shown["picture"] == "data:{media_type};base64,{data}".format(**event["payload"])
        else:
            assert json.loads(shown["json"]) == event
    assert rows[0]["turn"] == {"number": 1, "scenario": "report"}
    assert (rows[-1]["label"], rows[-1]["status"]) == ("completed", "ok")
    (picture,) = [row for row in rows if row.get("picture")]
    assert len(str(picture)) < 200
    problem(watcher.get("events/2"), 404, "not-found")  # it falls in a gap


@pytest.mark.parametrize("payload", ["null", "[1]", "{text: 5}", "{media_type: image/png}"])
def test_any_emitted_payload_gets_a_row(session, watcher, payload):
    session.play(f"steps: [emit: {{type: odd, payload: {payload}}}]")
    (row,) = [row for row in watcher.news()["events"] if row["type"] == "odd"]
    assert row["gist"] and "picture" not in row


def test_the_feed_gives_only_what_is_new(project, session, watcher):
    session.start("steps: [step: before, hold: go, step: after]")
    first = watcher.news()
    assert operations(first) == ["sessions.create", "agent.run"]
    assert first["session"]["turn"]["gate"] == "go"
    assert watcher.status()["controls"]["awaited_gates"] == ["go"]
    quiet = watcher.news()
    assert (quiet["events"], quiet["requests"]) == ([], [])

    session.status()
    project.open_gate("go")
    second = watcher.news()
    assert second["events"][0]["gist"] == "after"
    assert [row["after_event"] for row in second["requests"]] == [first["events"][-1]["id"]]


def test_the_gate_that_is_offered_is_the_one_that_opens_the_way(project, session, watcher):
    session.start("steps: [hold: invoice]", secrets={"WORD": "gate"})
    assert watcher.turn()["gate"] == "invoice"
    project.open_gate("invoice")
    assert session.follow()[-1]["type"] == "result"
    assert watcher.status()["controls"]["awaited_gates"] == []


def test_an_open_request_is_reported_until_it_ends(project, session, watcher):
    session.start("steps: [hold: go]")
    with session.stream() as events:
        events.until("status")
        assert watcher.news()["requests"][-1]["outcome"] == "open"
        project.open_gate("go")
        total = 2 + len(list(events))
    (row,) = watcher.news()["requests"]
    assert (row["outcome"], row["stream"]) == ("answered", {"cursor": None, "events": total})
    eventually(lambda: watcher.news()["requests"] == [])  # its handler can outlive the answer


def test_a_long_log_comes_in_pages(session, watcher):
    session.start("steps: [{repeat: 3000, steps: [step: again]}]")
    first, second = watcher.news(), watcher.news()
    assert (first["more"], second["more"]) == (True, False)
    ids = [row["id"] for row in first["events"] + second["events"]]
    assert ids == [event["event_id"] for event in session.history()]


def test_a_session_has_its_own_requests_and_the_project_has_all(project, session):
    ok(project.http.delete(session.root))
    successor = Session(project)
    Session(project, "other")
    ok(project.http.get("/sessions"))
    project.incident("reject_tokens")
    assert successor.get().status_code == 401
    assert [(row["seq"], row["status"]) for row in Watcher(project, "main").news()["requests"]] == [
        (3, 201),
        (6, 401),
    ]
    named = [row["session"] for row in Watcher(project).news()["requests"]]
    assert named == ["main", "main", "main", "other", None, "main"]


@pytest.mark.mock_computer(gaps=False)
@pytest.mark.parametrize(
    ("fault", "cursor", "expected"),
    [
        (None, None, []),
        (None, 4, [("redelivered", 4, 4, 1)]),
        ({"effect": "rewind_stream", "events": 3}, 4, [("rewound", 2, 4, 3)]),
        ({"effect": "duplicate_events"}, None, [("duplicated", 1, 7, 7)]),
        ({"effect": "duplicate_events"}, 4, [("redelivered", 4, 4, 1), ("duplicated", 4, 7, 4)]),
        ({"effect": "truncate", "after_bytes": 10}, 4, []),
    ],
)
def test_repeats_are_those_that_reached_the_client(
    project, session, watcher, fault, cursor, expected
):
    session.play(THREE_STEPS)
    if fault:
        project.fault("agent.events", **fault)
    got = []
    with suppress(*CUT), session.stream(cursor) as events:
        got.extend(event["event_id"] for event in events)
    assert watcher.repeats() == expected
    fresh = {event_id for event_id in got if event_id > (cursor or 0)}
    assert sum(run[3] for run in expected) == len(got) - len(fresh)


@pytest.mark.mock_computer(gaps=False)
def test_frames_that_a_client_declined_are_no_repeats(project, session_v2, watcher):
    session_v2.play("steps: [screenshot: , step: looked]")
    project.fault("agent.events", "rewind_stream")
    with session_v2.stream(4, params={"frames": "none"}) as events:
        assert [event["event_id"] for event in events.until("result")] == [1, 2, 4, 5]
    assert watcher.repeats() == [("rewound", 1, 4, 3)]


def test_requests_keep_their_numbers_once_the_journal_drops_some(server, monkeypatch):
    monkeypatch.setattr("mock_computer.history.project.MAX_REQUESTS", 2)
    project = server.project()
    for name in ("a", "b", "c"):
        Session(project, name)
    watcher = Watcher(project)
    page = watcher.news()
    assert (page["dropped"], [row["seq"] for row in page["requests"]]) == (1, [2, 3])
    assert ok(watcher.get("requests/2"))["session"] == "b"
    problem(watcher.get("requests/1"), 404, "not-found")
    project.delete()


def test_no_secret_reaches_the_timeline(project, any_session, watcher):
    any_session.play("steps: [step: '{{ goal }}']", "Sign in with hunter2 ")  # not yet a secret
    any_session.run("[scenario:secret-leak]", secrets={"PASSWORD": "hunter2"})
    page = watcher.news()
    shown = [page, Watcher(project).news(), watcher.status()]
    shown += [ok(watcher.get(f"events/{row['id']}")) for row in page["events"]]
    shown += [watcher.request(row["seq"]) for row in page["requests"]]
    assert "hunter2" not in str(shown)
    assert page["events"][0]["gist"].startswith("Sign in with $PASSWORD")


def test_a_one_letter_secret_leaves_rows_and_questions_usable(any_session, watcher):
    any_session.play("steps: [screenshot: , ask: Why]", secrets={"X": "a"})
    page = watcher.news()
    assert sum("picture" in row for row in page["events"]) == 1
    turn = page["session"]["turn"]
    ok(watcher.post("answer", text="So", turn_id=turn["id"], question_id=turn["question"]["id"]))
    assert watcher.news()["events"][-1]["status"] == "ok"


def test_watching_changes_nothing(project, session, watcher):
    session.run("[scenario:report]")
    session.follow()
    project.advance("1m")
    active_at = ok(project.http.get(session.root))["session"]["last_active_at"]
    project.fault("*", "error", status=503, times="always")
    journal, audit = project.journal(), project.audit()

    page, listing = watcher.news(), ok(watcher.get("files"))
    ok(watcher.get(f"events/{page['events'][0]['id']}"))
    assert watcher.get(f"artifacts/{listing['artifacts'][0]['id']}").text.startswith("quarter")
    assert watcher.get("file", path="out/report.csv").text.startswith("quarter")
    for path in ("/", "/__mock/ui", "/__mock/ui/main.js", "/__mock/internal/overview"):
        assert project.http.get(path).status_code == 200

    assert [fault["fired"] for fault in watcher.status()["faults"]] == [0]
    assert (project.journal(), project.audit()) == (journal, audit)
    ok(admin(project, "DELETE", "/faults"))
    assert ok(project.http.get(session.root))["session"]["last_active_at"] == active_at
    ok(project.http.delete(session.root))
    assert [finding["rule"] for finding in project.audit()] == ["unsaved-artifacts"]


def test_a_person_can_run_answer_steer_and_cancel(project, any_session, watcher):
    project.add_scenario("talk", "steps: [ask: Which, wait_for_steer: , hold: never]")
    journal = project.journal()
    ok(watcher.post("run", text="[scenario:talk]", generation=any_session.generation))
    turn = watcher.turn()
    assert (turn["waiting_for"], turn["question"]["text"]) == ("an answer", "Which")
    ok(watcher.post("answer", text="This", turn_id=turn["id"], question_id=turn["question"]["id"]))
    ok(watcher.post("steer", text="Left", turn_id=watcher.turn()["id"]))
    ok(watcher.post("cancel", turn_id=watcher.turn()["id"]))
    assert watcher.turn() is None
    assert (project.journal(), project.audit()) == (journal, [])

    history = any_session.history()
    said = [event["payload"]["text"] for event in history if event["type"] == "input"]
    assert said == ["[scenario:talk]", "This", "Left"]
    assert history[-1]["payload"]["terminal_reason"] == "canceled"


def test_an_action_on_an_earlier_turn_is_refused(any_session, watcher):
    any_session.run("[scenario:steerable]")
    earlier = watcher.turn()["id"]
    ok(watcher.post("cancel", turn_id=earlier))
    assert watcher.turn() is None
    any_session.run("[scenario:steerable]")
    problem(watcher.post("cancel", turn_id=earlier), 409, "stale-turn")
    problem(watcher.post("steer", text="Late", turn_id=earlier), 409, "stale-turn")
    assert watcher.turn()["waiting_for"] == "a steer"


def test_control_is_taken_and_released(any_session, watcher):
    any_session.run("[scenario:steerable]")
    ok(watcher.post("control", controller="human"))
    assert watcher.news()["session"]["state"] == "human"
    problem(watcher.post("steer", text="Go", turn_id=watcher.turn()["id"]), 409, "control-not-held")
    ok(watcher.post("control", controller="agent"))
    assert types(any_session.history()).count("controller_changed") == 2


def test_a_bad_run_names_its_cause(session, watcher):
    detail = problem(
        watcher.post("run", text="[scenario:reprt]", generation=1), 400, "invalid-field"
    )
    assert "`report`" in detail
    assert "empty" in problem(watcher.post("run", text=" ", generation=1), 400, "invalid-field")
    session.play(THREE_STEPS)
    problem(watcher.post("run", text="Hello", generation=2), 409, "stale-task")


def test_a_session_is_made_only_on_a_running_computer(project):
    made = ok(Watcher(project).post("sessions"), 201)
    assert [s["name"] for s in ok(project.http.get("/sessions"))["sessions"]] == [made["name"]]
    project.incident("lose_sandbox")
    assert "Reset" in problem(Watcher(project).post("sessions"), 409, "computer-stopped")


def test_files_are_listed_and_leave_as_opaque_downloads(project, session, watcher):
    page = "<script>alert(1)</script>"
    ok(project.http.put(f"{session.v1}/files", params={"path": "a.html"}, content=page))
    ok(project.http.post(f"{session.v1}/artifacts", params={"filename": "b.svg"}, content=page))
    listing = ok(watcher.get("files", path="attachments"))
    (file,), (artifact,) = listing["files"], listing["artifacts"]
    for got in (watcher.get("file", path=file["path"]), watcher.get(f"artifacts/{artifact['id']}")):
        assert (got.text, got.headers["content-type"]) == (page, "application/octet-stream")
        assert got.headers["content-disposition"].startswith("attachment")
    problem(watcher.get("file", path="../../outside"), 400, "invalid-field")


def test_the_forms_offer_what_the_admin_api_takes(http):
    vocabulary = ok(http.get("/__mock/internal/vocabulary"))
    options = vocabulary["effects"]["drop_stream"]["options"]
    assert {option["name"]: (option["default"], option["choices"]) for option in options} == {
        "after_events": (0, None),
        "mid_event": (False, None),
        "how": ("close", ["close", "reset"]),
    }
    assert "agent.run" in vocabulary["effects"]["error"]["operations"]
    assert set(vocabulary["effects"]["end_stream"]["operations"]) == STREAMS
    assert set(INCIDENTS) == set(get_args(Incident.model_fields["kind"].annotation))


@pytest.mark.mock_computer(generations=["v2"])
def test_only_a_generation_that_the_project_serves_is_offered(project):
    assert Watcher(project).status()["controls"]["generations"] == [2]
