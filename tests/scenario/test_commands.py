"""The `shell` step, and secrets wherever a scenario may put them."""

import json

import pytest

from mock_computer import MockComputer
from mock_computer.scenario.playing.shell import CLIPPED, MAX_OUTPUT
from tests.support import Session, alive, all_end, eventually, ok
from tests.support.calls import cancel, content, payloads, result

SECRET = 'p@ss"w0rd!\\'


def test_a_command_sees_the_sessions_state_and_leaves_it_alone(session):
    session.sh("mkdir sub && cd sub && export COLOR=red")
    events = session.play("""
steps:
  - shell:
      run: printf '%s ' "${PWD##*/}" "$COLOR"; cd ..; export COLOR=blue; printf oops >&2; exit 3
      as: ran
result: {summary: "{{ ran.output }} {{ ran.exit_code + 1 }}"}
""")
    [command] = payloads(events, "command")
    assert (command["output"], command["exit_code"]) == ("sub red oops", 3)
    assert (result(events)["status"], result(events)["summary"]) == ("ok", "sub red oops 4")
    assert session.sh('echo "${PWD##*/} $COLOR"') == "sub red"


def test_a_goal_reaches_a_command_only_as_data(session):
    goal = "$(echo ran) `echo ran` '; \" {{ 7 * 7 }}\n"
    scenario = """steps:
  - shell:
      run: printf '%s|{{ goal }}' "$GOAL"
      env: {GOAL: "{{ goal }}"}
"""
    [command] = payloads(session.play(scenario, goal), "command")
    assert command["output"] == goal + "[scenario:for-main]|{{ goal }}"


def test_without_a_shell_the_step_fails():
    with MockComputer(no_shell=True) as server:
        ended = result(Session(server.project()).play("steps:\n  - shell: echo hi"))
    assert ended["summary"] == "for-main:2: The server runs with --no-shell."


@pytest.mark.parametrize("ending", ["canceled", "coordinator_restarted"])
def test_a_turn_that_ends_kills_its_command(session_v2, project, ending):
    session_v2.start("steps: [shell: 'sleep 300 & echo $! > pid; wait']")
    started = session_v2.follow("activity")[-1]["payload"]
    pid = eventually(lambda: session_v2.sh("cat pid 2>/dev/null || :"))
    assert alive(pid)
    if ending == "canceled":
        cancel(session_v2)
    else:
        project.incident("restart_services")
    events = session_v2.follow()
    assert payloads(events, "activity") == [started | {"state": "interrupted"}]
    assert result(events)["terminal_reason"] == ending
    all_end([pid])


def test_a_session_may_end_under_a_command(session_v2, project, caplog):
    session_v2.start("steps: [shell: sleep 300]\nresult: {artifacts: [a]}")
    session_v2.follow("activity")
    ok(project.http.delete(session_v2.root))
    project.advance(0)
    assert "failed" not in caplog.text


def test_output_is_clipped_after_redaction(session):
    command = f'head -c {MAX_OUTPUT - 4} /dev/zero | tr "\\0" x; printf %s "$KEY" and more'
    events = session.play(json.dumps({"steps": [{"shell": command}]}), secrets={"KEY": SECRET})
    [ran] = payloads(events, "command")
    assert ran["clipped"] is True
    assert ran["output"] == "x" * (MAX_OUTPUT - 4) + "$KEY" + CLIPPED


def test_endless_output_shows_no_part_of_a_secret(session):
    scenario = """steps: [shell: 'yes "$KEY" | head -c 9000000']"""
    [ran] = payloads(session.play(scenario, secrets={"KEY": "z" * 9973}), "command")
    assert set(ran["output"].removesuffix(CLIPPED)) == set("$KEY\n")
    assert ran["clipped"] is True


def test_no_step_lets_a_secret_out(any_session, project, caplog):
    session = any_session
    events = session.play(
        """
steps:
  - reasoning: &s "{{ secrets.KEY }}"
  - step: *s
  - visit: *s
  - shell: {run: 'printf %s "$KEY"', as: ran}
  - remember: {key: "{{ ran.output }}"}
  - emit: {type: x, payload: [*s, "{{ memory.key }}"]}
  - write: {path: "{{ secrets.FILE }}.txt", text: "{{ ran.output }}"}
  - download: {filename: "{{ secrets.FILE }}.bin", text: x}
  - step: "{{ memory[secrets.KEY] }}"
result: {artifacts: ["{{ secrets.FILE }}.txt"]}
""",
        secrets={"KEY": SECRET, "FILE": "hidden-name"},
    )
    assert payloads(events, "x") == [["$KEY", "$KEY"]]
    assert "the key `$KEY` is undefined" in result(events)["summary"]
    assert events[-1]["redactions"] == ["FILE", "KEY"]
    artifacts = session.artifacts()
    assert [artifact["filename"] for artifact in artifacts] == ["$FILE.txt", "$FILE.bin"]
    assert content(session, artifacts[0]) == SECRET.encode()  # files are not redacted
    tabs = ok(project.http.get(f"{session.root}/tabs"))
    shown = json.dumps([events, artifacts, tabs]) + caplog.text
    assert "w0rd" not in shown
    assert "hidden-name" not in shown
