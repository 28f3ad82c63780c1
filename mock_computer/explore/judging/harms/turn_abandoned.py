from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm, Shortfall
from mock_computer.explore.judging.leaks import (
    failed_attempts,
    given_up_sessions,
    leaked_sandboxes,
    leaked_sessions,
    left_asking,
)
from mock_computer.explore.judging.receipts import chose_to_leave, results_received
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.entries import WorkEntry
from mock_computer.wording import quoted


class TurnAbandoned(Harm):
    name = "turn-abandoned"
    cost = "The agent goes on working and spending with nobody watching, or its session stays busy."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding | Shortfall]:
        attempts = failed_attempts(record, "agent.cancel")
        if not record.had_its_chance_to_clean_up:
            return
        sandboxes, sessions = leaked_sandboxes(record, clean), leaked_sessions(record, clean)
        passed_on, given_up = left_asking(record), given_up_sessions(attempts)
        for work in dict.fromkeys([*record.left.busy_works, *passed_on]):
            session, is_asking = work.session, record.left.works[work] == "asking"
            if (
                session in sessions
                or session in given_up
                or session.sandbox in sandboxes
                or session.sandbox.id in record.left.unreachable
                or not _is_usually_seen_through(work, clean)
                or (record.has_passed and not is_asking and chose_to_leave(work))
            ):
                continue
            state = "at a question" if is_asking else "running"
            finding = self.finding(
                "agent.cancel",
                f"{quoted(work.goal)} was left {state}.",
                "Cancel the turn on every way out, and retry a cancel that fails.",
                [*record.run_of(work), *attempts],
            )
            yield Shortfall(finding) if work in passed_on else finding


def _is_usually_seen_through(work: WorkEntry, clean: Reference) -> bool:
    """A client that only starts a turn means to leave it."""
    return all(
        run.works
        and all(
            usual in run.measure(results_received) or run.reason_of(usual) == "canceled"
            for usual in run.counterparts(work)
        )
        for run in clean.runs
    )
