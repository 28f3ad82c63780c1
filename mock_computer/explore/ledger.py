"""The results of all cases, and the harms that are suspected or confirmed."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from mock_computer.explore.judging.harm import harms
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.judging.verdicts import Judgement, audit_findings, judge
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.reporting.results import CaseResult, told_in_full
from mock_computer.explore.running.record import RunRecord
from mock_computer.explore.suspicion import Suspicion, SuspicionKey, key_of
from mock_computer.findings import Finding


class Ledger:
    def __init__(
        self, order: Callable[[Case], int], on_confirmed: Callable[[CaseResult, Finding], object]
    ) -> None:
        self.results: dict[Case, CaseResult] = {}
        self.left_out: dict[Case, str] = {}  # with the reason
        self.warnings: list[Finding] = []  # the audit's, on the clean runs
        self.with_excuses: dict[CaseResult, None] = {}  # a later case may take their excuses away
        self._order = order
        self._on_confirmed = on_confirmed
        self._routine_lines: set[int] = set()
        self._suspicions: dict[SuspicionKey, Suspicion] = {}
        self._on_trial: dict[Case, dict[SuspicionKey, None]] = {}
        self._changed: dict[SuspicionKey, None] = {}

    def judge(self, record: RunRecord, clean: Reference, *, must_pass: bool) -> Judgement:
        judgement = judge(record, clean, must_pass=must_pass)
        judgement.findings = [told_in_full(finding, record) for finding in judgement.findings]
        judgement.shortfalls = [told_in_full(finding, record) for finding in judgement.shortfalls]
        self._routine_lines.update(judgement.routine_lines)
        judgement.routine_lines = ()
        judgement.weigh_excuses(self._routine_lines)
        return judgement

    def add_clean_runs(self, clean: Reference) -> None:
        """The audit's errors count even without a disturbance."""
        first, second = clean.both(audit_findings)
        result = CaseResult(clean.first.case, Judgement("survived"))
        for key in sorted(first.keys() & second.keys()):
            finding = told_in_full(first[key], clean.first)
            if finding.fails:
                self._suspect(result, finding).proof = result
                self._on_confirmed(result, finding)
            else:
                self.warnings.append(finding)

    def add(self, result: CaseResult) -> None:
        self.results[result.case] = result
        if result.judgement.shortfalls:
            self.with_excuses[result] = None
        for finding in result.judgement.findings:
            self._suspect(result, finding)

    def weigh_excuses(self) -> None:
        for result in list(self.with_excuses):
            for finding in result.judgement.weigh_excuses(self._routine_lines):
                self.with_excuses.pop(result, None)
                self._suspect(result, finding)

    def cases_to_repeat(self, *, only_unconfirmed: bool = False) -> list[Case]:
        """Those that are not waiting for their second run already."""
        cases = []
        for key in self._changed:
            suspicion = self._suspicions[key]
            if not (only_unconfirmed and suspicion.proof) and (case := suspicion.next_trial()):
                if case not in self._on_trial:
                    cases.append(case)
                self._on_trial.setdefault(case, {})[key] = None
        self._changed = {}
        return cases

    def is_on_trial(self, case: Case) -> bool:
        return case in self._on_trial

    def forget_trials(self) -> None:
        """Their runs were canceled."""
        self._on_trial, self._changed = {}, dict.fromkeys(self._suspicions)

    def note_trial(self, case: Case, judgement: Judgement | None) -> None:
        """Without a judgement, the second run did not get as far as the disturbance."""
        for key in self._on_trial.pop(case):
            suspicion, self._changed[key] = self._suspicions[key], None
            was_confirmed = suspicion.proof is not None
            came_back = judgement is not None and key in map(key_of, judgement.findings)
            if came_back or (judgement and judgement.outcome != "unjudged"):
                suspicion.note_trial(came_back=came_back)
            else:  # a run that was not judged can't dismiss a harm
                suspicion.note_unrepeatable()
            if suspicion.proof and not was_confirmed:
                self._on_confirmed(suspicion.proof, suspicion.findings[suspicion.proof])

    def accept_all(self) -> None:
        """For a replay, which shows a single run."""
        for suspicion in self._suspicions.values():
            suspicion.proof = next(iter(suspicion.findings))

    @property
    def unconfirmed(self) -> list[Finding]:
        open_ones = (each.findings for each in self._suspicions.values() if not each.proof)
        return [next(iter(findings.values())) for findings in open_ones if findings]

    def findings(self) -> list[Finding]:
        """One for each harm, operation, cause and test. Also settles their cases' outcomes."""
        proven = {key: each for key, each in self._suspicions.items() if each.proof}
        for suspicion in (each for each in self._suspicions.values() if not each.proof):
            for result, finding in suspicion.findings.items():
                result.judgement.outcome = "unjudged"
                result.judgement.reason = f"It showed {finding.name}, which was not confirmed."
        results: dict[SuspicionKey, list[CaseResult]] = {}
        for key, suspicion in proven.items():
            for result, finding in suspicion.findings.items():
                result.harms = list(dict.fromkeys([*result.harms, finding.name]))
                # An audit error whose cost another case has shown is no finding of its own.
                costly = (finding.leads_to, *key[1:])
                results.setdefault(costly if costly in proven else key, []).append(result)
        found = [self._finding(proven[key], shown_by) for key, shown_by in results.items()]
        found.sort(key=lambda pair: pair[0])
        places = {finding.name: at for at, (_, finding) in reversed(list(enumerate(found)))}
        return sorted((finding for _, finding in found), key=lambda finding: places[finding.name])

    def _finding(
        self, suspicion: Suspicion, shown_by: Iterable[CaseResult]
    ) -> tuple[tuple[int, ...], Finding]:
        assert suspicion.proof
        cases = [suspicion.proof.case, *sorted((r.case for r in shown_by), key=self.simplicity)]
        ids = list(dict.fromkeys(case.id for case in cases))
        finding = replace(suspicion.findings[suspicion.proof], cases=ids)
        # One unhandled incident shows at whichever operation it happens to meet.
        incidents = {d.kind.incident for case in cases for d in case.disturbances[:1]}
        if len(incidents) == 1 and not finding.cause:
            finding = replace(finding, cause=incidents.pop() or "")
        return self.simplicity(cases[0]), finding

    def _suspect(self, result: CaseResult, finding: Finding) -> Suspicion:
        if (key := key_of(finding)) not in self._suspicions:
            harm = harms().get(finding.name)
            self._suspicions[key] = Suspicion(harm.returns_needed if harm else 1, self.simplicity)
        self._suspicions[key].findings[result] = finding
        self._changed[key] = None
        return self._suspicions[key]

    def simplicity(self, case: Case) -> tuple[int, ...]:
        return len(case.disturbances), case.waits, self._order(case)
