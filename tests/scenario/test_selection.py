"""Which scenario a run gets."""

import pytest

from mock_computer import MockComputer
from tests.support import Session, admin, ok, problem
from tests.support.calls import result


def named(name, **keys):
    return (
        "".join(f"{key}: {value}\n" for key, value in keys.items()) + f"result: {{summary: {name}}}"
    )


def chosen(session, goal, **fields):
    session.run(goal, **fields)
    return result(session.follow())["summary"]


@pytest.mark.parametrize(
    ("match", "hit", "miss"),
    [
        ("{goal: Straße 1.10}", "to STRASSE 1.10 now", "Straße 1.1"),
        ("{goal_equals: Pay Straße 1}", "pay  STRASSE 1\n", "Pay Straße 10"),
        ("{goal_regex: '^\\N{DIGIT ONE}{,2}a{}$'}", "11a{}", "111a{}"),
        ("{goal_regex: '^pay \\d+$'}", "pay 12", "Pay 12"),
        ("{goal_regex: '^x{2}y{e}$'}", "xxy{e}", "xxz"),
        ("{goal_regex: '^[a[:digit:]]$'}", "d]", "7"),
        ("{goal: pay, session: main}", "pay", "send"),
    ],
)
def test_conditions_on_the_goal(session, project, match, hit, miss):
    project.add_scenario("s", named("hit", match=match))
    assert (chosen(session, hit), chosen(session, miss)) == ("hit", f"Done: {miss}")


def test_conditions_on_the_session_the_memory_and_skills(session, project):
    project.add_scenario("a", named("elsewhere", match="{session: other}"))
    project.add_scenario("b", named("recalled", match="{remembers: key}"))
    project.add_scenario("c", named("skilled", match="{skill: filing}"))
    skill = {"name": "filing", "skill_md": "File it.", "reason": "test"}
    ok(project.http.post(f"{session.v1}/skills", json=skill))
    ok(project.http.post("/v1/skills/filing/activate", json={"version": 1}))
    assert chosen(session, "x") == "Done: x"
    assert chosen(session, "x", skills=["filing"]) == "skilled"
    assert chosen(Session(project, "other"), "x") == "elsewhere"
    session.play("steps: [remember: {key: value}]")
    assert chosen(session, "x") == "recalled"


def test_the_tag_beats_every_match_and_is_all_that_selects_without_one(session, project):
    project.add_scenario("tag only", named("tagged"))
    assert chosen(session, "tag only") == "Done: tag only"
    project.add_scenario("all", named("all", match="{}", priority=9))
    assert chosen(session, "anything") == "all"
    assert chosen(session, "do [Scenario: tag only] it") == "tagged"


def test_an_unknown_tag_is_refused_and_changes_nothing(session):
    refused = session.post("run", goal="[scenario:qestion]")
    assert "Did you mean `question`" in problem(refused, 400, "invalid-field")
    refused = session.post("run", goal="[scenario:hunter2]", secrets={"KEY": "hunter2"})
    assert "[scenario:$KEY]" in problem(refused, 400, "invalid-field")
    problem(session.get(), 404, "task-not-found")


def test_groups_then_priority_then_age_or_name(tmp_path):
    for name, priority in (("b", 0), ("c", 0), ("z", 5), ("find-report", -1)):
        (tmp_path / f"{name}.yaml").write_text(named(name, match="{}", priority=priority))
    with MockComputer(tmp_path) as server:
        project = server.project()
        session = Session(project)
        assert chosen(session, "customer report") == "z"
        for name, priority in (("first", 1), ("z", -9), ("old", 0), ("new", 0), ("old", 0)):
            project.add_scenario(name, named(name, match="{}", priority=priority))
        listed = ok(admin(project, "GET", "/scenarios"))["scenarios"]
        assert chosen(session, "x") == "first"
        assert chosen(Session(server.project()), "x") == "z"
    names = [scenario["name"] for scenario in listed]
    assert names[:8] == ["first", "old", "new", "z", "b", "c", "find-report", "agent-error"]
    assert len(names) == len(set(names))
    sources = [scenario["source"] for scenario in listed]
    assert (sources[3], sources[4], sources[7]) == ("admin", str(tmp_path / "b.yaml"), "bundled")


def test_default_can_be_replaced_and_comes_back(session, project):
    project.add_scenario("default", named("mine"))
    assert chosen(session, "x") == "mine"
    ok(admin(project, "DELETE", "/scenarios/default"))
    assert chosen(session, "x") == "Done: x"
    problem(admin(project, "DELETE", "/scenarios/default"), 404, "not-found")


@pytest.mark.mock_computer(unmatched="error")
def test_an_unmatched_run_can_be_an_error_that_names_the_nearest_misses(session, project):
    project.add_scenario("pay", named("x", match="{goal: pay the invoice}"))
    project.add_scenario("far", named("x", match="{goal: zzz}"))
    detail = problem(session.post("run", goal="Pay an invoice"), 501, "action-not-implemented")
    assert "Nearest: `pay`: the goal doesn't contain `pay the invoice`." in detail


def test_the_log_says_why_default_plays(session, project, caplog):
    caplog.set_level("INFO", "mock_computer")
    project.add_scenario("pay", named("x", match="{goal: pay the invoice}"))
    project.add_scenario("far", named("x", match="{goal: zzz}"))
    chosen(session, "Pay an invoice")
    chosen(session, "[scenario:default]")
    assert [message for message in caplog.messages if " plays " in message] == [
        "Turn 1 of session main plays default. No scenario matches this run. "
        "Nearest: `pay`: the goal doesn't contain `pay the invoice`.",
        "Turn 2 of session main plays default",
    ]


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("s", b"steps:\n  - stp: x", "s:2: Unknown key `stp`. Did you mean `step`"),
        ("s", b"steps: [screenshot: {from: a.png}]", "only in a scenario's file"),
        ("s", b"\ndescription: caf\xe9", "s:2: This isn't UTF-8"),
        ("s", b"", "is empty"),
        ("a]b", b"{}", "`name` must be"),
    ],
)
def test_an_invalid_scenario_is_refused_and_the_earlier_one_stays(
    session, project, name, body, cause
):
    project.add_scenario("s", named("earlier"))
    refused = admin(project, "PUT", f"/scenarios/{name}", content=body)
    assert cause in problem(refused, 400, "invalid-field")
    assert chosen(session, "[scenario:s]") == "earlier"
