"""The page's actions that reach beyond one turn: faults, the clock, incidents and saving."""

import pytest

from mock_computer.inspector.vocabulary import INCIDENTS
from tests.support import Session, admin, ok, problem
from tests.support.sdk import Sdk
from tests.support.watching import Watcher


def play(watcher, scenario):
    """Runs it as the page does, and returns the faults that were injected."""
    watcher.news()
    response = watcher.post("run", text="", scenario=scenario, generation=1)
    if response.is_success:
        if (after := response.json()["follow_after"]) is not None:
            ok(watcher.post("follow", after=after))
        watcher.project.advance(0)
    return [row["fault"] for row in watcher.news()["requests"] if row["fault"]]


def test_the_page_leaves_the_faults_of_the_app_alone(project, session):
    project.fault("agent.*", "error", status=503)
    watcher = Watcher(project, "main")
    assert play(watcher, "dropped-stream") == ["drop_stream"]
    assert [(rule["effect"], rule["fired"]) for rule in watcher.status()["faults"]] == [
        ("error", 0)
    ]
    assert session.post("run", goal="Hello").status_code == 503


def test_each_run_gets_the_faults_of_its_own_scenario(project, session):
    endless = "{operation: agent.events, effect: keep_alives, times: always}"
    project.add_scenario("später", f"faults: [{endless}]")
    twice = "{operation: agent.run, effect: error, status: 400, times: 2}"
    project.add_scenario("twice", f"faults: [{twice}]")
    watcher = Watcher(project, "main")
    for scenario, faults in [
        ("dropped-stream", ["drop_stream"]),
        ("lost-run-request", ["lose_request"]),
        ("dropped-stream", ["drop_stream"]),
        ("später", ["keep_alives"]),
        ("dropped-stream", ["drop_stream"]),
        ("später", ["keep_alives"]),
        ("twice", ["error"]),
        ("twice", ["error"]),
        ("twice", []),  # a resend gets through in the end
        ("twice", ["error"]),
    ]:
        assert play(watcher, scenario) == faults, scenario
    assert [rule["effect"] for rule in watcher.status()["faults"]] == ["keep_alives", "error"]


@pytest.mark.parametrize(
    ("steps", "minutes", "ending"),
    [("wait: 87600h", 60, "timeout"), ("wait: 10m, wait: 5m", 10, None)],
)
def test_skipping_a_wait_stops_when_the_wait_or_the_turn_ends(
    project, any_session, steps, minutes, ending
):
    other = Session(project, "other")
    other.start("steps: [wait: 1m, hold: go]", constraints={"max_wall_ms": 2 * 3_600_000})
    any_session.start(f"steps: [{steps}]")
    watcher = Watcher(project, "main")
    turn_id, start = watcher.turn()["id"], watcher.status()["controls"]["now"]
    problem(watcher.post("skip", turn_id="earlier"), 409, "stale-turn")
    ok(watcher.post("skip", turn_id=turn_id))
    assert watcher.status()["controls"]["now"] - start == minutes * 60_000
    assert watcher.news()["session"]["last_turn"]["ending"] == ending
    assert Watcher(project, "other").turn()["gate"] == "go"


@pytest.mark.parametrize("view", ["project", "new session", "used session", "no Computer"])
def test_an_incident_is_offered_exactly_if_it_can_happen(project, view):
    for kind in INCIDENTS:
        ok(admin(project, "POST", "/reset"))
        if "session" in view:
            session = Session(project)
            if view == "used session":
                session.play("steps: [step: Hi]")
        elif view == "no Computer":
            project.incident("lose_sandbox")
        offer = ok(Watcher(project, "main" if "session" in view else "").get("incidents"))[kind]
        file = {"filename": "a.txt", "text": "a"} if kind == "download" else {}
        response = admin(
            project, "POST", "/incidents", json={"kind": kind, **offer["target"], **file}
        )
        assert response.is_success == (offer["obstacle"] is None), kind


def test_aging_is_aimed_at_a_sandbox_that_can_age(project, session):
    sandbox = Sdk(project).create(create_id="app").sandbox
    assert (
        "no time limit" in ok(Watcher(project, "main").get("incidents"))["age_sandbox"]["obstacle"]
    )
    offer = ok(Watcher(project).get("incidents"))["age_sandbox"]
    assert (offer["obstacle"], offer["target"]["sandbox_id"]) == (None, sandbox.id)
    project.incident("age_sandbox", sandbox_id=sandbox.id, stops_in="59m")
    assert ok(Watcher(project).get("incidents"))["age_sandbox"]["obstacle"]


@pytest.mark.parametrize(
    ("agent", "goal", "plays"),
    [("scripted", "a", True), ("live", "a", False), ("scripted", "a [scenario:report]", False)],
)
def test_a_saved_turn_plays_when_the_page_says_that_it_does(server, agent, goal, plays):
    project = server.project(clock="manual", agent=agent)
    Session(project).run(goal)
    message = ok(Watcher(project, "main").post("turns/1/save", name="saved"))["message"]
    assert ("It plays for this turn's goal" in message) == plays
    assert "`[scenario:saved]`" in message
    for number, later in enumerate([goal, "[scenario:saved]", "Read a page"]):
        Session(project, f"later{number}").run(later)
    assert [turn.scenario == "saved" for turn in project.turns()[1:]] == [plays, True, False]
    project.delete()


@pytest.mark.parametrize("name", ["mine", "report"])
def test_saving_replaces_a_scenario_only_when_asked(project, session, name):
    def description():
        listed = ok(admin(project, "GET", "/scenarios"))["scenarios"]
        return next(each["description"] for each in listed if each["name"] == name)

    project.add_scenario("mine", "description: Mine")
    session.run("Hello")
    watcher, before = Watcher(project, "main"), description()
    assert "is taken" in problem(watcher.post("turns/1/save", name=name), 400, "invalid-field")
    assert description() == before
    assert "Replaced" in ok(watcher.post("turns/1/save", name=name, replace=True))["message"]
    assert description() != before
