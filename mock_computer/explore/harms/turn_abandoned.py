from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted
from mock_computer.explore.leaks import (
    failed_attempts,
    has_tried_enough,
    leaked_sandboxes,
    leaked_sessions,
)
from mock_computer.explore.receipts import chose_to_leave, got_result
from mock_computer.explore.record import Record
from mock_computer.harness.history.entries import WorkEntry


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
                or not _is_usually_seen_through(record.works.index(work), clean)
                or (record.has_passed and _is_left_on_purpose(record, work, is_asking))
            ):
                continue
            state = "at a question, which keeps its session busy" if is_asking else "running"
            yield self.damage(
                "agent.cancel",
                f"{quoted(work.goal)} was left {state}.",
                "Cancel the turn on every way out, and retry a cancel that fails.",
                [*record.run_of(work), *attempts],
            )


def _is_usually_seen_through(index: int, clean: Baseline) -> bool:
    """A client that only starts its turns means to leave them."""
    for run in clean.runs:
        if not run.works:
            return False
        work = run.works[min(index, len(run.works) - 1)]
        if not (got_result(run, work) or run.reason_of(work) == "canceled"):
            return False
    return True


def _is_left_on_purpose(record: Record, work: WorkEntry, is_asking: bool) -> bool:
    if not is_asking:
        return chose_to_leave(work)
    questions = [fact.data["question"] for fact in work.facts if fact.kind == "question"]
    # It has passed the question on to a person.
    return bool(questions and record.output and record.output.lines_with(questions[-1]))
