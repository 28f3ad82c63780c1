"""Finds names in templates that no turn can define, before the scenario is played."""

from collections.abc import Collection, Iterator
from typing import Any

from jinja2 import meta, nodes

from mock_computer.domain.problems import suggestion
from mock_computer.scenario.language.fields import BUILT_IN_NAMES, Part
from mock_computer.scenario.language.loader import Scenario
from mock_computer.scenario.language.steps import AskSpec, ShellSpec, Step
from mock_computer.scenario.language.templates import Condition, Template, syntax_tree

_Path = tuple[str | int, ...]
_GUARDS = ("defined", "undefined", "default", "d")


def undefined_names(scenario: Scenario) -> list[str]:
    """Returns an error for each, as `file:line: cause`."""
    values = list(_walk(scenario.script, ()))
    known = _definable(scenario, [value for _, value in values])
    trees = [
        (path, syntax_tree(value))
        for path, value in values
        if isinstance(value, Condition) or (isinstance(value, Template) and not value.static)
    ]
    # A name that the scenario tests for may be undefined on purpose.
    guarded = {name for _, tree in trees for name in _guarded(tree)}
    errors = (
        f"{scenario.place(path)}: `{name}` is undefined. {hint}"
        for path, tree in trees
        for name, hint in _unknown(tree, known)
        if name not in guarded
    )
    return list(dict.fromkeys(errors))


def _walk(value: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    yield path, value
    if isinstance(value, Part):
        for name, field in type(value).model_fields.items():
            if name in value.model_fields_set:
                yield from _walk(getattr(value, name), (*path, field.alias or name))
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, key))


def _definable(scenario: Scenario, values: list[Any]) -> dict[str, Collection[str] | None]:
    """Each name, with its keys if they are known before the turn."""
    known: dict[str, Collection[str] | None] = dict.fromkeys(BUILT_IN_NAMES - {"index"})
    match = scenario.script.match
    known["match"] = match.goal_regex.groupindex if match and match.goal_regex else ()
    for value in values:
        if isinstance(value, AskSpec):
            known["answer"] = None
        elif isinstance(value, Step) and value.repeat is not None:
            known["index"] = None
        if isinstance(value, Part) and (name := getattr(value, "bind", None)):
            is_command = isinstance(value, ShellSpec) and known.get(name, ()) is not None
            known[name] = ("output", "exit_code") if is_command else None
    return known


def _unknown(
    tree: nodes.Template, known: dict[str, Collection[str] | None]
) -> Iterator[tuple[str, str]]:
    assigned = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    free = meta.find_undeclared_variables(tree) - assigned
    for name in sorted(free - known.keys()):
        yield name, suggestion(name, known)
    for access in tree.find_all(nodes.Getattr):
        keys = known.get(owner) if (owner := _spelling(access.node)) in free else None
        if keys is not None and access.attr not in keys and not hasattr(dict, access.attr):
            yield _spelling(access), suggestion(access.attr, keys)


def _guarded(tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all((nodes.Test, nodes.Filter)):
        if isinstance(node, nodes.Test | nodes.Filter) and node.name in _GUARDS:
            yield _spelling(node.node)


def _spelling(node: nodes.Node | None) -> str:
    if isinstance(node, nodes.Getattr):
        return f"{_spelling(node.node)}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else ""
