"""The reference covers the language, and its examples load."""

import re
from pathlib import Path

from mock_computer.scenario.language.loader import load
from mock_computer.scenario.language.schema import json_schema
from mock_computer.scenario.library import Library

PAGE = (Path(__file__).parents[2] / "docs/scenarios.md").read_text()


def test_the_examples_load():
    examples = re.findall(r"```yaml\n([^#].*?)```", PAGE, re.DOTALL)
    assert len(examples) >= 3
    assert all(load("example", example.encode()).script.steps for example in examples)


def test_every_key_is_documented():
    schema = json_schema()
    for effect in schema["$defs"].pop("FaultRule")["oneOf"]:  # they have a page of their own
        del schema["$defs"][effect["$ref"].rpartition("/")[2]]
    maps = [form for part in schema["$defs"].values() for form in part.get("anyOf", [part])]
    keys = {key for part in (schema, *maps) for key in part.get("properties", {})}
    quoted = " ".join(re.findall(r"`([^`\n]+)`", PAGE))
    assert keys - set(re.findall(r"\w+", quoted)) == set()


def test_the_list_of_bundled_scenarios_is_exact():
    rows = re.findall(r"^\| (`.*?) \|", PAGE.partition("## Bundled scenarios")[2], re.MULTILINE)
    listed = re.findall(r"`(.*?)`", "".join(rows))
    assert sorted(listed) == sorted(scenario.name for scenario in Library([]).listing(None))
