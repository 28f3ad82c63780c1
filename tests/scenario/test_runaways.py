"""A pattern or template that would never end fails its own turn, and holds up no other."""

import pytest

from mock_computer.scenario import matching
from mock_computer.scenario.language import templates
from mock_computer.scenario.playing import context
from tests.support import Session, ok
from tests.support.calls import result

LOOPS = "{% for a in context %}{% for b in context %}{% endfor %}{% endfor %}"
BACKTRACKS = r"match: {goal_regex: '^(\w|\w\w|\s)+$'}"
GOAL = "Total the ledger " * 20 + "!"


@pytest.fixture
def impatient(project, monkeypatch):
    """The server is in this process, so its limits can be shortened."""
    for module in (templates, context):
        monkeypatch.setattr(module, "MAX_SECONDS", 0.2)
    monkeypatch.setattr(matching, "PATTERN_SECONDS", 0.2)
    return project


@pytest.mark.parametrize(
    "scenario",
    [
        f"description: x\nsteps: [step: '{LOOPS}']",
        f"description: x\nsteps: [emit: {{type: a, payload: [{{b: '{LOOPS}'}}]}}]",
        f"description: x\nresult: {{artifacts: ['{LOOPS}']}}",
        "description: x\nresult: {summary: '{% macro f(n) %}{% if n %}{{ f(n - 1) }}"
        "{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}'}",
    ],
)
def test_a_template_that_runs_away_fails_its_turn(impatient, scenario):
    session = Session(impatient)
    ended = result(session.play(scenario, context="x" * 100_000))
    assert ended["terminal_reason"] == "error"
    assert ended["summary"].startswith("for-main:2: In `{%")
    assert "s of processor time" in ended["summary"]
    assert result(session.play("result: {summary: Fine}"))["summary"] == "Fine"


@pytest.mark.parametrize("generation", [1, 2])
def test_a_pattern_that_runs_away_fails_its_turn(impatient, generation):
    impatient.add_scenario("slow", f"description: x\n{BACKTRACKS}")
    session = Session(impatient, generation=generation)
    session.run(GOAL)
    ended = result(session.follow())
    assert ended["terminal_reason"] == "error"
    assert ended["summary"].startswith("slow:2: `goal_regex` takes more than")


def test_a_pattern_is_not_tried_for_a_run_that_it_could_not_get(impatient):
    impatient.add_scenario("elsewhere", BACKTRACKS.replace("{", "{session: other, ", 1))
    impatient.add_scenario("last", f"priority: -1\n{BACKTRACKS}")
    impatient.add_scenario("first", "match: {goal: ledger}\nresult: {summary: First}")
    session = Session(impatient)
    session.run(GOAL)
    assert result(session.follow())["summary"] == "First"


def test_a_long_template_is_rendered_whole(session):
    rows = "{% for n in range(100000) %}{{ n }}\\n{% endfor %}"
    condition = "range(100000) | list | length > 1"
    session.play(f'steps: [{{if: "{condition}", then: [write: {{path: a, text: "{rows}"}}]}}]')
    written = session.http.get(f"{session.v1}/files", params={"path": "a"}).text
    assert written.split() == [str(n) for n in range(100_000)]


def test_the_server_answers_while_a_template_runs_and_the_turn_can_be_canceled(session):
    loops = "{% for a in range(1000) %}{% for b in context %}{% endfor %}{% endfor %}"
    session.start(f"steps: [step: '{loops}', hold: never]", context="x" * 4000)
    assert session.status()["state"] == "running"
    ok(session.post("cancel"))
    events = session.follow()
    assert result(events)["terminal_reason"] == "canceled"
    assert "step" not in [event["type"] for event in events]
