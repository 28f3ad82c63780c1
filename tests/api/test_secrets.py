import json
import logging
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mock_computer import MockComputer
from mock_computer.domain.secrets import Redaction
from tests.support import Session, admin, ok, problem
from tests.support.data_host import ask, hold
from tests.support.watching import Watcher

AWKWARD = 'p@ss"w0rd!\\'
KEY = "-----BEGIN KEY-----\nit's $(long) `and`\r\n\tünï\n-----END KEY-----\n"
LEAKS = """
steps:
  - reasoning: "{{ secrets.KEY }}"
  - step: "{{ goal }} {{ context }}"
  - shell: printf %s "$KEY"
  - visit: "https://a.example/?{{ secrets.KEY }}"
  - remember: {key: "{{ secrets.KEY }}"}
  - emit: {type: note, payload: {deep: ["{{ secrets.KEY }}"]}}
  - write: {path: "{{ secrets.KEY }}.txt", text: harmless}
  - ask: {question: "{{ secrets.KEY }}", options: ["{{ secrets.KEY }}"], context: "{{ goal }}"}
result:
  summary: "{{ answer }} {{ steers[0] }}"
  artifacts: ["{{ secrets.KEY }}.txt"]
  findings: {key: {deep: "{{ secrets.KEY }}"}}
learn: {body: "{{ secrets.KEY }}"}
"""


def stored(session, name):
    return session.sh(f'. "$SESSION_SECRETS"; printf %s "${{{name}-unset}}"; unset {name}')


def shown(session, goal, **secrets):
    """A goal as the task shows it, once its turn is over."""
    task = session.run(goal, secrets=secrets)
    session.follow()
    return task["goal"]


def leak_everywhere(session, value):
    """Puts a value wherever a caller or a scenario can, and returns all that can be read back."""
    http, secrets = session.http, {"KEY": value}
    question = session.play(LEAKS, value, context={value: [value]}, secrets=secrets)[-1]
    replies = [
        session.post("steer", text=value),
        session.post("answer", request_id=question["payload"]["request_id"], answer=value),
    ]
    assert session.follow()[-1]["payload"]["summary"] == "$KEY $KEY"
    session.set_controller("human")
    session.set_controller("agent")
    for action in ("learn", "teach"):
        author = ok(http.post(f"{session.v1}/{action}", json={"goal": value}))["author_id"]
        replies.append(http.get(f"{session.v1}/skills/author/{author}/events"))
    replies += [session.get(path) for path in ("", "/result", "/events", "/turns", "/events/page")]
    paths = ["/v1/skills/versions", f"{session.v1}/artifacts", f"{session.v1}/handoffs/main:2"]
    replies += [http.get(path) for path in paths]
    replies += [admin(session.project, "GET", path) for path in ("/journal", "/audit")]
    assert all(reply.is_success for reply in replies)
    return "".join(reply.text for reply in replies)


@pytest.mark.parametrize("value", [AWKWARD, "two\nlines", "пароль", "(a+)+[x"])
def test_a_value_is_in_no_response_raw_or_escaped(session, value):
    everything = leak_everywhere(session, value)
    assert "$KEY" in everything
    for _ in range(3):
        assert value not in everything
        assert json.dumps(value)[1:-1] not in everything
        value = json.dumps(value, ensure_ascii=False)[1:-1]


def test_no_value_reaches_the_database_or_the_log(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "mock_computer")
    with MockComputer(data_dir=tmp_path) as server:
        session = Session(server.project())
        leak_everywhere(session, "hunter2")
        refused = session.post("steer", text="hunter3", secrets={"LATE": "hunter3"})
        problem(refused, 409, "no-active-task")
        assert "hunter" not in admin(session.project, "GET", "/journal").text
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"$KEY" in kept
    assert b"hunter" not in kept
    assert "agent.steer" in caplog.text or "/steer" in caplog.text
    assert "hunter" not in caplog.text


def test_secrets_reach_the_shell_as_a_private_file_outside_the_working_directory(session):
    shown(session, "a", SSH_KEY=KEY, lower_1=AWKWARD)
    file = Path(session.sh('echo "$SESSION_SECRETS"'))
    assert file.stat().st_mode & 0o777 == 0o600
    assert not file.is_relative_to(Path(session.info["session_dir"], "files"))
    session.sh('source "$SESSION_SECRETS"; printf %s "$SSH_KEY$lower_1" > both')
    assert session.http.get(f"{session.v1}/files?path=both").content == (KEY + AWKWARD).encode()


