"""Runs the agenda's cases, judges each, and runs again those that show a harm."""

from collections.abc import Callable, Mapping, Sequence

from mock_computer.explore.agenda import Agenda, Selection
from mock_computer.explore.baseline import Baseline
from mock_computer.explore.cases import Case
from mock_computer.explore.harm import Damage
from mock_computer.explore.judging import early_harms, explained_harm, judge
from mock_computer.explore.pool import Job
from mock_computer.explore.record import Record
from mock_computer.explore.results import Allowance, CaseResult, Finding, Story, Timelines
from mock_computer.explore.run import Run
from mock_computer.explore.runner import Runner
from mock_computer.explore.suspicion import Suspicion
from mock_computer.history.timeline import timeline_lines

_NEEDLESS = "it could only repeat a finding"
_PATIENCE_SECONDS = 2  # beyond two clean runs, before a run that has shown a harm is ended


class Search:
    def __init__(
        self,
        runner: Runner,
        baselines: Mapping[str, Baseline],
        selection: Selection,
        timelines: Timelines | None,
        on_confirmed: Callable[[str, str, Story], object],
    ) -> None:
        self.agenda = Agenda(baselines, selection)
        self.results: dict[Case, CaseResult] = {}
        self.skipped: dict[Case, str] = {}  # with the reason
        self.under_way: dict[Case, None] = {}
        self.suspicions: dict[tuple[str, str], Suspicion] = {}
        self._runner = runner
        self._baselines = baselines
        self._selection = selection
        self._timelines = timelines
        self._on_confirmed = on_confirmed
        self._retrials: set[Case] = set()
        self._is_over = False
        for baseline in baselines.values():  # the audit's errors count even without a disturbance
            first, second = ({d.key: d for d in judge(run, baseline)} for run in baseline.runs)
            for key in first.keys() & second.keys():
                suspicion = self._suspect(baseline.first, CaseResult.of(baseline.first), first[key])
                if not suspicion.proof:
                    self._confirm(key, next(iter(suspicion.stories)))

    @property
    def pending(self) -> list[Case]:
        cases = (*self.under_way, *self.agenda)
        return [case for case in cases if case not in self.results and self._selection.wants(case)]

    @property
    def unconfirmed(self) -> list[tuple[str, Case]]:
        suspicions = self.suspicions.values()
        return [(s.harm, s.on_trial.case) for s in suspicions if s.on_trial and not s.proof]

    def leave_out_the_rest(self, reason: str) -> None:
        """Once its runs are canceled. Only the confirming of harms that it has seen remains."""
        self.skipped |= dict.fromkeys(self.pending, reason)
        self.agenda.remove(lambda _: True)
        self.under_way, self._retrials, self._is_over = {}, set(), True
        self._plan_retrials()

    def next_job(self) -> Job | None:
        if not (cases := self.agenda.take()):
            return None
        self.under_way |= dict.fromkeys(cases)
        return self._run(cases)

    def findings(self, allowed: Sequence[Allowance]) -> list[Finding]:
        """Also marks their cases as harmed."""
        proven = {key: found for key, found in self.suspicions.items() if found.proof}
        cases: dict[tuple[str, str], list[CaseResult]] = {}
        for (harm, operation), suspicion in proven.items():
            for result in suspicion.stories:
                result.note_harm(harm)
            # An audit error whose cost another case has shown is no finding of its own.
            costly = (explained_harm(harm) or harm, operation)
            cases.setdefault(costly if costly in proven else (harm, operation), []).extend(
                suspicion.stories
            )
        findings = []
        for (harm, operation), results in cases.items():
            suspicion = proven[harm, operation]
            assert suspicion.proof
            shown_by = sorted({result.case for result in results}, key=self._simplicity)
            is_allowed = any(allowance.covers(harm, operation) for allowance in allowed)
            story = suspicion.stories[suspicion.proof]
            findings.append(Finding(harm, operation, story, shown_by, is_allowed))
        findings.sort(key=lambda finding: self._simplicity(finding.story.case))
        harms = [finding.harm for finding in findings]
        return sorted(findings, key=lambda finding: (finding.allowed, harms.index(finding.harm)))

    async def _run(self, cases: list[Case]) -> None:
        def has_shown_enough(run: Run) -> bool:
            return any(self._shows_harm_early(run, case) for case in cases)

        async with self._runner.run(cases, has_shown_enough=has_shown_enough) as run:
            ready = [case for case in cases if self._has_had_its_turn(run, case)]
            for case in cases:
                if ready and case not in ready:  # the suite ended before this test did
                    self.agenda.put_first(case)
                else:
                    self._note(
                        case, run.record(case.project) if case.project in run.watches else None
                    )
                del self.under_way[case]
        self._plan_retrials()

    def _shows_harm_early(self, run: Run, case: Case) -> bool:
        baseline, watch = self._baselines[case.project], run.watches.get(case.project)
        if not watch or watch.left or run.age < 2 * baseline.first.seconds + _PATIENCE_SECONDS:
            return False
        return bool(early_harms(run.record(case.project, so_far=True), baseline))

    def _has_had_its_turn(self, run: Run, case: Case) -> bool:
        if not (watch := run.watches.get(case.project)):
            return False
        baseline = self._baselines[case.project]
        if watch.observer.test_report or not baseline.first.is_test or run.ending == "timed_out":
            return True
        return run.ending == "stopped" and bool(early_harms(run.record(case.project), baseline))

    def _note(self, case: Case, record: Record | None) -> None:
        damages = judge(record, self._baselines[case.project]) if record else []
        if case in self._retrials:
            self._retrials.remove(case)
            self._note_retrial(case, {damage.key for damage in damages})
            return
        if record:
            self.agenda.add_pairs(record)
        if not self._selection.wants(case):
            return
        if not record:
            self.results[case] = CaseResult(case, "not_reached", "its project wasn't used", 0)
            return
        result = self.results[case] = CaseResult.of(record)
        if self._timelines:
            result.timeline = self._timelines.add(timeline_lines(record.history))
        for damage in damages:
            self._suspect(record, result, damage)

    def _suspect(self, record: Record, result: CaseResult, damage: Damage) -> Suspicion:
        suspicion = self.suspicions.setdefault(damage.key, Suspicion(damage.harm, self._simplicity))
        suspicion.stories[result] = Story.of(record, damage)
        return suspicion

    def _note_retrial(self, case: Case, shown: set[tuple[str, str]]) -> None:
        for key, suspicion in self.suspicions.items():
            if suspicion.on_trial and suspicion.on_trial.case == case:
                was_confirmed = suspicion.proof is not None
                suspicion.note_trial(came_back=key in shown)
                if suspicion.proof and not was_confirmed:
                    self._confirm(key, suspicion.proof)

    def _confirm(self, key: tuple[str, str], proof: CaseResult) -> None:
        suspicion = self.suspicions[key]
        suspicion.proof = proof
        if not explained_harm(key[0]):  # which may yet become a part of another finding
            self._on_confirmed(*key, suspicion.stories[proof])
        if proof.was_cut_short:
            last = proof.case.disturbances[-1]

            def is_alike(case: Case) -> bool:
                other = case.disturbances[-1]
                alike = (other.kind, other.point.name) == (last.kind, last.point.name)
                return alike and case not in self._retrials

            needless = filter(self._selection.wants, self.agenda.remove(is_alike))
            self.skipped |= dict.fromkeys(needless, _NEEDLESS)

    def _plan_retrials(self) -> None:
        for suspicion in self.suspicions.values():
            if self._is_over and suspicion.proof:
                continue
            if (case := suspicion.next_trial()) and case not in self._retrials:
                self._retrials.add(case)
                self.agenda.put_first(case)

    def _simplicity(self, case: Case) -> tuple[int, ...]:
        return len(case.disturbances), case.waits, self.agenda.order.get(case, 0)
