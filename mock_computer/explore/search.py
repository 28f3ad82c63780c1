"""Runs the cases of every agenda, and has each one judged.

A case is pending until a run settles it, and then the ledger has its result. A run with several
cases settles them only if it survived, and otherwise they go back on the agenda. A case that shows
a harm runs again to confirm it. When the agendas are empty, the probes run. If the last run
failed, a control run then shows that the command still works.
"""

from collections.abc import Iterator, Mapping

from mock_computer.explore import clean_runs
from mock_computer.explore.control_runs import ControlRuns
from mock_computer.explore.judging.recoveries import extra_requests, recoveries_of
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.judging.totals import has_usual_totals
from mock_computer.explore.judging.verdicts import Judgement, shows_harm_early
from mock_computer.explore.ledger import Ledger
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.planning.agenda import Agenda, Rank
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.points import RunPoint
from mock_computer.explore.probes import Probes
from mock_computer.explore.reporting.results import CaseResult, Timelines
from mock_computer.explore.running.record import RunRecord
from mock_computer.explore.running.trial import Plan, Trial
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry
from mock_computer.history.timeline import timeline_lines
from mock_computer.hosting.errors import NO_REQUEST, HostingError
from mock_computer.hosting.pool import Job
from mock_computer.reports.events import Found, Handler

_PATIENCE_SECONDS = 2  # beyond two clean runs, before a run that has shown a harm is ended


