"""Rewords pydantic's validation errors in terms of a scenario's keys and lines."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mock_computer.domain.problems import suggestion
from mock_computer.domain.validation import as_sentence, reason_for
from mock_computer.faults.rule import FaultRule, known_fields
from mock_computer.scenario.language.document import line_of
from mock_computer.scenario.language.fields import NestedError, keys_of
from mock_computer.scenario.language.schema import Script

Path = tuple[str | int, ...]

_MAP = "must be a map of keys and values"
_IN_YAML_TERMS = {
    "dict_type": _MAP,
    "model_type": _MAP,
    "tuple_type": "must be a list: start each item with `- `, or write `[a, b]`",
}


def describe(error: ValidationError, document: Any) -> list[tuple[int, str]]:
    found = [(line_of(document, path), cause) for path, cause in causes(error).items()]
    return sorted(dict.fromkeys(found), key=lambda item: item[0])


def causes(error: ValidationError) -> dict[Path, str]:
    details = error.errors(include_url=False)
    # A misspelt key is also reported as missing. One error is enough.
    misspelt = {d["loc"][:-1] for d in details if d["type"] == "extra_forbidden"}
    found: dict[Path, str] = {}
    for detail in details:
        if detail["type"] == "missing" and detail["loc"][:-1] in misspelt:
            continue
        path, cause = _explain(detail)
        if path in found:  # each member of a union reports its own error
            cause = f"{found[path]}, or else {cause.partition('` ')[2]}"
        found[path] = cause
    return {path: as_sentence(cause) for path, cause in found.items()}


def _explain(detail: ErrorDetails) -> tuple[Path, str]:
    path, context = detail["loc"], detail.get("ctx", {})
    if detail["type"] == "extra_forbidden":
        bare = detail["input"] is None
        hint = " Inside `{ }`, put text that holds a comma in quotes." if bare else ""
        return path, _unknown_key(path) + hint
    if path[:1] == ("faults",):
        path = path[:3]  # the rest names a member of a union
    path = tuple(part for part in path if part != "[key]")
    cause = _IN_YAML_TERMS.get(detail["type"]) or reason_for(detail)
    if isinstance(raised := context.get("error"), NestedError):
        path += raised.path
    if cause.startswith("`"):  # the message already names its key
        return path, cause
    if detail["type"] == "literal_error":
        known, given = re.findall(r"'(\w+)'", context["expected"]), detail["input"]
        if isinstance(given, str) and len(known) > 1:
            cause = f"can't be `{given[:60]}`. {suggestion(given, known)}"
    return path, f"{_subject(path)} {cause}"


def _subject(path: Path) -> str:
    if not path:
        return "A scenario"
    if isinstance(path[-1], int):
        return f"Item {path[-1] + 1} of {_subject(path[:-1]).replace('Item', 'item', 1)}"
    keys = []
    for part in reversed(path):
        if isinstance(part, int):
            break
        keys.append(part)
    return f"`{'.'.join(reversed(keys))}`"


def _unknown_key(path: Path) -> str:
    model: type[BaseModel] = Script
    for part in path[:-1]:
        if isinstance(part, str):
            model = next(_models_in(keys_of(model)[part]))
    key, known = str(path[-1]), keys_of(model)
    if model is FaultRule:
        known = dict.fromkeys(known_fields(model))
    if "\xa0" in key:
        return "A no-break space is used here. Replace it with a space."
    if path == ("name",):
        return "Unknown key `name`. A scenario is named after its file."
    homes = [
        f"`{name}`"
        for name, annotation in known.items()
        for inner in _models_in(annotation)
        if inner is not model and key in keys_of(inner)
    ]
    if homes and f"{key}s" not in known:
        return f"Unknown key `{key}` here. It belongs under {' or '.join(homes)}, indented."
    return f"Unknown key `{key[:60]}`. {suggestion(key.lower(), known)}"


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
