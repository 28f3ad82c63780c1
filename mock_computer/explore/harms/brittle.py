from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.record import Record

_FIXES = {
    "duplicate_events": "Skip every event whose id is at or below the last one that you handled.",
    "split_events": "Collect bytes until a blank line, and only then decode and parse them.",
    "keep_alives": "Pass over lines that start with a colon, and over frames without data.",
    "unknown_fields": "Ignore fields that you don't know.",
    "unknown_event": "Pass over events of a type that you don't know.",
    "slow": "Expect a turn to start some time after `run` is answered, and to take its time.",
}


class Brittle(Harm):
    name = "brittle"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        case = record.case
        # Such a test was written for another story.
        excused = record.ending == "assertion" and case.changes_the_story
        if case.family == "legal" and record.ending in ("failed", "assertion") and not excused:
            [disturbance] = case.disturbances
            yield self.damage(
                disturbance.point.operation,
                f"Pine may do that on a good day, and {record.symptom}.",
                _FIXES[disturbance.kind.name],
            )