class Search:
    def __init__(
        self,
        options: ExploreOptions,
        clean: clean_runs.CleanRuns,
        timelines: Timelines | None,
        emit: Handler,
    ) -> None:
        self.agendas = {
            label: Agenda(
                label,
                [run.points for run in reference.runs],
                reference.first.works,
                options.selection,
                has_real_clock=not reference.first.has_manual_clock,
                has_crashes=options.restart,
            )
            for label, reference in clean.references.items()
        }
        self.ledger = Ledger(
            lambda case: self.agendas[case.project].order.get(case, 0), self._found
        )
        # The selected cases that have no result yet.
        self.pending = dict.fromkeys(filter(options.selection.wants, self.all_cases()))
        self._options = options
        self._clean = clean
        self._timelines = timelines
        self._emit = emit
        self._announced: set[tuple[str, str]] = set()
        self._probes = Probes()
        self._control = ControlRuns(clean)
        self._has_last_run_failed = False
        self._running = 0
        self._is_over = False
        for reference in clean.references.values():
            self.ledger.add_clean_runs(reference)

    def all_cases(self) -> Iterator[Case]:
        return (case for agenda in self.agendas.values() for case in agenda.order)

    def run_first(self, project: str, case_ids: list[str]) -> None:
        if agenda := self.agendas.get(project):
            self.pending |= dict.fromkeys(agenda.promote(case_ids))

    def narrow_to(self, case: Case) -> None:
        """For a replay. No other case gets a result, and no harm is confirmed by a second run."""
        for agenda in self.agendas.values():
            agenda.remove(lambda _: True)
        self.pending = {case: None}

    def leave_out_the_rest(self, reason: str) -> None:
        """Once its runs are canceled. Only the confirming of harms that it has seen remains."""
        self.ledger.left_out |= dict.fromkeys(self.pending, reason)
        for agenda in self.agendas.values():
            agenda.remove(lambda _: True)
        self.pending, self._is_over, self._running = {}, True, 0
        self.ledger.forget_trials()
        self._plan_repeats()

    def next_job(self) -> Job | None:
        """The next run. For a test suite, one run has cases for every test."""
        if not (self._running or self._is_over or self._ranks()):
            for result in self.ledger.with_excuses:
                self._probes.plan(result, self.agendas[result.case.project])
        if not (ranks := self._ranks()):
            return self._last_job()
        labels = [min(ranks, key=ranks.__getitem__)]
        if self._is_test(labels[0]):
            labels = list(filter(self._is_test, ranks))
        agendas = (self.agendas[label] for label in labels)
        self._running += 1
        return self._run({a.project: Plan(a.take(), a.itinerary) for a in agendas})

    def note(self, case: Case, trial: Trial) -> None:
        """Judges a run in which only this case disturbed its project."""
        record = trial.record(case.project)
        judgement = self._judge(record)
        has_fired = trial.watches[case.project].injector.has_fired(case)
        self._probes.note_run_alone(case)
        if self.ledger.is_on_trial(case):
            self.ledger.note_trial(case, judgement if has_fired else None)
        elif has_fired:
            result = CaseResult(case, judgement, record.seconds, record.was_cut_short)
            self._settle(result, record, recoveries_of(record, self._reference(case.project)))
        else:
            reason = "The disturbance changed nothing."
            self._settle(CaseResult(case, Judgement("not_reached", reason)), record, {})

    def _ranks(self) -> dict[str, Rank]:
        """Of each project that has a case to run."""
        return {label: rank for label, a in self.agendas.items() if (rank := a.next_rank)}

    def _last_job(self) -> Job | None:
        """A command that has stopped working would seem to give up in every case."""
        if (
            self._running
            or self._is_over
            or self._options.is_replay
            or not self._has_last_run_failed
        ):
            return None
        self._has_last_run_failed = False
        return self._control.check_command()

    async def _run(self, plans: Mapping[str, Plan]) -> None:
        def has_shown_enough(trial: Trial) -> bool:
            is_late = trial.age > 2 * self._clean.seconds + _PATIENCE_SECONDS
            return is_late and any(self._shows_harm_early(trial, label) for label in plans)

        missed: list[Case] = []
        async with self._clean.client.trial(plans, has_shown_enough=has_shown_enough) as trial:
            if trial.ending == "passed" and not trial.request_count:
                raise HostingError(NO_REQUEST)
            ready = {label for label in plans if self._has_had_its_turn(trial, label)}
            for label, plan in plans.items():
                if ready and label not in ready:  # the suite ended before this test did
                    for case in plan.cases:
                        self.agendas[label].put_first(case, alone=False)
                else:
                    missed += self._note_plan(label, plan, trial, is_ready=label in ready)
        self._has_last_run_failed = trial.ending != "passed"
        for case, judgement in (await self._control.explain(missed, trial)).items():
            self._note_missed(case, judgement)
        self.ledger.weigh_excuses()
        self._plan_repeats()
        self._running -= 1

    def _note_plan(self, label: str, plan: Plan, trial: Trial, *, is_ready: bool) -> list[Case]:
        """Returns the cases for which the run did not get as far as the disturbance."""
        agenda, cases = self.agendas[label], plan.cases
        if not (is_ready and (injector := trial.watches[label].injector).injected):
            for case in cases[1:]:
                agenda.put_back(case, alone=True)
            return [cases[0]]
        if len(cases) == 1:
            self.note(cases[0], trial)
            return []
        settled = [case for case in injector.injected if injector.has_fired(case)]
        if len(injector.injected) > 1:
            settled = self._note_group(settled, trial)
        elif settled:  # the run was the same as this case's own would be
            self.note(settled[0], trial)
        agenda.note_group_settled(len(settled))
        ended_early = trial.record(label).ending != "passed"
        for case in cases:
            if case not in settled:
                agenda.put_back(case, alone=case in injector.injected or not ended_early)
        return []

    def _note_group(self, fired: list[Case], trial: Trial) -> list[Case]:
        """All of the cases have survived, or else none gets a verdict from this run."""
        if not fired:
            return []
        record, injector = trial.record(fired[0].project), trial.watches[fired[0].project].injector
        judgement = self._judge(record)
        assert injector.follower
        followed = injector.follower.has_arrived and len(record.starts) == 1
        has_survived = judgement.outcome == "survived" and not judgement.findings
        reference = self._reference(record.case.project)
        if not (followed and has_survived and has_usual_totals(record, reference)):
            return []
        timeline = self._timelines.add(timeline_lines(record.history)) if self._timelines else None
        for case in fired:
            seconds, others = record.seconds / len(fired), len(injector.injected) - 1
            result = CaseResult(case, judgement, seconds, shared_with=others, timeline=timeline)
            tried = injector.recoveries.get(case, {})
            self._settle(result, None, extra_requests(tried, record, reference))
        return fired

    def _judge(self, record: RunRecord) -> Judgement:
        reference = self._reference(record.case.project)
        return self.ledger.judge(record, reference, must_pass=self._options.must_pass)

    def _settle(
        self,
        result: CaseResult,
        record: RunRecord | None,
        recoveries: Mapping[RunPoint, RequestEntry],
    ) -> None:
        case, judgement = result.case, result.judgement
        if case in self._probes:
            return
        if case in self.pending:
            del self.pending[case]
            if record and self._timelines:
                result.timeline = self._timelines.add(timeline_lines(record.history))
            self.ledger.add(result)
        if self._options.is_replay:
            return
        has_survived = judgement.outcome in ("survived", "not_reached") and not judgement.findings
        pairs = self.agendas[case.project].finish(case, recoveries, has_survived=has_survived)
        self.pending |= dict.fromkeys(pairs)

    def _note_missed(self, case: Case, judgement: Judgement | None) -> None:
        if judgement is None:
            self.agendas[case.project].put_first(case)
        elif self.ledger.is_on_trial(case):
            self.ledger.note_trial(case, None)
        else:
            self._settle(CaseResult(case, judgement), None, {})

    def _reference(self, label: str) -> Reference:
        return self._clean.references[label]

    def _is_test(self, label: str) -> bool:
        return self._reference(label).first.is_test

    def _shows_harm_early(self, trial: Trial, label: str) -> bool:
        if not (watch := trial.watches.get(label)) or watch.left:
            return False
        return shows_harm_early(trial.record(label, so_far=True), self._reference(label))

    def _has_had_its_turn(self, trial: Trial, label: str) -> bool:
        """Whether this project can be judged. A suite may have ended before this test did."""
        if not (watch := trial.watches.get(label)):
            return False
        if watch.observer.test_report or not self._is_test(label) or trial.ending == "timed_out":
            return True
        is_stopped = trial.ending == "stopped"
        return is_stopped and shows_harm_early(trial.record(label), self._reference(label))

    def _found(self, proof: CaseResult, finding: Finding) -> None:
        cause = finding.name, finding.cause or finding.operation
        # An audit error may yet become a part of the harm that it leads to.
        if cause not in self._announced and not finding.leads_to:
            self._announced.add(cause)
            self._emit(Found(finding))
        if proof.was_cut_short:
            self._leave_out_cases_like(proof.case)

    def _leave_out_cases_like(self, proof: Case) -> None:
        """Each of them would wait just as long, and show the same harm."""
        agenda = self.agendas[proof.project]
        for case in agenda.remove(lambda c: c.likeness == proof.likeness and c in self.pending):
            del self.pending[case]
            self.ledger.left_out[case] = "it could only repeat a finding"
            self.pending |= dict.fromkeys(agenda.finish(case, {}, has_survived=False))

    def _plan_repeats(self) -> None:
        if self._options.is_replay:
            return
        for case in self.ledger.cases_to_repeat(only_unconfirmed=self._is_over):
            self.agendas[case.project].put_first(case)
