"""The texts of the agent's events, and the lines of the output that show them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.record import Record

_SHORTEST_TEXT = 8  # a shorter one is in many a line by chance
_MOST_TEXTS = 200


@dataclass(frozen=True, slots=True)
class Shown:
    """One event's text, by the lines that have it."""

    text: str
    usual: Counter[object]  # the forms of a clean run's lines
    now: Counter[object]


def shown_texts(record: Record, clean: Baseline) -> Iterator[Shown]:
    """Those that both clean runs show equally often. None unless the agent said the same."""
    first, second = clean.both(_said)
    said, usual = _said(record), clean.output
    if not (record.has_passed and record.output and record.output.is_whole and usual):
        return
    steady = first & second
    if usual.is_comparable and said.total() == first.total() and not steady - said:
        one, other = clean.both(_lines_by_text)
        assert clean.first.output
        for text in steady:
            if one.get(text) and len(one[text]) == len(other.get(text, ())):
                before = usual.forms(clean.first.output, one[text])
                yield Shown(
                    text, before, usual.forms(record.output, record.output.lines_with(text))
                )


def _said(record: Record) -> Counter[str]:
    facts = (fact for work in record.works for fact in work.facts)
    texts = (fact.data["text"] for fact in facts if fact.kind in ("reasoning", "step"))
    return Counter(max(text.splitlines() or [""], key=len) for text in texts)


def _lines_by_text(record: Record) -> dict[str, list[int]]:
    texts = [text for text in _said(record) if len(text) >= _SHORTEST_TEXT][:_MOST_TEXTS]
    return {text: record.output.lines_with(text) for text in texts} if record.output else {}
