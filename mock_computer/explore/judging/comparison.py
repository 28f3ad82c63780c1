"""Compares a run's output with that of the clean runs, leaving out what varies by itself."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from mock_computer.explore.running.output import Output

OTHER_FILES = "a file"  # one part for all files whose names are not the same in every run
_LONGEST_LINE = 4000  # that is searched for what varies
_MOST_LINES_ALIGNED = 1000
_MOST_WAYS_TO_VARY = 20
# Two clean runs may agree on these by chance, as on the second in which they began.
_VARYING = re.compile(
    r"""\x1b\[[0-9;]*[a-zA-Z]
    | \b\d{4}[-/]\d\d[-/]\d\d | (?<!\d)\d\d?:\d\d:\d\d([.,]\d+)?   # dates and times
    | (?<![\w.])\d+(\.\d+)?\ ?(ns|[uµm]s|s|secs?|seconds)\b        # durations
    | (?<=_ms["'=:])["':=\ ]*\d+ | (?<![\w.])\d+\.\d{3,}\b
    | \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b                # ids
    | (?<![0-9a-z])(?=[a-f]*\d)[0-9a-f]{8,}\b
    | (?<=[a-z]:)\d{5}\b | (?<=127\.0\.0\.1:)\d+                   # ports
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"(\w+)")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_FRACTION = re.compile(r"\d+\.\d+")
_LETTERS = re.compile(r"[^\W\d]+")
_NULLS = {"None", "null", "NULL", "nil", "undefined"}
_TROUBLE = re.compile(
    r"fail|error|exception|panic|fatal|abort|cancel|refus|reject|unable|could ?n[o']t|can ?n?[o']t"
    r"|g[ai]v(e|ing) up|timed? ?out|lost|missing|incomplete|partial|budget",
    re.IGNORECASE,
)
_Template = tuple[str | None, ...]  # a line's gaps and words, with None for any word


def masked(text: str) -> str:
    return _VARYING.sub("*", text[:_LONGEST_LINE]) + text[_LONGEST_LINE:]


def without_numbers(line: str) -> str:
    return _NUMBER.sub("0", line)


def tells_of_trouble(line: str) -> bool:
    return bool(_TROUBLE.search(line))


@dataclass(frozen=True, slots=True)
class NewLine:
    """A line that no clean run had."""

    part: str
    text: str
    key: int  # the same for this line in another run, whatever its times and its jitter
    differs_in_words: bool  # and not only in its numbers


@dataclass(slots=True)
class Difference:
    new_lines: list[NewLine] = field(default_factory=list)
    new_errors: list[NewLine] = field(default_factory=list)  # on stderr
    lacks_lines: bool = False
    hidden: list[str] = field(default_factory=list)  # why there may be more, with the remedy

    @property
    def statements(self) -> list[NewLine]:
        """The lines that may tell the user of a failure.

        Stderr counts only if a usual line is missing. Otherwise the run claims its usual success.
        """
        return self.new_lines + (self.new_errors if self.lacks_lines else [])


class UsualOutput:
    def __init__(self, first: Output, second: Output) -> None:
        self.downloads = {masked(n) for n in first.downloads} & set(map(masked, second.downloads))
        self._names = set(map(masked, first.parts)) & set(map(masked, second.parts))
        digests = [{part.digest for part in run.unreadable} for run in (first, second)]
        self._digests = (digests[0] & digests[1]) - {""}
        one, other = self.parts_of(first), self.parts_of(second)
        self._parts = {name: _UsualPart(name, one[name], other[name]) for name in one}
        self._stderr = _UsualPart("stderr", first.stderr, second.stderr)
        self.limits = self.difference(first).hidden  # what can't be compared in any run

    def parts_of(self, output: Output) -> Mapping[str, list[str]]:
        parts: dict[str, list[str]] = {name: [] for name in (*sorted(self._names), OTHER_FILES)}
        for name, lines in output.parts.items():
            if (shape := masked(name)) in self._names:
                parts[shape] += lines
            elif shape not in self.downloads:  # a download that failed has told nobody
                parts[OTHER_FILES] += (f"{name}: {line}" for line in lines)
        return parts

    def difference(self, output: Output) -> Difference:
        found = Difference()
        for name, lines in self.parts_of(output).items():
            part = self._parts[name]
            new_lines, lacks_lines = part.compare(lines)
            found.new_lines += new_lines
            found.lacks_lines |= lacks_lines
            if part.is_noisy:
                found.hidden.append(
                    f"{name} differs too much between undisturbed runs to be compared. Print the "
                    "parts that vary on stderr."
                )
        found.new_errors, lacks_lines = self._stderr.compare(output.stderr)
        found.lacks_lines |= lacks_lines
        found.hidden += (masked(p.why) for p in output.unreadable if p.digest not in self._digests)
        return found


class _UsualPart:
    """The lines of one part in two clean runs. A word in which they differ stands for any word."""

    def __init__(self, name: str, first: Sequence[str], second: Sequence[str]) -> None:
        self._name = name
        # By the gaps between a line's words, and then by the places of the words that vary.
        self._templates: dict[tuple[str, ...], dict[frozenset[int], set[_Template]]] = {}
        shapes = list(map(masked, first)), list(map(masked, second))
        if set(shapes[0]) != set(shapes[1]):
            for pair in _counterparts(*shapes):
                self._learn(*map(_WORD.split, pair))
        one, other = ({self._form(s): s for s in run if s.strip()} for run in shapes)
        self._known, self._steady = one.keys() | other.keys(), one.keys() & other.keys()
        words = [{without_numbers(shape) for shape in run.values()} for run in (one, other)]
        self._known_words = words[0] | words[1]
        self._vocabulary = {word for line in self._known_words for word in _LETTERS.findall(line)}
        # Such as "still waiting (7)", which only one of the runs got to.
        extra = [
            {without_numbers(shape) for form, shape in run.items() if form not in self._steady}
            for run in (one, other)
        ]
        self._occasional = extra[0] | extra[1]
        self.is_noisy = bool(extra[0] - words[1] and extra[1] - words[0])

    def compare(self, lines: Sequence[str]) -> tuple[list[NewLine], bool]:
        """The new lines, and whether any usual line is missing."""
        new, forms = [], set()
        for line in lines:
            forms.add(form := self._form(shape := masked(line)))
            if form in self._known or not shape.strip():
                continue
            words = without_numbers(shape)
            if words not in self._occasional and self._says_something(shape):
                key = hash((self._name, _FRACTION.sub("*", shape)))
                new.append(NewLine(self._name, line, key, words not in self._known_words))
        return new, not self._steady <= forms

    def _says_something(self, shape: str) -> bool:
        """A usual line with a value missing, such as "done: None", says nothing."""
        if tells_of_trouble(shape):
            return True
        unknown = set(_LETTERS.findall(shape)) - self._vocabulary
        # Among lines that are new in every run, only the wording can single one out.
        return not (self.is_noisy or (unknown and unknown <= _NULLS))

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
    """Lines that both runs have are left out, since threads may only have changed their order."""
    both = set(first) & set(second)
    first, second = ([line for line in lines if line not in both] for lines in (first, second))
    old, new = [[_WORD.sub("w", line) for line in lines] for lines in (first, second)]
    if old == new:
        yield from zip(first, second, strict=True)
    elif max(len(first), len(second)) <= _MOST_LINES_ALIGNED:
        for one, other, size in SequenceMatcher(None, old, new).get_matching_blocks():
            yield from zip(first[one : one + size], second[other : other + size], strict=True)
