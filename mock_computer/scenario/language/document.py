"""Parses YAML or JSON into maps, lists and strings, and records the line of each value.

Every scalar stays a string, so `no` and `1.10` are kept as typed. The fields convert them later.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.reader import ReaderError

MAX_NODES = 100_000
MAX_DEPTH = 100
MAX_CHARACTERS = 16 * 1024 * 1024

_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq")}
_QUOTE_TEMPLATES = "Text that starts with `{{` must be in quotes."
_TYPING_ERRORS = (
    (rb"[ -]*\t", "A tab is used as indentation. YAML needs spaces."),
    (rb"(?:[ -]*|[^:]*:)\xc2\xa0", "A no-break space is used here. Replace it with a space."),
    (rb"(?:\xef\xbb\xbf)?```", "This is a Markdown code fence. Remove it."),
    (rb"\s*/[/*]", "Comments start with `#` here."),
    (rb"""[^#]*[{\[][^"'#}\]]* #\d.*[}\]]""", "` #` starts a comment. Put the text in quotes."),
)
_NUMBER_SIGN = re.compile(r"[ \t]+#[0-9]")
# What JSON allows in a string and YAML doesn't: surrogate pairs, and some raw characters.
_JSON_ONLY = re.compile(
    rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w"
    rb"|\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbf[\xbe\xbf]"
)


class DocumentError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


class Plain(str):
    """Text that was written without quotes."""

    __slots__ = ()


class Truncated(Plain):
    """Unquoted text before something like ` #1001`, which YAML takes for a comment."""

    __slots__ = ()


class MapNode(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str, int]


class ListNode(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def read(data: bytes, *, mark_truncated: bool = True) -> Any:
    """Returns the one document in `data`. An empty document or value is None."""
    is_json = _is_json(data)
    if is_json:
        data = _JSON_ONLY.sub(_yaml_escape, data)
    try:
        # libyaml also reads UTF-16, and reports bad bytes itself.
        source = data.decode(json.detect_encoding(data), "replace")
        lines = source.splitlines() if mark_truncated and _NUMBER_SIGN.search(source) else []
        return _Composer(data, is_json, lines).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None
    except ReaderError as error:
        cause = f"This isn't UTF-8 text ({error.reason}). Save the file as UTF-8."
        raise DocumentError(len((data[: error.position] + b".").splitlines()), cause) from None


def line_of(value: Any, path: Iterable[str | int]) -> int:
    """The line of the value at `path`, or of its nearest parent that exists."""
    line = 1
    with suppress(AttributeError, LookupError, TypeError):
        for part in path:
            line, value = value.lines[part], value[part]
    return line


@dataclass(frozen=True, slots=True)
class _Anchored:
    value: Any
    nodes: int
    characters: int
    height: int


class _Composer:
    """Builds the tree from the parser's events. PyYAML's own composer crashes on deep input."""

    def __init__(self, data: bytes, is_json: bool, lines: list[str]) -> None:
        self._parser: Any = yaml.CBaseLoader(data)
        self._is_json = is_json
        self._lines = lines  # empty unless some text may be truncated
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = self._characters = self._deepest = 0

    def document(self) -> Any:
        document = None
        while not isinstance(event := self._parser.get_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._node(self._parser.get_event(), 0)
                if document is None:
                    document = value
                elif value is not None:
                    cause = "A second document starts here. Give each scenario a file of its own."
                    raise DocumentError(_line(event), cause)
        return document

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag and event.tag not in _STANDARD_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            cause = f"`{tag}` is a YAML tag, which scenarios don't support. Put text in quotes."
            raise DocumentError(_line(event), cause)
        nodes, characters, deepest = self._nodes, self._characters, self._deepest
        self._deepest = depth
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._items(depth + 1)
        else:
            value = self._map(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, self._nodes - nodes, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            cause = f"`*{event.anchor}` names no anchor defined above it. Put text in quotes."
            raise DocumentError(_line(event), cause)
        self._count(event, anchored.nodes, anchored.characters, depth + anchored.height)
        return anchored.value

    def _count(self, event: Any, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if self._nodes > MAX_NODES:
            excess = f"has more than {MAX_NODES:,} nodes once its aliases are expanded"
        elif self._characters > MAX_CHARACTERS:
            excess = "has more than 16 MiB of text once its aliases are expanded"
        elif depth > MAX_DEPTH:
            excess = f"is nested more than {MAX_DEPTH} levels deep"
        else:
            return
        raise DocumentError(_line(event), f"The scenario {excess}.")

    def _scalar(self, event: Any) -> Any:
        if event.style or event.tag:
            return event.value
        end = event.end_mark
        if end.line < len(self._lines) and _NUMBER_SIGN.match(self._lines[end.line], end.column):
            return Truncated(event.value)
        if not event.value or (self._is_json and event.value == "null"):
            return None
        return Plain(event.value)

    def _items(self, depth: int) -> ListNode:
        items = ListNode()
        items.lines = []
        while not isinstance(event := self._parser.get_event(), yaml.SequenceEndEvent):
            items.lines.append(_line(event))
            items.append(self._node(event, depth))
        return items

    def _map(self, depth: int) -> MapNode:
        entries = MapNode()
        entries.lines = {}
        merged: list[Any] = []
        while not isinstance(event := self._parser.get_event(), yaml.MappingEndEvent):
            key, line = self._node(event, depth), _line(event)
            if not isinstance(key, str):
                hint = f" {_QUOTE_TEMPLATES}" if isinstance(key, MapNode) else ""
                raise DocumentError(line, f"A key must be text.{hint}")
            if key in entries:
                cause = f"Duplicate key `{key}`: it is also on line {entries.lines[key]}."
                raise DocumentError(line, cause)
            value = self._node(self._parser.get_event(), depth)
            if isinstance(key, Plain) and key == "<<":
                merged += value if isinstance(value, ListNode) else [value]
                if not all(isinstance(source, MapNode) for source in merged):
                    raise DocumentError(line, "`<<` needs a map or a list of maps.")
            else:
                entries[str(key)], entries.lines[str(key)] = value, line
        for source in merged:
            for key, value in source.items():
                if key not in entries:
                    entries[key], entries.lines[key] = value, source.lines[key]
        return entries


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    return True


def _yaml_escape(found: re.Match[bytes]) -> bytes:
    return b"\\U%08x" % ord(json.loads(b'"%s"' % found[0]))


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> DocumentError:
    problem = error.problem or "invalid syntax"
    # The parser notices an unclosed quote or bracket late, often at the end of the file.
    left_open = "end of stream" in problem or "could not find expected" in problem
    mark = (error.context_mark if left_open else None) or error.problem_mark
    lines = data.splitlines() or [b""]
    line = min(mark.line + 1 if mark else 1, len(lines))
    text = lines[line - 1]
    # The parser reports some of these errors on a later line.
    for number in range(line, max(line - 3, 0), -1):
        for pattern, cause in _TYPING_ERRORS:
            if re.match(pattern, lines[number - 1]):
                return DocumentError(number, cause)
    cause = f"Invalid YAML: {problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        cause += f" {error.context} from line {min(error.context_mark.line + 1, len(lines))}"
    elif error.context:
        cause += f" {error.context}"
    if re.search(rb"[:-] +\{[{%]", text):
        return DocumentError(line, f"{cause}. {_QUOTE_TEMPLATES}")
    if "mapping values" in problem:
        return DocumentError(
            line, f"{cause}. Check the indentation, and quote text that holds `: `."
        )
    if "escape" in problem:
        return DocumentError(line, f"{cause}. Between single quotes, a backslash is just text.")
    return DocumentError(line, f"{cause}.")
