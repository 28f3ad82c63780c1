"""What a run told its user, and which of that is the same from one clean run to the next."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from mock_computer.hosting.capture import STDOUT_KEPT
from mock_computer.web.outcome import BODY_KEPT

_MOST_FILES = 1000
_LARGEST_TEXT = 1024 * 1024
_LONGEST_LINE = 4000  # that is searched for what varies
_MOST_LINES_ALIGNED = 1000
_MOST_WAYS_TO_VARY = 20
# Two clean runs may agree on these by chance, as on the second in which they began.
_VARYING = re.compile(
    r"""\x1b\[[0-9;]*[a-zA-Z]
    | \b\d{4}[-/]\d\d[-/]\d\d | (?<!\d)\d\d?:\d\d:\d\d([.,]\d+)?   # dates and times
    | (?<![\w.])\d+(\.\d+)?\ ?(ns|[uµm]s|s|secs?|seconds)\b        # durations
    | (?<=_ms["'=:])["':=\ ]*\d+
    | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b                # ids
    | (?<![0-9a-z])(?=[a-f]*\d)[0-9a-f]{8,}\b
    | (?<=[a-z]:)\d{5}\b | (?<=127\.0\.0\.1:)\d+                   # ports
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"(\w+)")
_Template = tuple[str | None, ...]  # a line's gaps and words, with None for any word


def masked(text: str) -> str:
    return _VARYING.sub("*", text[:_LONGEST_LINE]) + text[_LONGEST_LINE:]


@dataclass(frozen=True)
class Output:
    """Stdout and the files in the scratch folder, as lines."""

    lines: list[str]
    is_whole: bool = True
    downloads: Sequence[str] = ()  # the names of the files that aren't among its lines

    @cached_property
    def shapes(self) -> list[str]:
        return [masked(line) for line in self.lines]

    def lines_with(self, text: str) -> list[int]:
        spellings = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        steady = ((at, line) for at, line in enumerate(self.lines) if "\r" not in line)
        return [at for at, line in steady if any(spelling in line for spelling in spellings)]


def lines_of(text: str) -> list[str]:
    """A line that is redrawn, as a spinner's is, is kept as it ends up and starts with a return."""
    lines = (line.rstrip("\r") for line in text.removesuffix("\n").split("\n"))
    return [line[max(line.rfind("\r"), 0) :] for line in lines]


def read_output(stdout: bytes, scratch: Path, received: Collection[bytes]) -> Output:
    """A file that holds one of the bodies `received` is a download, and no word of the client's."""
    lines = lines_of(stdout.decode(errors="replace").replace(str(scratch), "$SCRATCH"))
    paths = sorted(Path(folder, name) for folder, _, names in os.walk(scratch) for name in names)
    is_whole = len(stdout) < STDOUT_KEPT and len(paths) <= _MOST_FILES
    downloads = []
    for path in paths[:_MOST_FILES]:
        name = str(path.relative_to(scratch))
        if path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                content = file.read(_LARGEST_TEXT)
            if content[:BODY_KEPT] in received:
                downloads.append(name)
            elif b"\0" in content or len(content) == _LARGEST_TEXT:  # a database may say anything
                is_whole = False
            else:
                text = content.decode(errors="replace")
                lines += (f"{name}: {line}" for line in lines_of(text))
    return Output(lines, is_whole, downloads)


class UsualOutput:
    """The lines of two clean runs. A word in which they differ stands for any word."""

    def __init__(self, first: Output, second: Output) -> None:
        self._known = {*first.shapes, *second.shapes}
        # A download that failed and left its file empty has told nobody.
        self._known.update(masked(f"{name}: ") for name in first.downloads)
        # By the gaps between a line's words, and then by the places of the words that vary.
        self._templates: dict[tuple[str, ...], dict[frozenset[int], set[_Template]]] = {}
        if set(first.shapes) != set(second.shapes):
            for one, other in _counterparts(first.shapes, second.shapes):
                self._learn(_WORD.split(one), _WORD.split(other))
        self._counts = self._tally(first), self._tally(second)
        self.is_comparable = (
            first.is_whole and second.is_whole and self._counts[0].keys() == self._counts[1].keys()
        )

    def novel_lines(self, output: Output) -> list[int]:
        """Those that say something that no clean run said."""
        return [
            at
            for at, shape in enumerate(output.shapes)
            if shape.strip() and shape not in self._known and self._form(shape) == shape
        ]

    def matches(self, output: Output) -> bool:
        """The same lines, as often as both clean runs had them."""
        first, second = self._counts
        counts = self._tally(output)
        steady = (form for form in first if first[form] == second[form])
        return counts.keys() == first.keys() and all(counts[form] == first[form] for form in steady)

    def forms(self, output: Output, lines: list[int]) -> Counter[object]:
        return Counter(self._form(output.shapes[at]) for at in lines)

    def _tally(self, output: Output) -> Counter[object]:
        return Counter(map(self._form, output.shapes))

    def _learn(self, one: list[str], other: list[str]) -> None:
        if len(one) == len(other) and one[::2] == other[::2] and one != other:
            by_places = self._templates.setdefault(tuple(one[::2]), {})
            places = frozenset(at for at, part in enumerate(one) if part != other[at])
            if places in by_places or len(by_places) < _MOST_WAYS_TO_VARY:
                by_places.setdefault(places, set()).add(_without(one, places))

    def _form(self, shape: str) -> object:
        if self._templates:
            parts = _WORD.split(shape)
            for places, templates in self._templates.get(tuple(parts[::2]), {}).items():
                if (template := _without(parts, places)) in templates:
                    return template
        return shape


def _without(parts: list[str], places: frozenset[int]) -> _Template:
    return tuple(None if at in places else part for at, part in enumerate(parts))


def _counterparts(first: list[str], second: list[str]) -> Iterator[tuple[str, str]]:
    old, new = [[_WORD.sub("w", line) for line in lines] for lines in (first, second)]
    if old == new:
        yield from zip(first, second, strict=True)
    elif max(len(first), len(second)) <= _MOST_LINES_ALIGNED:
        for one, other, size in SequenceMatcher(None, old, new).get_matching_blocks():
            yield from zip(first[one : one + size], second[other : other + size], strict=True)
