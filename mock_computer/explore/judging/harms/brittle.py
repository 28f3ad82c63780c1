from collections.abc import Iterator
from itertools import chain

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.planning.kinds import NON_ASCII_TEXT
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding

_IN_PIECES = ("split_events", "non_ascii_event", "large_event")
_FIXES = {
    "duplicate_events": "Skip every event whose id is at or below the last one that you handled.",
    "split_events": "Collect bytes until a blank line, and only then decode and parse them.",
    "keep_alives": "Skip lines that start with a colon, and frames without data.",
    "unknown_fields": "Ignore fields that you don't know.",
    "non_ascii_event": "Collect bytes until a blank line, and only then decode them as UTF-8. "
    "Split lines at CR and LF only.",
    "large_event": "Set no limit on the length of a line, or a limit of several MiB.",
    "unknown_event": "Skip events of a type that you don't know.",
    "slow": "Expect a turn to start some time after `run` is answered, and to take its time.",
}


class Brittle(Harm):
    name = "brittle"
    cost = "The client fails in production although nothing is wrong at Pine."
    returns_needed = 3  # a command that fails now and then by itself would soon look brittle

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        if record.case.family != "legal":
            return
        [disturbance] = record.case.disturbances
        kind, operation = disturbance.kind.name, disturbance.point.operation
        cause = "pieces" if kind in _IN_PIECES else kind
        # A test's assertions were written for the usual story.
        is_expected = record.ending == "assertion" and record.case.changes_the_story
        if record.ending in ("failed", "assertion") and not is_expected:
            message = f"Pine may do that when nothing is wrong, and {record.symptom}."
            yield self.finding(operation, message, _FIXES[kind], cause=cause)
        elif kind == "non_ascii_event" and _shows_garbled_text(record):
            message = "The output has that text with broken characters."
            yield self.finding(operation, message, _FIXES[kind], cause=cause)


def _shows_garbled_text(record: RunRecord) -> bool:
    start = NON_ASCII_TEXT.partition("Å")[0]
    garbled = tuple(start + wrong for wrong in ("\ufffd\ufffd", "\\ufffd", "Ã", "\\u00c3", "sa"))
    lines = chain(*record.output.parts.values(), record.output.stderr)
    return any(text in line for line in lines for text in garbled)
