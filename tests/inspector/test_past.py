"""What the inspector's routes keep readable once it has ended."""

import httpx
import pytest

from mock_computer import MockComputer
from mock_computer.history import archive
from mock_computer.inspector import feed
from mock_computer.inspector.vocabulary import INCIDENTS, INCIDENTS_OF_A_SESSION
from tests.support import Session, admin, bearer, ok, problem
from tests.support.sdk import Sdk
from tests.support.watching import Watcher, overview

ENDINGS = {
    "destroyed": lambda project: ok(project.http.delete("/sessions/main")),
    "lost": lambda project: project.incident("lose_sandbox"),
    "reset": lambda project: ok(admin(project, "POST", "/reset")),
    "deleted": lambda project: ok(admin(project, "DELETE")),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_ended_session_reads_as_it_did(project, any_session, ending):
    any_session.run("[scenario:report]", secrets={"PIN": "hunter2"})
    any_session.follow()
    watcher = Watcher(project, "main")
    before = watcher.news()
    events = [ok(watcher.get(f"events/{row['id']}")) for row in before["events"]]
    ENDINGS[ending](project)

    assert Watcher(project, "main").place == watcher.place
    after = watcher.everything()
    assert (after["events"], after["session"]["state"]) == (before["events"], "ended")
    assert after["requests"][:2] == before["requests"][:2]
    assert [ok(watcher.get(f"events/{row['id']}")) for row in after["events"]] == events
    assert ("session", "ended") in watcher.marks()
    assert (("sandbox", "ended") in watcher.marks()) == (ending != "destroyed")
    assert "hunter2" not in str(watcher.request(2))
    (artifact,) = ok(watcher.get("files"))["artifacts"]
    assert (artifact["filename"], artifact["was_read"]) == ("report.csv", False)
    assert "report.csv" in ok(watcher.get("turns/1"))["yaml"]
    assert "ended" in problem(
        watcher.post("run", text="Hi", generation=1), 404, "session-not-found"
    )


def test_a_secret_that_came_late_stays_hidden_after_the_end(project, session):
    session.play("steps: [step: '{{ goal }}']", "Sign in with hunter2 ")
    session.play("steps: [step: Again]", secrets={"PASSWORD": "hunter2"})
    ok(project.http.delete(session.root))
    watcher = Watcher(project, "main")
    shown = [
        watcher.news(),
        watcher.request(2),
        ok(watcher.get("events/1")),
        ok(watcher.get("turns/1")),
    ]
    assert all("$PASSWORD" in str(part) and "hunter2" not in str(part) for part in shown)


def test_names_mean_the_latest_and_numbers_stay(project, session):
    first = Watcher(project, "main").place
    assert overview(project.http, **first)["later"] is None
    ok(admin(project, "POST", "/reset"))
    Session(project)
    second = Watcher(project, "main").place
    assert first["session"] == second["session"] and first["history"] != second["history"]
    found = overview(project.http, **first)
    assert (found["place"], found["later"]) == (first, second)
    states = [p["state"] for p in found["projects"] if p["project"] == project.id]
    assert states == ["reset", "live"]

    assert overview(project.http, **first | {"history": "gone"})["place"] == second
    assert overview(project.http, **first | {"name": "other"})["place"]["session"] == ""
    assert overview(project.http, project="none")["place"]["history"] == ""


def test_only_the_latest_deleted_projects_are_kept(monkeypatch):
    monkeypatch.setattr(archive, "MAX_PROJECTS", 2)
    with MockComputer() as server, httpx.Client(base_url=server.url) as http:
        projects = [server.project() for _ in range(3)]
        for project in projects:
            Session(project)
            project.delete()
        found = overview(http)
        deleted = [
            listed["project"] for listed in found["projects"] if listed["state"] == "deleted"
        ]
        assert deleted == [project.id for project in projects[1:]]
        assert (found["place"]["project"], found["place"]["name"]) == (projects[2].id, "main")


def test_requests_that_come_too_late_show_in_the_session_that_they_missed(project, session):
    first = Watcher(project, "main")
    ok(project.http.delete(session.root))
    assert session.get().status_code == 404
    ok(project.http.delete(Session(project).root))
    assert session.get().status_code == 404
    for watcher, numbers in [(first, [1, 2, 3]), (Watcher(project, "main"), [4, 5, 6])]:
        assert [row["seq"] for row in watcher.news()["requests"]] == numbers


def test_requests_that_lead_to_no_project_are_listed_apart():
    with MockComputer() as server, httpx.Client(base_url=server.url) as http:
        http.post("/sessions", json={"name": "unread"}, headers=bearer("ct_mistyped"))
        http.get("/nowhere")
        http.get("/__mock/nowhere")
        http.get("/sessions", headers={"Origin": "http://other.localhost"})
        project = server.project()
        watcher = Watcher(project, project_id="unknown")
        assert [row["status"] for row in watcher.news()["requests"]] == [401, 404]
        shown = watcher.request(1)
        assert ["authorization", "Bearer ct_***"] in shown["request"]["headers"]
        assert "`unauthorized`: The token is missing" in shown["explanation"][0]
        assert "mistyped" not in str(shown) and "unread" not in str(shown)


def test_aging_leaves_a_mark(project):
    sandbox = Sdk(project).provision(create_id="c")
    watcher = Watcher(project, "")
    project.incident("age_sandbox", sandbox_id=sandbox.id)
    assert ("incident", "age_sandbox") in watcher.marks()


@pytest.mark.parametrize("kind", [kind for kind in INCIDENTS if kind != "age_sandbox"])
def test_every_incident_leaves_a_mark_where_it_strikes(project, session, kind):
    Session(project, "other")
    session.play("steps: [step: Before]")
    watchers = [Watcher(project, name) for name in ("main", "other", "")]
    file = {"filename": "a.txt", "text": "a"} if kind == "download" else {}
    project.incident(kind, session="main", **file)
    struck = [("incident", kind) in watcher.marks() for watcher in watchers]
    assert struck == [True, kind not in INCIDENTS_OF_A_SESSION, True]
    page = watchers[0].everything()
    assert page["marks"][0]["after_event"] == session.cursor
    assert watchers[0].news()["marks"] == []


def test_many_requests_come_in_pages(project, monkeypatch):
    monkeypatch.setattr(feed, "PAGE", 2)
    for _ in range(3):
        ok(project.http.get("/sessions"))
    watcher = Watcher(project)
    pages = [watcher.news(), watcher.news()]
    assert [([row["seq"] for row in page["requests"]], page["more"]) for page in pages] == [
        ([1, 2], True),
        ([3], False),
    ]


@pytest.mark.parametrize(("outcome", "verdict"), [("failed", "failed"), ("passed", "flagged")])
def test_an_ended_project_has_its_tests_name_verdict_and_findings(server, outcome, verdict):
    project = server.project(name="tests/test_pay.py::test_pay")
    Session(project).run("Use hunter2", secrets={"PASSWORD": "hunter2"})
    ok(admin(project, "POST", "/verdict", json={"outcome": outcome}))
    findings = project.audit()
    project.delete()
    (listed,) = [p for p in overview(project.http)["projects"] if p["project"] == project.id]
    assert (listed["title"], listed["verdict"]) == ("tests/test_pay.py::test_pay", verdict)
    assert listed["findings"] == len(findings) > 0
