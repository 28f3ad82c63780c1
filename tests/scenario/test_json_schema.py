"""An editor that uses the schema agrees with the loader."""

from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from mock_computer.scenario.language.loader import ScenarioError, load
from mock_computer.scenario.language.schema import json_schema

BUNDLED = sorted((Path(__file__).parents[2] / "scenarios").glob("*.yaml"))


@pytest.fixture(scope="module")
def editor():
    Draft7Validator.check_schema(schema := json_schema())
    return Draft7Validator(schema)


@pytest.mark.parametrize("file", BUNDLED, ids=lambda file: file.stem)
def test_bundled_scenarios_are_valid(editor, file):
    editor.validate(yaml.safe_load(file.read_bytes()))


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "match: {}",
        "result: {summary: 1.10, terminal_reason: from_the_future}",
        "steps: [shell: ls, shell: {run: ls, env: {A: 1}, as: listing}]",
        "steps: [ask: Why, ask: {question: Sure, options: [yes, no]}]",
        "steps: [screenshot: , takeover: , wait_for_steer: , finish: , wait: 2, takeover: 1h30m]",
        "steps: [{if: goal, else: [{repeat: 2, steps: [hold: gate]}]}]",
        "learn: {outcome: not_reusable, takes: 2s}",
    ],
)
def test_both_accept(editor, text):
    editor.validate(yaml.safe_load(text))
    assert load("s", text.encode()).name == "s"


@pytest.mark.parametrize(
    "text",
    [
        "stepz: []",
        "steps: [reasonig: x]",
        "steps: [reasoning: ]",
        "steps: [screenshot]",
        "steps: [{step: x, wait: 2s}]",
        "steps: [{step: x, then: []}]",
        "steps: [if: goal]",
        "steps: [repeat: 2]",
        "steps: [wait: soon]",
        "steps: [ask: {options: [a]}]",
        "steps: [shell: {run: ls, envs: {}}]",
        "steps: [write: {path: a}]",
        "steps: [write: {path: a, text: b, base64: Yg==}]",
        "steps: [incident: restart]",
        "steps: [emit: {type: result}]",
        "result: {status: okay}",
        "faults: [{operation: agent.run, effect: lose}]",
    ],
)
def test_both_refuse(editor, text):
    assert not editor.is_valid(yaml.safe_load(text))
    with pytest.raises(ScenarioError):
        load("s", text.encode())


def test_every_key_has_a_description():
    schema = json_schema()
    maps = [form for part in schema["$defs"].values() for form in part.get("anyOf", [part])]
    keys = [item for part in (schema, *maps) for item in part.get("properties", {}).items()]
    assert len(keys) > 80
    assert [key for key, spec in keys if not spec.get("description")] == []
