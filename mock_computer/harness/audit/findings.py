"""The verdict on a project's client: what the rules have found in its history."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cache

from typing_extensions import TypedDict

from mock_computer.harness.audit.rule import AuditRule, Mistake, Severity
from mock_computer.harness.history.entries import SessionEntry
from mock_computer.harness.history.project import History
from mock_computer.harness.history.requests import RequestEntry
from mock_computer.units import units_in

log = logging.getLogger("mock_computer.audit")
_FINDINGS_PER_RULE = 1000


class Finding(TypedDict):
    rule: str
    severity: Severity
    message: str
    session: str | None
    requests: list[int]


@cache
def rules() -> list[AuditRule]:
    return [rule() for rule in units_in("mock_computer.harness.audit.rules", AuditRule)]


@cache
def _on_arrival_of(operation: str | None) -> list[AuditRule]:
    return [rule for rule in rules() if operation in rule.arrivals]


@cache
def _on_end_of(operation: str | None) -> list[AuditRule]:
    return [rule for rule in rules() if operation in rule.ends]


class Audit:
    def __init__(self, history: History) -> None:
        self.mistakes: list[tuple[AuditRule, Mistake]] = []
        self._history = history
        self._counts: Counter[str] = Counter()

    def check_arrival(self, request: RequestEntry) -> None:
        if request.session:
            for rule in _on_arrival_of(request.operation):
                self._add(rule, rule.on_arrival(request.session, request))

    def check_end(self, request: RequestEntry) -> None:
        for rule in _on_end_of(request.operation):
            self._add(rule, rule.on_end(self._history, request))

    def check_session_end(self, session: SessionEntry) -> None:
        for rule in rules():
            self._add(rule, rule.on_session_end(session))

    def findings(self) -> list[Finding]:
        return [_finding(rule, mistake) for rule, mistake in self.mistakes + self._so_far()]

    def close(self) -> None:
        """Only now is it certain that nothing will mend these."""
        for rule, mistake in self._so_far():
            _log(_finding(rule, mistake))

    def _so_far(self) -> list[tuple[AuditRule, Mistake]]:
        return [(rule, mistake) for rule in rules() for mistake in rule.so_far(self._history)]

    def _add(self, rule: AuditRule, mistakes: Iterable[Mistake]) -> None:
        for mistake in mistakes:
            self._counts[rule.name] += 1
            if self._counts[rule.name] <= _FINDINGS_PER_RULE:
                self.mistakes.append((rule, mistake))
                _log(_finding(rule, mistake))


def _finding(rule: AuditRule, mistake: Mistake) -> Finding:
    return Finding(
        rule=rule.name,
        severity=rule.severity,
        message=f"{mistake.story} {mistake.fix}",
        session=mistake.session,
        requests=[request.seq for request in mistake.requests],
    )


def _log(finding: Finding) -> None:
    where = f" in session {finding['session']}" if finding["session"] else ""
    log.warning(
        "Audit %s %s%s: %s", finding["severity"], finding["rule"], where, finding["message"]
    )
