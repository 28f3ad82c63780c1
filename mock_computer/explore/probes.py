"""Probes: cases that run only to show what the client prints when it recovers.

An excuse stands only if the client doesn't print that line in a recovery too. The cases that would
show that may not have been selected, or may have shared a run. A probe gets no result.
"""

from itertools import islice

from mock_computer.explore.planning.agenda import Agenda
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.reporting.results import CaseResult

_PROBES_PER_EXCUSE = 8
_MOST_PROBES = 16  # for each project


class Probes:
    def __init__(self) -> None:
        self._by_project: dict[str, set[Case]] = {}
        self._run_alone: set[Case] = set()

    def __contains__(self, case: Case) -> bool:
        return case in self._by_project.get(case.project, ())

    def note_run_alone(self, case: Case) -> None:
        """Its output has been seen, so it is of no use as a probe."""
        self._run_alone.add(case)

    def plan(self, result: CaseResult, agenda: Agenda) -> None:
        """Puts cases on the agenda that have the result's kind of disturbance, or its place."""
        if not result.judgement.excuses:
            return
        probes = self._by_project.setdefault(agenda.project, set())
        last = result.case.disturbances[-1]
        related = (
            case
            for case in agenda.order
            if case.family in ("network", "overload")
            and not case.changes_the_story
            and case not in self._run_alone
            and case not in probes
            and ((first := case.disturbances[0]).kind is last.kind or first.point == last.point)
        )
        room = min(_PROBES_PER_EXCUSE, _MOST_PROBES - len(probes))
        for case in list(islice(related, room)):
            probes.add(case)
            agenda.put_first(case)
