from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted
from mock_computer.explore.leaks import (
    failed_attempts,
    has_tried_enough,
    leaked_sandboxes,
    leaked_sessions,
    passed_on,
)
from mock_computer.explore.receipts import chose_to_leave, got_result
from mock_computer.explore.record import Record
from mock_computer.history.entries import WorkEntry


class TurnAbandoned(Harm):
    name = "turn-abandoned"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        attempts = failed_attempts(record, "agent.cancel")
        if not record.had_its_chance_to_clean_up or has_tried_enough(attempts):
            return
        sandboxes, sessions = leaked_sandboxes(record, clean), leaked_sessions(record, clean)
        for work in record.left.busy_works:
            session, is_asking = work.session, record.left.works[work] == "asking"
            if (
                session in sessions
                or session.sandbox in sandboxes
                or session.sandbox.id in record.left.unreachable
                or not _is_usually_seen_through(work, record.works.index(work), clean)
                or work in passed_on(record, clean)
                or (record.has_passed and not is_asking and chose_to_leave(work))
            ):
                continue
            state = "at a question, which keeps its session busy" if is_asking else "running"
            yield self.damage(
                "agent.cancel",
                f"{quoted(work.goal)} was left {state}.",
                "Cancel the turn on every way out, and retry a cancel that fails.",
                [*record.run_of(work), *attempts],
            )


def _is_usually_seen_through(work: WorkEntry, index: int, clean: Baseline) -> bool:
    """A client that only starts a turn means to leave it."""
    return all(
        run.works
        and all(
            got_result(run, usual) or run.reason_of(usual) == "canceled"
            for usual in run.counterparts(work, index)
        )
        for run in clean.runs
    )
