"""The texts of the agent's events, and the lines of the output that show them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mock_computer.domain.events import Fact
from mock_computer.explore.judging.comparison import masked, without_numbers
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.history.entries import SessionEntry

_NARRATION = ("reasoning", "step", "visit", "write", "activity")
_SHORTEST_TEXT = 8  # a shorter one is in many a line by chance
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, slots=True)
class ShownText:
    """One event's text, and how often each kind of line has it."""

    text: str
    usual: Counter[str]
    now: Counter[str]


def differing_texts(record: RunRecord, clean: Reference) -> Iterator[ShownText]:
    """Those that the output shows more or less often than both clean runs do."""
    first, second = clean.both(_said)
    said, steady = record.measure(_said), first & second
    if not record.has_passed or said.total() != first.total() or steady - said:
        return  # the agent itself said something else
    one, other = clean.both(_lines_by_text)
    now = record.measure(_lines_by_text)
    for text in steady:
        count = len(one.get(text, ()))
        if count and count == len(other.get(text, ())) != len(now.get(text, ())):
            kinds = (_kinds(text, lines.get(text, ())) for lines in (one, now))
            yield ShownText(text, *kinds)


def text_of(session: SessionEntry, fact: Fact) -> str:
    """The longest line of an event's text, which is the likeliest to stay whole in a log."""
    if fact.kind not in _NARRATION:
        return ""
    payload = fact.data if "text" in fact.data else session.spell(fact)["payload"]
    return max(str(payload.get("text") or payload.get("title") or " ").splitlines(), key=len)


def _said(record: RunRecord) -> Counter[str]:
    texts = (text_of(session, fact) for session in record.sessions for fact in session.facts)
    return Counter(filter(str.strip, texts))


def _kinds(text: str, lines: Iterable[str]) -> Counter[str]:
    """Lines are of one kind if they have the same before the text, apart from times and numbers."""
    return Counter(without_numbers(masked(line.partition(text[:4])[0])) for line in lines)


def _lines_by_text(record: RunRecord) -> dict[str, list[str]]:
    """Each text is looked for only in the lines that have its rarest word, to stay linear."""
    spellings = {
        spelling: text
        for text in record.measure(_said)
        if len(text) >= _SHORTEST_TEXT
        for spelling in (text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1])
    }
    words = {spelling: _WORD.findall(spelling) for spelling in spellings}
    frequency = Counter(word for some in words.values() for word in some)
    by_word: dict[str, list[str]] = {}
    for spelling, some in words.items():
        if some:  # the first word comes last, since an escape before the text may run into it
            by_word.setdefault(min(reversed(some), key=frequency.__getitem__), []).append(spelling)
    found: dict[str, list[str]] = {}
    for lines in record.output.parts.values() if by_word else ():
        for line in (line for line in lines if not line.startswith("\r")):
            candidates = (s for word in set(_WORD.findall(line)) for s in by_word.get(word, ()))
            for text in {spellings[spelling] for spelling in candidates if spelling in line}:
                found.setdefault(text, []).append(line)
    return found
