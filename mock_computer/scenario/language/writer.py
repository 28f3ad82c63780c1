"""Writes a scenario as YAML that loads with exactly the given texts and bytes."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from mock_computer.scenario.language.document import Plain
from mock_computer.scenario.language.fields import json_scalar
from mock_computer.scenario.language.loader import ScenarioError, load
from mock_computer.scenario.language.templates import escape

_NO_TEMPLATES = {"shell": "run", "emit": "type", "finish": "terminal_reason"}
_LONGEST_READABLE = 100_000  # YAML's writer takes seconds for a few megabytes of text


class UnwritableError(Exception):
    """The scenario would be invalid, for example because it is too large."""


def as_yaml(scenario: Mapping[str, Any], comments: Iterable[str]) -> str:
    body = yaml.dump(scenario, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    text = "".join(f"# {comment}\n" for comment in comments) + body
    try:
        load("scenario", text.encode())
    except ScenarioError as error:
        cause = error.errors[0].split(": ", 1)[1]
        raise UnwritableError(f"This turn doesn't fit in a scenario: {cause}") from None
    return text


def escaped(value: Any) -> Any:
    """Escapes every string in a JSON value, so that none is rendered as a template."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return escape(value) if isinstance(value, str) else value


def literal_step(step: Mapping[str, Any]) -> dict[str, Any]:
    """Converts a step of a transcript, which has a file's bytes under `content`."""
    [(verb, value)] = step.items()
    if not isinstance(value, dict) or verb == "remember":
        return {verb: escaped(value)}
    spelled: dict[str, Any] = {}
    for key, item in value.items():
        if key == "content":
            spelled |= _content(item, as_text=verb != "screenshot")
        elif item is not None:
            spelled[key] = item if _NO_TEMPLATES.get(verb) == key else escaped(item)
    if list(spelled) in (["run"], ["question"]):
        [spelled] = spelled.values()
    return {verb: spelled}


def _content(data: bytes | None, *, as_text: bool) -> dict[str, str]:
    if data is None:
        return {}
    if as_text and len(data) <= _LONGEST_READABLE:
        text = data.decode(errors="surrogateescape")
        if re.sub(r"[\t\r\n]", "", text).isprintable():
            return {"text": escape(text)}
    return {"base64": base64.encodebytes(data).decode().rstrip()}


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML takes these characters for line ends, and the loader would take `1e3` for a number.
    style: str | None
    if re.search("[\x85\u2028\u2029]", text) or not isinstance(json_scalar(Plain(text)), str):
        style = '"'
    else:
        style = "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)
