"""Lists what a program can rely on, in whichever version of the package is imported.

Each name, command and route has a set of lines. One that starts with `needs` is a demand on the
caller, and any other is an offer. So a later version may add offers and drop demands.
"""

import inspect
import json
import sys

import click
import httpx

import mock_computer
from mock_computer.cli import _commands
from mock_computer.scenario.language.schema import json_schema


def describe():
    with mock_computer.MockComputer() as server:
        project = server.project()
        document = httpx.get(f"{server.url}/openapi.json", timeout=120, trust_env=False).json()
        bundled = project.http.get(f"/__mock/projects/{project.id}/scenarios").json()["scenarios"]
        instances = (server, project, mock_computer.AdminError("", 400, ""))
        surface = {
            **dict(_python(instances)),
            **dict(_command(_commands, "mock-computer")),
            **dict(_routes(document)),
            "scenario keys": _fields(json_schema(), json_schema(), ""),
            "bundled scenarios": {scenario["name"] for scenario in bundled},
            # The proxy's variables depend on the machine.
            "a project's variables": {n for n in project.env if not n.lower().endswith("_proxy")},
        }
    return {owner: sorted(lines) for owner, lines in surface.items()}


def breaks(released, current):
    """Each way in which a program written against `released` could fail on `current`."""
    found = [f"{owner} is gone" for owner in released if owner not in current]
    for owner in released.keys() & current.keys():
        before, now = set(released[owner]), set(current[owner])
        fields = {line.partition(":")[0] for line in before} | {""}
        found += [f"{owner} lost `{line}`" for line in before - now if not line.startswith("needs")]
        found += [
            f"{owner} now {line}"
            for line in now - before
            if line.startswith("needs") and line.split()[1].rpartition(".")[0] in fields
        ]
    return sorted(found)


def _python(instances):
    for name in mock_computer.__all__:
        thing = getattr(mock_computer, name)
        if not inspect.isclass(thing):
            yield name, set(_signature(thing))
            continue
        members = dir(next((made for made in instances if isinstance(made, thing)), thing))
        public = {m for m in members if m[0] != "_" or m in ("__enter__", "__exit__")}
        yield name, public - set(dir(Exception)) | {f"is {b.__name__}" for b in thing.__mro__}
        for member, value in inspect.getmembers(thing):
            is_ours = inspect.isfunction(value) or inspect.ismethod(value)
            # Only the package makes projects.
            if is_ours and (member in public or (member == "__init__" and name != "Project")):
                yield f"{name}.{member}", set(_signature(value))


def _signature(function):
    yield "async" if inspect.iscoroutinefunction(function) else "plain"
    for position, (name, given) in enumerate(inspect.signature(function).parameters.items()):
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            yield given.kind.description
            continue
        if given.kind != given.KEYWORD_ONLY:
            yield f"{name}: position {position}"
        if given.kind != given.POSITIONAL_ONLY:
            yield f"{name}: keyword"
        yield f"needs {name}" if given.default is given.empty else f"{name}: = {given.default!r}"


def _command(command, name):
    lines = set()
    for given in command.params:
        about = given.to_info_dict()
        traits = ["accepted", *getattr(given.type, "choices", ())]
        traits += [trait for trait in ("multiple", "is_flag") if about.get(trait)]
        traits += [f"from {given.envvar}"] if given.envvar else []
        traits += [f"= {about['default']}"] if about["default"] else []
        for spelled in (*given.opts, *given.secondary_opts):
            lines |= {f"{spelled}: {trait}" for trait in traits}
        if given.required:
            lines.add(f"needs {given.opts[0]}")
    yield name, lines
    if isinstance(command, click.Group):
        for word, inner in command.commands.items():
            yield from _command(inner, f"{name} {word}")


def _routes(document):
    for path, methods in document["paths"].items():
        for method, entry in methods.items():
            lines = {f"operation {entry['operationId']}"}
            lines |= {f"takes {scheme}" for option in entry["security"] for scheme in option}
            for given in entry["parameters"]:
                name = f"{given['in']}/{given['name']}"
                lines |= _fields(given["schema"], document, name)
                lines |= {f"needs {name}"} if given["required"] else set()
            for content in entry.get("requestBody", {}).get("content", {}).values():
                lines |= _fields(content["schema"], document, "body")
            for status, answer in entry["responses"].items():
                if status != "default":
                    lines |= {f"answers {status}", *_answer(answer, document)}
            yield f"{method.upper()} {path}", lines


def _answer(answer, document):
    for media_type, content in answer.get("content", {}).items():
        yield f"answers {media_type}"
        lines = _fields(content.get("x-event-data", content["schema"]), document, "answer")
        yield from (line for line in lines if not line.startswith("needs"))


def _fields(schema, root, path, inside=()):
    """Goes by paths and not by the names of models, and merges the alternatives of a union."""
    if reference := schema.get("$ref"):
        if reference in inside:
            return {f"{path}: nested"}
        target = root
        for key in reference.split("/")[1:]:
            target = target[key]
        return _fields(target, root, path, (*inside, reference))

    kinds = schema.get("type", [])
    values = schema.get("enum", [schema["const"]] if "const" in schema else [])
    forms = [*map(json.dumps, values)] or ([kinds] if isinstance(kinds, str) else kinds)
    lines = {f"{path}: {form}" for form in forms if form != "null"}
    lines |= {f"needs {path}.{name}" for name in schema.get("required", ())}
    for name, part in schema.get("properties", {}).items():
        lines |= _fields(part, root, f"{path}.{name}", inside) or {f"{path}.{name}: any"}
    for key, step in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            lines |= _fields(schema[key], root, path + step, inside)
    options = (_fields(o, root, path, inside) for o in schema.get("anyOf", schema.get("oneOf", ())))
    if options := [option for option in options if option]:
        lines |= {line for option in options for line in option if not line.startswith("needs")}
        lines |= set.intersection(*options)
    return lines


if __name__ == "__main__":
    json.dump(describe(), sys.stdout)
