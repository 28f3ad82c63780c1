"""Runs the cases of every agenda, has each one judged, and repeats those that show a harm."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import islice

from mock_computer.explore import clean_runs
from mock_computer.explore.judging.verdicts import Judgement, OutcomeName, shows_harm_early
from mock_computer.explore.ledger import Ledger
from mock_computer.explore.options import ExploreOptions
from mock_computer.explore.planning.agenda import Agenda
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.points import TURN, RunPoint, is_read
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
_PROBES_PER_EXCUSE = 8
_MOST_PROBES = 16  # for each project
_BROKEN = "The command passed at first. Now, without any fault, {}. So the exploration stopped."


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
        self._run_alone: set[Case] = set()
        self._probes: dict[str, set[Case]] = {}
        self._missed: set[Case] = set()  # their first run didn't get to the disturbance
        self._recheck: asyncio.Task[clean_runs.CleanRun] | None = None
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
        if not (self._running or any(agenda.next_rank for agenda in self.agendas.values())):
            self._plan_probes()
        ranks = {label: rank for label, a in self.agendas.items() if (rank := a.next_rank)}
        if not ranks:
            return None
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
        self._run_alone.add(case)
        if self.ledger.is_on_trial(case):
            self.ledger.note_trial(case, judgement if has_fired else None)
        elif has_fired:
            result = CaseResult(case, judgement, record.seconds, record.was_cut_short)
            self._settle(result, record, self._recoveries(record) if case.disturbances else {})
        else:
            reason = "The disturbance changed nothing."
            self._settle(CaseResult(case, Judgement("not_reached", reason)), record, {})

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
        if missed:
            await self._look_into(missed, trial)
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
        if not followed or judgement.outcome != "survived" or judgement.findings:
            return []
        timeline = self._timelines.add(timeline_lines(record.history)) if self._timelines else None
        for case in fired:
            seconds, others = record.seconds / len(fired), len(injector.injected) - 1
            result = CaseResult(case, judgement, seconds, shared_with=others, timeline=timeline)
            tried = injector.recoveries.get(case, {}).items()
            self._settle(result, None, {p: r for p, r in tried if self._is_extra(record, p)})
        return fired

    def _judge(self, record: RunRecord) -> Judgement:
        reference = self._clean.references[record.case.project]
        return self.ledger.judge(record, reference, must_pass=self._options.must_pass)

    def _settle(
        self,
        result: CaseResult,
        record: RunRecord | None,
        recoveries: Mapping[RunPoint, RequestEntry],
    ) -> None:
        case, judgement = result.case, result.judgement
        if case in self._probes.get(case.project, ()):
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

    def _recoveries(self, record: RunRecord) -> dict[RunPoint, RequestEntry]:
        """The first request of each operation that the disturbance made the client send more."""
        first, request = next(iter(record.disturbed.items()))
        began = request.began if request else record.works[first.point.number - 1].began
        later = [p for p, r in record.points.requests.items() if r.began > began]
        firsts = {point.name: point for point in reversed(later) if self._is_extra(record, point)}
        return {point: record.points.requests[point] for point in reversed(firsts.values())}

    def _is_extra(self, record: RunRecord, point: RunPoint) -> bool:
        usual = (run.points.counts for run in self._clean.references[record.case.project].runs)
        return record.points.counts[point.name] > max(counts[point.name] for counts in usual)

    async def _look_into(self, missed: list[Case], trial: Trial) -> None:
        """The command may have stopped working, so it runs undisturbed again."""
        for case in missed:
            if trial.ending == "passed" and not self._is_always_sent(case):
                self._give_up_on(case, "not_reached", "The command did not make that request.")
            elif case in self._missed:
                reason = f"In two runs, {trial.symptom} without getting to the disturbance."
                self._give_up_on(case, "unjudged", f"{reason} Undisturbed, it passes.")
            else:
                await self._check_command(case, fresh=case is missed[0])
                self._missed.add(case)
                self.agendas[case.project].put_first(case)

    async def _check_command(self, case: Case, *, fresh: bool) -> None:
        if not self._recheck or (fresh and self._recheck.done()):
            self._recheck = asyncio.create_task(clean_runs.run_undisturbed(self._clean.client))
        run = clean_runs.check(await self._recheck, _BROKEN)
        point, record = case.disturbances[0].point, run.records.get(case.project)
        is_sent = record and record.points.counts[point.name] >= point.number
        if self._is_always_sent(case) and not is_sent:
            where = f" in {case.project}" if case.project else ""
            raise HostingError(
                f"The command no longer gets to {point}{where}, even without any fault. "
                "So the exploration stopped. If it remembers earlier runs, keep its state in "
                f"MOCK_COMPUTER_SCRATCH.\n{run.trial.last_output}"
            )

    def _is_always_sent(self, case: Case) -> bool:
        """How often a client reads can depend on timing. What it writes does not."""
        point, runs = case.disturbances[0].point, self._clean.references[case.project].runs
        request = runs[0].points.requests.get(point)
        is_write = point.name == TURN or bool(request and not is_read(request))
        return is_write and all(run.points.counts[point.name] >= point.number for run in runs)

    def _give_up_on(self, case: Case, outcome: OutcomeName, reason: str) -> None:
        if self.ledger.is_on_trial(case):
            self.ledger.note_trial(case, None)
        else:
            self._settle(CaseResult(case, Judgement(outcome, reason)), None, {})

    def _is_test(self, label: str) -> bool:
        return self._clean.references[label].first.is_test

    def _shows_harm_early(self, trial: Trial, label: str) -> bool:
        if not (watch := trial.watches.get(label)) or watch.left:
            return False
        return shows_harm_early(trial.record(label, so_far=True), self._clean.references[label])

    def _has_had_its_turn(self, trial: Trial, label: str) -> bool:
        if not (watch := trial.watches.get(label)):
            return False
        if watch.observer.test_report or not self._is_test(label) or trial.ending == "timed_out":
            return True
        reference = self._clean.references[label]
        return trial.ending == "stopped" and shows_harm_early(trial.record(label), reference)

    def _found(self, proof: CaseResult, finding: Finding) -> None:
        cause = finding.name, finding.cause or finding.operation
        # An audit error may yet become a part of the harm that it leads to.
        if cause not in self._announced and not finding.leads_to:
            self._announced.add(cause)
            self._emit(Found(finding))
        if proof.was_cut_short:  # and so would every case like it be, after as long a wait
            last, agenda = proof.case.disturbances[-1], self.agendas[proof.case.project]

            def is_alike(case: Case) -> bool:
                other = case.disturbances[-1]
                alike = (other.kind, other.point.name) == (last.kind, last.point.name)
                return alike and case in self.pending

            for case in agenda.remove(is_alike):
                del self.pending[case]
                self.ledger.left_out[case] = "it could only repeat a finding"
                self.pending |= dict.fromkeys(agenda.finish(case, {}, has_survived=False))

    def _plan_repeats(self) -> None:
        if self._options.is_replay:
            return
        for case in self.ledger.cases_to_repeat(only_unconfirmed=self._is_over):
            self.agendas[case.project].put_first(case)

    def _plan_probes(self) -> None:
        """An excuse stands only if the client doesn't print that line when it recovers.

        The cases that would show that may not have been selected, or may have shared a run.
        """
        for result in () if self._is_over else self.ledger.with_excuses:
            agenda, last = self.agendas[result.case.project], result.case.disturbances[-1]
            probes = self._probes.setdefault(agenda.project, set())
            if len(probes) >= _MOST_PROBES or not result.judgement.excuses:
                continue
            related = (
                case
                for case in agenda.order
                if case.family in ("network", "overload")
                and not case.changes_the_story
                and case not in self._run_alone
                and case not in probes
                and ((first := case.disturbances[0]).kind is last.kind or first.point == last.point)
            )
            for case in list(islice(related, _PROBES_PER_EXCUSE)):
                probes.add(case)
                agenda.put_first(case)
