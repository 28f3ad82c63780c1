"""What loads, and what a mistake is told."""

import json
import subprocess
import sys

import pytest

from mock_computer.scenario.language.loader import ScenarioError, load, load_file
from mock_computer.scenario.language.templates import render_data


def script(text):
    return load("s", text.encode()).script


def errors(text):
    with pytest.raises(ScenarioError) as refusal:
        load("s", text if isinstance(text, bytes) else text.encode())
    assert str(refusal.value).splitlines() == refusal.value.errors
    return refusal.value.errors


def in_step(step):
    return f"description: x\nsteps:\n  - {step}\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("description: x\nstepz: []", 2, "Unknown key `stepz`. Did you mean `steps`?"),
        ("Steps: []", 1, "Did you mean `steps`?"),
        ("name: x", 1, "named after its file"),
        ("steps:\n  - shell: [ -f a ]", 2, "Put text that starts with `[` in quotes"),
        ("steps:\n\xa0\xa0- step: x", 2, "A no-break space"),
        ("summary: x", 1, "It belongs under `result`"),
        ("steps: []\ndescription: x\nsteps: []", 3, "Duplicate key `steps`: it is also on line 1"),
        ("steps:\n\t- step: x", 2, "A tab is used as indentation"),
        ("steps:\n  - step: x\n\t as: y", 3, "A tab is used as indentation"),
        ('steps:\n  - step: "x\n  - step: y\n  - step: z', 2, "quoted scalar"),
        ("description:\xa0x\nsteps: []", 1, "A no-break space"),
        ("```yaml\nsteps: []\n```", 1, "Markdown code fence"),
        ('{\n// a note\n"steps": []}', 2, "Comments start with `#`"),
        ("steps:\n  step: x", 1, "`steps` must be a list"),
        ("- step: x", 1, "A scenario must be a map"),
        ("", 1, "is empty"),
        ("# nothing yet\n", 1, "is empty"),
        ("steps: []\n---\nsteps: []", 2, "A second document"),
        ("steps: &a [*a]", 1, "`*a` names no anchor"),
        ("steps: !!python/object/apply:os.system [x]", 1, "is a YAML tag"),
        ("priority: high", 1, "`priority` must be a whole number"),
        ("match:\n  goal_regex: (", 2, "`match.goal_regex` doesn't compile as a regex"),
        ('match:\n  goal_regex: "\\d"', 2, "single quotes"),
        ("match:\n  goal: [scenario:x]", 2, "must be text, not a list"),
        ("result:\n  status: okay", 2, "Did you mean `ok`?"),
        ("result:\n  terminal_reason: cancelled", 2, "Did you mean `canceled`?"),
        ("result:\n  terminal_reason: needs_input", 2, "Use an `ask` step"),
        ("result: {summary: Done, at last}", 1, "text that holds a comma"),
        ("learn:\n  outcome: draft", 2, "draft_registered"),
        ("learn:\n  name: two words", 2, "`learn.name` must be"),
        ("faults:\n  - effect: hang\n    operation: agent.rn", 3, "Did you mean `agent.run`"),
        (
            "faults:\n  - {operation: agent.run, effect: error}",
            2,
            "needs `problem`, `code` or `status`",
        ),
        ("faults:\n  - {operation: exec, effect: hang, times: often}", 2, "must be `always`"),
        ("faults:\n  - {operation: exec, effect: hang, tmes: 2}", 2, "Did you mean `times`"),
        (in_step("reasonig: x"), 3, "Did you mean `reasoning`"),
        (in_step("reasoning:"), 3, "`reasoning` is empty"),
        (in_step("reasoning: {{ goal }} first"), 3, "`{{` must be in quotes"),
        (in_step("reasoning: Note: this"), 3, "quote text that holds `: `"),
        (in_step('reasoning: "{{ goal"'), 3, "`reasoning` doesn't compile"),
        (in_step('step: "{{ goal | shout }}"'), 3, "No filter named 'shout'"),
        (in_step("screenshot"), 3, "such as `- screenshot:`"),
        (in_step("step: x\n    wait: 2s"), 4, "`wait` is in the same step as `step`"),
        (in_step("ask:\n    question: x"), 4, "It belongs under `ask`"),
        (in_step("ask: {question: x, as: goal}"), 3, "would hide the built-in `goal`"),
        (in_step("ask: {options: [a]}"), 3, "`ask.question` is required"),
        (in_step("if: goal"), 3, "needs `then` or `else`"),
        (in_step("then: []"), 3, "same step as `if`"),
        (in_step('if: "{{ goal }}"\n    then: []'), 3, "Write it without `{{ }}`"),
        (in_step("if: goal\n    else:\n      - stpe: x"), 5, "Did you mean `step`"),
        (in_step("repeat: 2"), 3, "needs `steps`"),
        (in_step("repeat: -1\n    steps: [step: x]"), 3, "must be at least 0"),
        (in_step("wait: soon"), 3, "must be a duration"),
        (in_step("write: {pth: a, text: b}"), 3, "Did you mean `path`?"),
        (in_step("write: {path: a}"), 3, "exactly one of"),
        (in_step("write: {path: a, text: b, base64: Yg==}"), 3, "exactly one of"),
        (in_step("write: {path: a, base64: b!}"), 3, "not valid base64"),
        (in_step("write: {path: a, from: b}"), 3, "only in a scenario's file"),
        (in_step("shell: {run: a, env: {1x: b}}"), 3, "`shell.env.1x` must be a name"),
        (in_step("usage: {cost: .nan}"), 3, "must be a number"),
        (in_step("incident: restart"), 3, "Did you mean `restart_services`?"),
        (in_step("incident: download"), 3, "Use a `download` step"),
        (in_step("emit: {type: result}"), 3, "Use the step `finish`"),
        (in_step("emit: {type: needs_input}"), 3, "Use the step `ask`"),
        (in_step('emit: {type: "a\\ndata: b"}'), 3, "without spaces"),
        (in_step('emit:\n      type: a\n      payload:\n        - b\n        - "{{"'), 7, "Item 2"),
        ("result:\n  summary: Paid invoice #1001 in full", 2, "Put the text in quotes"),
        ("\ufeffdescription: Café \U0001f332\t#1", 1, "`description` is cut off at `#`"),
        ("result:\r\n  summary: Paid\r\n    invoice #1001".encode("utf-16"), 2, "cut off at `#`"),
        ("result:\n  summary: #1001 is paid", 2, "`result.summary` is cut off at `#`"),
        ("result: {summary: Paid #1001}\nsteps: []", 1, "Put the text in quotes"),
        ("result:\n  findings:\n    invoice: #1001", 3, "cut off at `#`"),
        ("match:\n  goal: invoice #1001", 2, "cut off at `#`"),
        ("faults:\n- operation: exec\n  effect: hang\n  contains: job #7", 4, "cut off at `#`"),
        (in_step("ask: Pay #1001?"), 3, "cut off at `#`"),
        (in_step("remember:\n      invoice: #1001"), 4, "cut off at `#`"),
        (b"description: x\nsteps: [step: caf\xe9 au lait]", 2, "Save the file as UTF-8"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(text, line, cause):
    [error] = errors(text)
    assert error.startswith(f"s:{line}: ")
    assert cause in error


def test_every_mistake_is_reported_in_the_order_of_the_file():
    found = errors("result: {status: fine}\nsteps:\n  - wait: x\n  - stp: y\nprio: 1")
    assert [error.split(":")[1] for error in found] == ["1", "3", "4", "5"]


@pytest.mark.parametrize(
    "typed", ["no", "on", "yes", "1.10", "0123", "12:30", "2026-01-05", "null", "~", "1e3", "0x1F"]
)
def test_text_arrives_as_typed(typed):
    loaded = script(
        f"steps:\n  - ask:\n      question: {typed}\n      options:\n        - {typed}\n"
        f"  - remember:\n      key: {typed}\n  - hold: {typed}\nresult:\n  summary: {typed}"
    )
    ask, remember, hold = loaded.steps
    assert ask.ask.question.source == ask.ask.options[0].source == typed
    assert render_data(remember.remember, {}) == {"key": typed}
    assert hold.hold == loaded.result.summary.source == typed


def test_a_comment_that_cuts_off_no_text_is_a_comment():
    loaded = script("""#1 of 2
faults: #1 to do
priority: 2 #1st choice
steps: #1
  - step: "One #1" #1
  - step: Issue#2 # 2
  - wait: 2s #3
  - screenshot: #4
  - step: |
      Five #5
result:
  findings:
    total: 6 #6
""")
    texts = [step.step.source for step in loaded.steps if step.step]
    assert texts == ["One #1", "Issue#2", "Five #5\n"]
    assert (loaded.priority, loaded.result.findings) == (2, {"total": 6})


def test_booleans_and_null_have_all_the_spellings_of_yaml():
    loaded = script("result: {findings: {a: [False, FALSE, True, TRUE, Null, NULL, ~, tRUE]}}")
    found = json.dumps(render_data(loaded.result.findings, {}))
    assert found == '{"a": [false, false, true, true, null, null, null, "tRUE"]}'


def test_payloads_and_findings_keep_json_types_and_no_others():
    data = '{a: [1, -2.5, 1e3, true, false, null], b: [no, 0123, "1", 12:30, 1e999, "True"], 7: }'
    loaded = script(f"steps: [emit: {{type: x, payload: {data}}}]\nresult: {{findings: {data}}}")
    expected = {
        "a": [1, -2.5, 1000.0, True, False, None],
        "b": ["no", "0123", "1", "12:30", "1e999", "True"],
        "7": None,
    }
    assert json.dumps(render_data(loaded.steps[0].emit.payload, {})) == json.dumps(expected)
    assert json.dumps(render_data(loaded.result.findings, {})) == json.dumps(expected)


CLEAN = "description: Café\nsteps:\n  - step: |\n      one\n      two\n  - wait: 1h30m\n"
AS_DATA = {"description": "Café", "steps": [{"step": "one\ntwo\n"}, {"wait": 5400}], "match": None}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        f"# yaml-language-server: $schema=x\n---\n{CLEAN}# the end\n---\n".encode(),
        f"%YAML 1.1\n---\n{CLEAN}...\n".encode(),
        f"\n\n{CLEAN}result:\nfaults:".encode(),
        json.dumps(AS_DATA, separators=(",", ":")).encode(),
        json.dumps(AS_DATA, indent="\t", ensure_ascii=False).encode("utf-8-sig"),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(saved):
    loaded = load("s", saved).script
    assert (loaded.description, loaded.match) == ("Café", None)
    assert loaded.steps[0].step.source == "one\ntwo\n"
    assert loaded.steps[1].wait == 5_400_000


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_json_may_hold_what_yaml_would_refuse_or_fold(ensure_ascii):
    text = "🌲 \\ud83c\\udf32 \x7f \x85 \u2028 a/b"
    saved = json.dumps({"steps": [{"step": text}]}, ensure_ascii=ensure_ascii)
    assert script(saved).steps[0].step.source == text


def test_anchors_and_merges_are_expanded():
    loaded = script("""
steps:
  - write: &file {path: a, text: same}
  - write: {<<: *file, path: b}
""")
    written = [(step.write.path.source, step.write.text.source) for step in loaded.steps]
    assert written == [("a", "same"), ("b", "same")]


@pytest.mark.parametrize("nothing", ["", "null", "~"])
def test_some_steps_need_no_value(nothing):
    verbs = ["screenshot", "wait_for_steer", "takeover", "finish"]
    loaded = script("steps:\n" + "".join(f"  - {verb}: {nothing}\n" for verb in verbs))
    assert [step.verb for step in loaded.steps] == verbs


def test_a_command_is_not_compiled_as_a_template():
    assert script("steps:\n  - shell: echo ${#HOME} {{").steps[0].shell.run == "echo ${#HOME} {{"


def aliases(first, levels, width):
    rows = [f"  a0: &a0 {first}"]
    rows += [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(levels)]
    return "result:\n findings:\n" + "\n".join(rows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("#" * (2**24 + 1), "at most 16 MiB", id="size"),
        pytest.param(aliases("x", 30, 10), "more than 100,000 nodes", id="nodes"),
        pytest.param(aliases("x" * 100_000, 3, 10), "more than 16 MiB of text", id="text"),
        pytest.param("- " * 500_000, "more than 100 levels", id="depth"),
        pytest.param(aliases("x", 200, 1), "more than 100 levels", id="depth by alias"),
    ],
)
def test_limits(text, cause):
    [error] = errors(text)
    assert cause in error


def test_a_scenario_just_inside_the_limits_loads():
    assert len(script("steps:\n" + "  - step: x\n" * 33_000).steps) == 33_000
    nested = "steps: " + "[{repeat: 1, steps: " * 48 + "[step: x]" + "}]" * 48
    assert script(nested).steps[0].repeat == 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tabel.csv", "Did you mean `table.csv`?"),
        ("../table.csv", "in the scenario's folder"),
        ("/table.csv", "in the scenario's folder"),
        (".", "names no file"),
    ],
)
def test_from_must_name_a_file_beside_the_scenario(tmp_path, name, cause):
    (tmp_path / "table.csv").write_text("a,b")
    file = tmp_path / "s.yaml"
    file.write_text(f"steps:\n  - write: {{path: a, from: {name}}}")
    with pytest.raises(ScenarioError) as refusal:
        load_file(file)
    assert str(refusal.value).startswith(f"{file}:2: `write.from`")
    assert cause in str(refusal.value)


def test_nothing_heavy_is_imported_until_a_scenario_is_needed():
    code = """
import sys
from mock_computer.scenario import library
from mock_computer.scenario.playing import player
library.Library([])
print(sorted({"yaml", "jinja2", "watchfiles", "PIL"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
