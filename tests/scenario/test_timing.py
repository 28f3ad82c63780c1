"""Waits, gates, takeovers and the clock."""

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import Session, bearer, ok, types
from tests.support.calls import answer, cancel, play_out, result, said, steer


def controller(session):
    return ok(session.http.get(f"{session.v1}/control"))["controller"]


def test_one_advance_passes_each_wait_in_turn(any_session, project):
    any_session.start("steps: [{repeat: 3, steps: [wait: 10s, shell: ':', reasoning: tick]}]")
    project.advance("60s")
    ticks = [event["ts"] for event in any_session.history() if said([event])]
    assert ticks == [f"2026-01-01T00:00:{second}Z" for second in (10, 20, 30)]


@pytest.mark.mock_computer(clock="real")
def test_a_real_clock_ends_a_wait_by_itself(session):
    ended = result(session.play("start_after: 10ms\nsteps: [wait: 20ms, takeover: 10ms]"))
    assert ended["status"] == "ok"
    assert ended["usage"]["duration"]["active_ms"] >= 20


def test_start_after_holds_back_the_turn_and_its_budget(session, project):
    session.start("start_after: 5s\nsteps: [wait: 1s]", constraints={"max_wall_ms": 2000})
    project.advance("4999ms")
    assert types(session.history()) == ["input"]
    assert "current_turn_id" not in session.status()
    project.advance("1ms")
    assert "current_turn_id" in session.status()
    project.advance("1s")
    assert result(session.history())["usage"]["duration"] == {"total_ms": 6000, "active_ms": 1000}


def test_a_turn_can_be_canceled_before_it_begins(any_session):
    any_session.start("start_after: 5s\nsteps: [reasoning: never]")
    cancel(any_session)
    events = any_session.history()
    assert "status" not in types(events)
    assert result(events)["terminal_reason"] == "canceled"


@pytest.mark.parametrize("step", ["wait: 1m", "hold: never", "wait_for_steer: {}"])
def test_these_waits_are_working_time(session, project, step):
    session.start(f"steps: [{step}]", constraints={"max_wall_ms": 5000})
    project.advance("5s")
    assert result(session.history())["terminal_reason"] == "budget"


def test_waiting_for_an_answer_is_not(any_session, project):
    any_session.play("steps: [ask: Well]", constraints={"max_wall_ms": 5000})
    project.advance("1h")
    answer(any_session, "yes")
    assert result(any_session.history())["terminal_reason"] == "completed"


def test_sessions_have_their_own_place_and_a_gate_stays_open(session, project):
    project.add_scenario("s", "steps: [wait_for_steer: , reasoning: steered, hold: go]")
    other = Session(project, "other")
    for each in (session, other):
        each.run("[scenario:s]")
    steer(session, "on")
    assert (said(session.history()), said(other.history())) == (["steered"], [])
    project.open_gate("go")
    assert result(session.history())["status"] == "ok"
    steer(other, "on")
    assert result(other.history())["status"] == "ok"


def test_a_wait_stands_still_under_a_persons_control(session, project):
    session.start("steps: [wait: 10s, reasoning: done]")
    project.advance("4s")
    session.set_controller("human")
    project.advance("60s")
    session.set_controller("agent")
    project.advance("5999ms")
    assert said(session.history()) == []
    project.advance("1ms")
    assert said(session.history()) == ["done"]


@pytest.mark.parametrize("rest", ["", ", reasoning: next"])
def test_a_takeover_holds_back_the_next_step_or_the_ending(any_session, project, rest):
    any_session.start(f"steps: [hold: go{rest}]")
    project.advance(0)
    any_session.set_controller("human")
    project.open_gate("go")
    assert types(any_session.history())[-1] == "controller_changed"
    any_session.set_controller("agent")
    assert result(any_session.history())["terminal_reason"] == "completed"


def test_a_takeover_step_lasts_its_duration_even_past_the_turn(session, project):
    session.start("steps: [takeover: 1h]")
    project.advance("59m")
    assert session.status()["reason"] == "human_control"
    cancel(session)
    assert controller(session) == "human"
    project.advance("1m")
    assert controller(session) == "agent"


def test_a_takeover_step_without_a_duration_lasts_until_released(session, project):
    session.start("steps: [takeover: ]")
    project.advance("5h")
    assert controller(session) == "human"
    session.set_controller("agent")
    assert result(session.history())["status"] == "ok"


def test_a_turn_keeps_the_version_that_it_started_with(session, project):
    session.start("steps: [hold: go]\nresult: {summary: old}")
    project.add_scenario("for-main", "result: {summary: new}")
    project.open_gate("go")
    assert result(session.follow())["summary"] == "old"


def test_a_new_run_overtakes_a_question_on_v2(session_v2):
    session_v2.play("steps: [ask: Well, reasoning: never]")
    events = session_v2.play("steps: [reasoning: second]")
    assert said(events) == said(session_v2.history()) == ["second"]


@pytest.mark.parametrize("generation", [1, 2])
def test_the_same_calls_give_the_same_stream(server, generation):
    scenario = """
steps: [shell: echo hi, screenshot: , ask: Well, wait: 1s, takeover: 2s, write: {path: a, text: b}]
result: {artifacts: [a]}
"""
    streams = []
    for _ in range(2):
        project = server.project(clock="manual", seed=5)
        session = Session(project, generation=generation)
        session.start(scenario)
        play_out(session)
        streams.append(session.get("/events/page").content)
        project.delete()
    assert streams[0] == streams[1]


def test_after_a_restart_files_are_delivered_and_added_scenarios_keep_their_order(tmp_path):
    with MockComputer(data_dir=tmp_path) as server:
        project = server.project(clock="manual")
        session = Session(project)
        session.start("steps: [write: {path: a, text: b}, hold: never]\nresult: {artifacts: [a]}")
        project.advance(0)
        for name in ("older", "newer", "for-main"):
            project.add_scenario(name, "{}")
    with (
        MockComputer(data_dir=tmp_path) as server,
        httpx.Client(base_url=server.url, headers=bearer(project.token)) as session.http,
    ):
        ended = ok(session.get("/result"))
        listed = ok(session.http.get(f"/__mock/projects/{project.id}/scenarios"))["scenarios"]
    assert [scenario["name"] for scenario in listed[:3]] == ["for-main", "newer", "older"]
    assert ended["terminal_reason"] == "coordinator_restarted"
    assert [file["relative_path"] for file in ended["artifacts"]] == ["a"]
