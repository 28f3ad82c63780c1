"""Writes scenarios: YAML that loads as the very texts and bytes that went in."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from mock_computer.scenario.language.document import Plain
from mock_computer.scenario.language.fields import json_scalar
from mock_computer.scenario.language.templates import escape
from mock_computer.scenario.library import TAG

_SECRET = re.compile(r"\$[A-Za-z_]\w*")
_NO_TEMPLATES = {"shell": "run", "emit": "type", "finish": "terminal_reason"}
_LONGEST_READABLE = 100_000  # YAML's writer takes seconds for a few megabytes of text


def as_yaml(scenario: Mapping[str, Any], notes: Iterable[str]) -> str:
    body = yaml.dump(scenario, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    return "".join(f"# {note}\n" for note in notes) + body


def match_for(goal: str) -> dict[str, str] | None:
    """By the goal's longest part that is neither a tag nor a secret's name."""
    parts = (part.strip() for text in TAG.split(goal)[::2] for part in _SECRET.split(text))
    return {"goal": longest} if (longest := max(parts, key=len)) else None


def escaped(value: Any) -> Any:
    """A JSON value whose texts are templates that render as they are now."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return escape(value) if isinstance(value, str) else value


def literal_step(step: Mapping[str, Any]) -> dict[str, Any]:
    """Spells a step of a transcript, where a file's bytes are under `content`."""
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