def test_run_steer_and_answer_each_add_to_the_sessions_set(project, session):
    request_id = ask(session, secrets={"A": "alpha"})
    ok(session.post("steer", text="a", secrets={"B": "bravo"}))
    ok(session.post("answer", request_id=request_id, answer="delta", secrets={"D": "delta"}))
    assert session.follow()[-1]["payload"]["summary"] == "Took $D"
    ok(session.post("reset"))
    assert [stored(session, name) for name in "ABD"] == ["alpha", "bravo", "delta"]
    assert shown(session, "alpha bravo delta") == "$A $B $D"
    other = Session(project, "other")
    assert (stored(other, "A"), shown(other, "alpha")) == ("unset", "alpha")


def test_a_restart_of_the_services_ends_them(project, http, session):
    shown(session, "a", KEY="hunter2")
    project.incident("restart_services")
    ok(http.post(f"{session.root}/terminal/recreate"))
    assert (stored(session, "KEY"), shown(session, "hunter2")) == ("unset", "hunter2")


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("run", {"goal": "a"}),
        ("steer", {"text": "a", "expected_turn_id": "turn_other"}),
        ("answer", {"request_id": "ask_other", "answer": "a"}),
    ],
)
def test_a_refused_call_stores_no_secret(session, action, body):
    ask(session)
    assert session.post(action, secrets={"KEY": "hunter2"}, **body).status_code == 409
    assert stored(session, "KEY") == "unset"


@pytest.mark.parametrize(
    "secrets",
    [
        *({name: "hunter2"} for name in ("", "1A", "A-B", "A B", "É", "A\n", "A=$(id)")),
        *({name: "hunter2"} for name in ("PINE_A", "pine_a", "AGENT_BROWSER_A", "Agent_Browser_")),
        {"KEY": ""},
        {"KEY": None},
        {"KEY": ["hunter2"]},
        {"KEY": "hunter2\0"},
        {"hunter2!": "KEY"},
        {"hunter2!": 1},
        "hunter2",
        ["hunter2"],
        pytest.param({"KEY": "hunter2" * 5000}, id="large"),
        pytest.param({f"K{n}": "hunter2" for n in range(65)}, id="many"),
    ],
    ids=repr,
)
def test_bad_secrets_are_refused_without_an_echo(session, secrets):
    hold(session)
    bodies = {"run": {"goal": "a"}, "steer": {"text": "a"}}
    for action, body in (bodies | {"answer": {"request_id": "a", "answer": "a"}}).items():
        detail = problem(session.post(action, secrets=secrets, **body), 400, "invalid-field")
        assert "`secrets" in detail
        assert "hunter2" not in detail


def test_names_near_the_reserved_ones_are_accepted(session):
    assert shown(session, "v1 v2 v3", PINE="v1", _PINE_A="v2", AGENT_A="v3") == (
        "$PINE $_PINE_A $AGENT_A"
    )


def test_the_count_is_limited_per_session_and_replacing_adds_nothing(session):
    shown(session, "a", **{f"K{n}": f"value-{n}" for n in range(64)})
    problem(session.post("run", goal="a", secrets={"MORE": "x"}), 400, "invalid-field")
    assert shown(session, "other", K0="other") == "$K0"


def test_the_size_is_limited_per_session_in_bytes(session):
    shown(session, "a", A="é" * 16_000)
    problem(session.post("run", goal="a", secrets={"B": "é" * 400}), 400, "invalid-field")
    assert shown(session, "b" * 400, B="b" * 400) == "$B"


@pytest.mark.parametrize(
    ("goal", "secrets", "expected"),
    [
        ("abc abcdef", {"S": "abc", "L": "abcdef"}, "$S $L"),
        ("xabcdef", {"S": "xab", "L": "abcdef"}, "x$L"),
        ("abab", {"A": "ab"}, "$A$A"),
        ("long-one ORD", {"PASSWORD": "long-one", "B": "ORD"}, "$PASSWORD $B"),
        ("Use $KEY_1, not 1", {"KEY_1": "1"}, "Use $KEY_1, not $KEY_1"),
        ("$KEY!", {"KEY": "$KEY!"}, "$KEY"),
        ("aHVudGVyMg== HUNTER2 hunter%32", {"KEY": "hunter2"}, "aHVudGVyMg== HUNTER2 hunter%32"),
    ],
)
def test_only_exact_values_are_replaced_and_the_longest_wins(session, goal, secrets, expected):
    assert shown(session, goal, **secrets) == expected


def test_text_that_passes_twice_is_redacted_once(session):
    scenario = "steps: [{remember: {a: '{{ goal }}'}}, {step: '{{ memory.a }}'}]"
    events = session.play(scenario, "PASS", secrets={"PASSWORD": "PASS"})
    assert events[2]["payload"]["text"].startswith("$PASSWORD[")


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.lists(st.text("ab$", min_size=1, max_size=4), max_size=4), st.text("ab$", max_size=30))
def test_redaction_leaves_no_value_and_loses_no_other_text(values, text):
    names = {value: "WXYZ"[position] for position, value in enumerate(values)}
    redaction = Redaction(names)
    redacted = restored = redaction.text(text)
    assert not any(value in part for part in re.split(r"\$[W-Z]", redacted) for value in values)
    assert redaction.names == set(re.findall("[W-Z]", redacted))
    for value, name in names.items():
        restored = restored.replace(f"${name}", value)
    assert restored == text


