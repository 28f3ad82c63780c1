"""The reference pages match the code, miss nothing, and have examples that work."""

import re
import runpy
from typing import get_args

import pytest

from mock_computer import MockComputer, Project, Turn
from mock_computer.admin.controls import Incident
from mock_computer.audit.auditor import rules
from mock_computer.cli import _commands
from mock_computer.dispatch import ROUTER
from mock_computer.domain.options import ProjectConfig
from mock_computer.explore.judging.harm import harms
from mock_computer.faults.rule import effects
from mock_computer.scenario.language.loader import load
from mock_computer.scenario.language.schema import json_schema
from tests.support import ROOT
from tests.support.commands import client
from tests.support.recording import record
from tests.support.wire import needs


def page(name):
    return (ROOT / f"docs/reference/{name}.md").read_text()


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def missing(names, page_name):
    """The names that the page doesn't show as code."""
    quoted = " ".join(re.findall(r"`([^`\n]+)`", page(page_name)))
    return set(names) - set(re.findall(r"[\w-]+", quoted))


def architecture_example(class_name):
    examples = blocks((ROOT / "docs/architecture.md").read_text(), "python")
    names = {}
    exec(next(example for example in examples if f"class {class_name}(" in example), names)
    return names[class_name]


def test_the_generated_parts_are_current():
    pages = runpy.run_path(str(ROOT / "scripts/generate-docs"))["updated_pages"]()
    assert pages
    for path, text in pages.items():
        assert path.read_text() == text, "Run .venv/bin/python scripts/generate-docs"


def test_every_command_and_flag_is_documented():
    commands = list(_commands.commands.values())
    commands += [sub for group in commands for sub in getattr(group, "commands", {}).values()]
    options = [p for c in commands for p in c.params if p.name not in ProjectConfig.model_fields]
    flags = [flag for option in options for flag in option.opts if flag.startswith("--")]
    assert missing([*flags, *(command.name for command in commands)], "cli") == set()


def test_every_admin_route_is_documented():
    routes = [o for o in ROUTER.operations if o.documented and o.name.startswith("admin.")]
    shown = set(re.findall(r"`([A-Z]+) (?:/__mock)?(?:/projects/\{id\})?(\S*)`", page("admin-api")))
    served = {(o.method, re.sub(r"^/__mock(/projects/\{id\})?", "", o.path)) for o in routes}
    assert served == shown


def test_every_harm_has_a_section_and_every_audit_rule_a_row():
    assert set(re.findall(r"^### (.*)", page("findings"), re.MULTILINE)) == set(harms())
    rows = re.findall(r"^\| `(\S+)` \| (error|warning) \|", page("findings"), re.MULTILINE)
    assert {(rule.name, rule.severity) for rule in rules()} <= set(rows)


def test_every_incident_and_its_options_are_documented():
    kinds = get_args(Incident.model_fields["kind"].annotation)
    assert missing([*kinds, *Incident.model_fields], "faults") == set()


def test_every_public_python_member_is_documented():
    names = [name for cls in (MockComputer, Project, Turn) for name in vars(cls) if name[0] != "_"]
    assert missing(names, "python") == set()


def test_every_scenario_key_is_documented():
    schema = json_schema()
    for effect in schema["$defs"].pop("FaultRule")["oneOf"]:  # they have a page of their own
        del schema["$defs"][effect["$ref"].rpartition("/")[2]]
    maps = [form for part in schema["$defs"].values() for form in part.get("anyOf", [part])]
    keys = {key for part in (schema, *maps) for key in part.get("properties", {})}
    assert missing(keys, "scenarios") == set()


def test_the_scenario_examples_load():
    examples = blocks(page("scenarios"), "yaml")
    assert examples
    assert all(load("example", example.encode()).script.steps for example in examples)


def test_the_example_of_a_new_effect_works(project, monkeypatch):
    monkeypatch.setitem(effects(), "wrong_type", architecture_example("WrongType"))
    project.fault("sessions.list", "wrong_type")
    assert project.http.get("/sessions").headers["content-type"] == "text/html"
    assert project.audit() == []


@needs("curl")
@pytest.mark.slow
def test_the_example_of_a_new_harm_works():
    harm = architecture_example("MemoryWiped")()
    command = client("create; run || quiet $agent/reset -d '{}'")
    clean, disturbed = record(command, "agent.run#1:lose_response")
    assert [finding.name for finding in harm.find(disturbed, clean)] == ["memory-wiped"]
    assert list(harm.find(clean.first, clean)) == []
