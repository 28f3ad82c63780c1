"""Every bundled scenario, on both generations."""

import pytest

from tests.support import CUT, ROOT, admin, ok, problem
from tests.support.calls import answer, asks, content, play_out, result

# name: the terminal reason, part of the summary, and the session's artifacts
EXPECTED = {
    "agent-error": ("error", "crashed", []),
    "default": ("completed", "[scenario:default]", []),
    "download": ("completed", "Downloaded", ["invoice.csv"]),
    "dropped-stream": ("completed", "five pages", []),
    "duplicate-events": ("completed", "three reminders", []),
    "escaped-newlines": ("completed", "overdue:\\n\\n- Invoice", []),
    "extract-risks": ("completed", "haven't seen a report", []),
    "find-report": ("completed", "Found", ["customer-report.md"]),
    "goal-not-met": ("completed", "couldn't find", []),
    "late-cost": ("completed", "video", []),
    "late-download": ("completed", "Started", ["invoice.csv"]),
    "live": ("budget", "ran out of its 1h", []),
    "long-running": ("budget", "ran out of its 1h", ["partial.txt"]),
    "lost-run-request": ("completed", "in turn 1", []),
    "lost-run-response": ("completed", "in turn 1", []),
    "orphan-download": ("completed", "pop-up", []),
    "question": ("completed", "the answer", []),
    "question-as-summary": ("completed", "change the tone?", ["draft.md"]),
    "read-attachments": ("completed", "Attachments: notes.txt", []),
    "report": ("completed", "Wrote the report", ["report.csv"]),
    "secret-leak": ("completed", "ONE is $ONE, TWO is $TWO", []),
    "services-restart": ("coordinator_restarted", "restarted", ["partial.txt"]),
    "slow-start": ("completed", "slow start", []),
    "steerable": ("completed", "the steer", []),
    "takeover": ("completed", "a person", []),
    "token-hungry": ("completed", "ten parts", []),
    "unknown-event": ("completed", "skipped", []),
}
V2_TYPES = {"input", "status", "progress", "activity", "frame", "usage", "result"}


TESTED_APART = {"redelivered-file", "stopped-at-question"}


@pytest.mark.parametrize(
    "name", sorted({file.stem for file in ROOT.glob("scenarios/*.yaml")} - TESTED_APART)
)
def test_it_plays(any_session, project, name):
    session = any_session
    reason, summary, files = EXPECTED[name]
    ok(session.http.put(f"{session.v1}/files", params={"path": "notes.txt"}, content=b"x"))
    run = {"goal": f"[scenario:{name}]", "secrets": {"ONE": "it's\nsecret", "TWO": 'p@ss"\\'}}
    if name.startswith("lost-run"):
        with pytest.raises(CUT):
            session.post("run", **run)
    if name != "lost-run-response":
        session.run(**run)

    events = play_out(session)
    project.advance("2s")
    if session.generation == 2:
        assert {e["type"] for e in events} <= V2_TYPES | {"controller_changed", "plan.updated"}
        reason = "timeout" if reason == "budget" else reason
    assert result(events)["terminal_reason"] == reason
    assert summary in result(events)["summary"]
    assert [artifact["filename"] for artifact in session.artifacts()] == files


def test_a_file_is_delivered_again(any_session):
    for _ in range(2):
        any_session.run("[scenario:redelivered-file]")
        play_out(any_session)
    copies = any_session.artifacts()
    assert len({copy["id"] for copy in copies}) == 1 + any_session.generation
    assert len({copy["sha256"] for copy in copies}) == 1


@pytest.mark.parametrize("answered", [False, True])
def test_the_computer_stops_at_a_question(any_session, project, answered):
    any_session.run("[scenario:stopped-at-question]")
    project.advance("999ms")
    assert asks(any_session.history()[-1])
    if answered:
        answer(any_session, "Q3")
    project.advance("1ms")
    problem(any_session.get(), 404, "sandbox-not-found")
    assert project.timeline().count("stop_sandbox") == 1


def test_the_stream_faults_strike(any_session):
    any_session.run("[scenario:dropped-stream]")
    seen = []
    with pytest.raises(CUT), any_session.stream() as stream:
        for event in stream:
            seen.append(event)
    assert len(seen) == 3
    any_session.history()
    any_session.run("[scenario:duplicate-events]")
    with any_session.stream() as stream:
        assert next(stream) == next(stream)
    assert [
        rule["fired"] for rule in ok(admin(any_session.project, "GET", "/faults"))["faults"]
    ] == [1, 1]


def test_the_report_leaves_its_scratch_file_behind(session):
    session.run("[scenario:report]")
    session.follow()
    assert content(session, session.artifacts()[0]) == b"quarter,total\nQ1,42\nQ2,57\n"
    assert session.sh("ls scratch.txt") == "scratch.txt"


def test_two_turns_build_on_each_other(any_session):
    def summary(goal):
        any_session.run(goal)
        return result(any_session.follow())["summary"]

    risks = "Extract the top three risks from that report."
    assert summary(risks) == f"Done: {risks}"
    assert summary("Find this week's customer report.").startswith("Found")
    assert summary("List the risks.") == "Done: List the risks."
    assert summary(risks).startswith("The top three risks in customer-report.md")


@pytest.mark.mock_computer(unmatched="error")
@pytest.mark.parametrize(
    "goal", ["Email the customer report to Bob", "Find this week's customer report. Then shred it."]
)
def test_no_bundled_scenario_takes_a_goal_of_the_users_own(session, goal):
    problem(session.post("run", goal=goal), 501, "action-not-implemented")