def test_a_replaced_value_stays_secret(session):
    shown(session, "a", KEY="first")
    assert shown(session, "first second", KEY="second") == "$KEY $KEY"
    assert stored(session, "KEY") == "second"


def test_a_text_may_hold_any_number_of_replaced_values(session):
    hold(session)
    values = [f"<{number}>" for number in range(64 * 20)]
    for start in range(0, len(values), 64):
        secrets = {f"K{n}": value for n, value in enumerate(values[start : start + 64])}
        ok(session.post("steer", text="a", secrets=secrets))
    ok(session.post("steer", text="".join(values[1000:] + values[100:1000] + values[:100])))
    assert "<" not in session.history()[-1]["payload"]["text"]


def test_an_event_names_the_secrets_that_were_removed_from_it(session):
    events = session.play("steps: [{step: v2 v1}, {step: clean}]", secrets={"A": "v1", "B": "v2"})
    assert [event.get("redactions") for event in events[2:4]] == [["A", "B"], None]


@pytest.mark.parametrize("value", ["main", "running", "result", "text", "ok", "turn_", "2026"])
def test_structure_is_never_touched(session, value):
    session.project.add_scenario("says", f"steps: [{{step: '{value}'}}]")
    session.run("[scenario:says]", secrets={"KEY": value})
    first, status, step, _, result = session.follow()
    assert (step["payload"], status["payload"]) == ({"text": "$KEY"}, {"state": "running"})
    assert (result["type"], result["payload"]["status"]) == ("result", "ok")
    assert (first["session"], first["turn_id"][:5], first["ts"][:4]) == ("main", "turn_", "2026")


def test_a_number_in_the_context_is_redacted_too(session):
    assert session.run(context={"pin": 4711}, secrets={"PIN": "4711"})["context"] == (
        '{"pin": "$PIN"}'
    )


def test_files_artifacts_and_exec_output_keep_the_value(http, session):
    scenario = "steps: [{write: {path: a, text: '{{ secrets.KEY }}'}}]\nresult: {artifacts: [a]}"
    session.play(scenario, secrets={"KEY": "hunter2"})
    assert http.get(f"{session.v1}/files?path=a").text == "hunter2"
    assert http.get(f"{session.v1}/artifacts/{session.artifacts()[0]['id']}").text == "hunter2"
    assert session.sh("cat a") == "hunter2"


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("first line\r\nsecond line\r\n", "> second line <", "> $KEY <"),
        ("first line\nsecond line\n", "first line\nsecond line\n", "$KEY"),
        ("hunter2\n", "hunter2", "$KEY"),
        ("bob\npin", "pin", "$KEY"),
        ("bob\npin", "a spinning bobbin", "a spinning bobbin"),
        ('{\n  "key": "abc123"\n}', '}\n"key": "abc123"', "}\n$KEY"),
    ],
)
def test_each_line_of_a_secret_is_replaced(secret, text, shown):
    assert Redaction({secret: "KEY"}).text(text) == shown


def test_the_inspector_masks_a_key_that_exec_printed_line_by_line(project, session):
    lines = ["-----BEGIN FAKE KEY-----", "b3BlbnNzaC1rZXktdjE", "AQ==", "-----END FAKE KEY-----"]
    session.run(secrets={"KEY": "\n".join(lines) + "\n"})
    assert session.sh('. "$SESSION_SECRETS"; printf %s "$KEY"').split("\n") == lines
    body = Watcher(project).last_request()["response"]["body"]
    assert ([line for line in lines if line in body], body.count("$KEY")) == ([], len(lines))


def test_a_secret_as_a_key_is_replaced(any_session):
    scenario = """
steps:
  - remember: {hunter2: 1, deep: {hunter2: 1}}
  - emit: {type: note, payload: {hunter2: [{hunter2: 1}]}}
  - activity: {title: Look, facts: {hunter2: 1}}
result:
  summary: "{{ memory | join(' ') | reverse }} {{ memory.deep | join | reverse }}"
  findings: {found: {hunter2: 1}}
"""
    events = any_session.play(scenario, secrets={"KEY": "hunter2"})
    assert events[-1]["payload"]["summary"] == "peed YEK$ YEK$"
    assert "hunter2" not in json.dumps(events)
    saved = admin(any_session.project, "GET", f"/turns/{events[-1]['turn_id']}/scenario")
    assert "$KEY" in saved.text
    assert "hunter2" not in saved.text
