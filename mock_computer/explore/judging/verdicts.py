"""The verdict on one recorded run: all harms, the audit's errors, and what the output says."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from mock_computer.audit.auditor import rules
from mock_computer.explore.judging.comparison import tells_of_trouble
from mock_computer.explore.judging.harm import Shortfall, harms
from mock_computer.explore.judging.harms.gave_up import GaveUp
from mock_computer.explore.judging.quotes import quote, quoted_output
from mock_computer.explore.judging.receipts import has_failed
from mock_computer.explore.judging.reference import Reference, contents
from mock_computer.explore.planning.points import is_read
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry

OutcomeName = Literal["survived", "gave_up", "excused", "harmed", "unjudged", "not_reached"]
_AFTERMATH = ("unsaved-artifacts", "unused-fault")  # warnings that any early end brings
# Stack frames, and the closing lines of runtimes and test runners. None of them names a cause.
_BOILERPLATE = re.compile(
    r"""\s+(at\ |from\ |File\ "|[~^]+$) | Traceback\ \( | Node\.js\ v | \s*[{}]\s*$
    | \W*FAIL\b | exit\ status | npm\ (ERR|error) | \W*\d+\ (failed|runs,)""",
    re.VERBOSE,
)


@dataclass(slots=True)
class Judgement:
    """It holds text only, so that no run's record outlives its case."""

    outcome: OutcomeName  # unless it has findings
    reason: str = ""
    findings: list[Finding] = field(default_factory=list)
    # Findings too, unless one of `excuses` stands. That depends on the other cases.
    shortfalls: list[Finding] = field(default_factory=list)
    excuses: Mapping[int, str] = field(default_factory=dict)  # quotes, by their line's key
    hidden: str = ""  # why an excuse may have gone unseen
    routine_lines: Sequence[int] = ()  # the keys of its new lines, if it recovered fully

    def weigh_excuses(self, routine_lines: Container[int]) -> list[Finding]:
        """Returns the shortfalls that have just become findings.

        A line that the client also prints when it recovers, such as "retrying", is no excuse.
        """
        if not self.shortfalls:
            return []
        told = self.shortfalls[0].message
        if excuse := next((q for k, q in self.excuses.items() if k not in routine_lines), ""):
            self.outcome, self.reason = "excused", f"{told} {excuse}"
        elif self.hidden:
            self.outcome, self.reason = "unjudged", f"{told} It may have said so: {self.hidden}"
        else:
            proven, self.shortfalls = self.shortfalls, []
            self.outcome, self.reason = "survived", ""
            self.findings += proven
            return proven
        return []


def finding_names() -> list[str]:
    return [*harms(), *(rule.name for rule in rules() if rule.severity == "error")]


def judge(record: RunRecord, clean: Reference, *, must_pass: bool = False) -> Judgement:
    chosen = (harm for harm in harms().values() if must_pass or harm.name != GaveUp.name)
    if record.ending == "stopped":
        chosen = (harm for harm in chosen if harm.shows_early)
    found = [item for harm in chosen for item in harm.find(record, clean)]
    findings = _once_each([item for item in found if isinstance(item, Finding)])
    judgement = Judgement("survived", findings=_with_audit_errors(findings, record, clean))
    shortfalls = [item for item in found if isinstance(item, Shortfall)]
    if record.was_cut_short:
        judgement.outcome, judgement.reason = "unjudged", _why_cut_short(record)
    elif not record.has_passed:
        judgement.outcome, judgement.reason = "gave_up", _why_it_gave_up(record, clean)
    elif open_ones := [item.finding for item in shortfalls if not item.excuse]:
        difference = clean.difference(record)
        lines = sorted(difference.statements, key=lambda line: not tells_of_trouble(line.text))
        judgement.shortfalls, judgement.hidden = (
            _once_each(open_ones),
            " ".join(difference.hidden[:2]),
        )
        judgement.excuses = {line.key: quote(line, record) for line in lines}
    elif shortfalls:
        reason = f"{shortfalls[0].finding.message} {shortfalls[0].excuse}"
        judgement.outcome, judgement.reason = "excused", reason
    elif not judgement.findings and _has_recovered(record, clean):
        judgement.routine_lines = routine_lines(record, clean)
    return judgement


def routine_lines(record: RunRecord, clean: Reference) -> list[int]:
    difference = clean.difference(record)
    return [line.key for line in (*difference.new_lines, *difference.new_errors)]


def shows_harm_early(record: RunRecord, clean: Reference) -> bool:
    return any(any(harm.find(record, clean)) for harm in harms().values() if harm.shows_early)


def audit_findings(record: RunRecord) -> dict[tuple[str, str], Finding]:
    """The first for each rule and operation."""
    return {finding.key: finding for finding in reversed(record.observer.audit.findings())}


def _once_each(findings: list[Finding]) -> list[Finding]:
    return list({(*f.key, f.cause): f for f in reversed(findings)}.values())[::-1]


def _with_audit_errors(found: list[Finding], record: RunRecord, clean: Reference) -> list[Finding]:
    """An audit error whose cost this run shows becomes a note on that harm."""
    by_key = {finding.key: at for at, finding in enumerate(found)}
    for error in _new_audit_findings(record, clean):
        if (at := by_key.get((error.leads_to, error.operation))) is not None:
            found[at] = replace(found[at], notes={"Audit": error.name})
        elif error.fails and not (error.leads_to and _is_sent_as_usual(error, record, clean)):
            found.append(error)
    return found


def _new_audit_findings(record: RunRecord, clean: Reference) -> Iterator[Finding]:
    first, second = clean.both(audit_findings)
    found = record.measure(audit_findings)
    return (found[key] for key in found if key not in first and key not in second)


def _is_sent_as_usual(error: Finding, record: RunRecord, clean: Reference) -> bool:
    """Then the request that looks like a retry is the next of several identical jobs."""
    request = record.history.request(error.requests[-1])
    assert request
    return 1 < record.measure(contents)[request.content] <= clean.times_sent(request)


def _has_recovered(record: RunRecord, clean: Reference) -> bool:
    """Whether the client knows that all went well. If not, its new lines may tell of a failure."""
    unresolved: set[tuple[str | None, object]] = set()
    for request in record.history.requests:
        identity = request.operation, request.path if is_read(request) else request.content
        if has_failed(request):
            unresolved.add(identity)
        elif request.succeeded:
            unresolved.discard(identity)
    first, second = clean.both(_confirmed_writes)
    is_whole = not unresolved and not (first & second) - _confirmed_writes(record)
    return is_whole and not clean.difference(record).lacks_lines


def _confirmed_writes(record: RunRecord) -> Counter[str | None]:
    def is_confirmed(request: RequestEntry) -> bool:
        return request.succeeded and not is_read(request)

    return Counter(request.operation for request in filter(is_confirmed, record.history.requests))


def _why_cut_short(record: RunRecord) -> str:
    if record.ending == "stopped":
        return f"{record.symptom.capitalize()}, so the rest of its run is unknown."
    return (
        f"After {record.timeout:.0f} s it was still retrying, asleep or at work, so its ending is "
        "unknown. Give it a deadline, or raise --timeout."
    )


def _why_it_gave_up(record: RunRecord, clean: Reference) -> str:
    """Its last error line, and the audit's warnings that the clean runs don't have."""
    output, difference = record.output, clean.difference(record)
    new = [line.text for line in difference.new_errors or difference.new_lines]
    lines = [record.error] if record.error else new or output.stderr
    lines = [line for line in lines if line.strip() and not _BOILERPLATE.match(line)]
    line = next(filter(tells_of_trouble, reversed(lines)), lines[-1] if lines else "")
    told = quoted_output(line, record)
    reason = f"{record.symptom.capitalize()}{f': {told}' if line else ', and printed nothing.'}"
    warnings = {f.name: f for f in _new_audit_findings(record, clean) if f.name not in _AFTERMATH}
    return "\n".join(
        [reason, *(f"Audit warning {n}: {f.message} {f.fix}" for n, f in warnings.items())]
    )
