"""Applies the audit's rules to a project's history, and collects their findings."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cache

from mock_computer.audit.rule import AuditRule
from mock_computer.findings import Finding
from mock_computer.history.entries import SessionEntry
from mock_computer.history.project import History
from mock_computer.history.requests import RequestEntry
from mock_computer.units import units_in

log = logging.getLogger("mock_computer.audit")
_FINDINGS_PER_RULE = 1000


@cache
def rules() -> list[AuditRule]:
    return [rule() for rule in units_in("mock_computer.audit.rules", AuditRule)]


@cache
def _on_read_of(operation: str | None) -> list[AuditRule]:
    return [rule for rule in rules() if operation in rule.reads]


@cache
def _on_arrival_of(operation: str | None) -> list[AuditRule]:
    return [rule for rule in rules() if operation in rule.arrivals]


@cache
def _on_end_of(operation: str | None) -> list[AuditRule]:
    return [rule for rule in rules() if operation in rule.ends]


class Audit:
    def __init__(self, history: History) -> None:
        self.settled: list[Finding] = []  # which no later request can undo
        self._history = history
        self._counts: Counter[str] = Counter()

    def check_read(self, request: RequestEntry) -> None:
        for rule in _on_read_of(request.operation):
            self.add(rule.on_read(request))

    def check_arrival(self, request: RequestEntry) -> None:
        if request.session:
            for rule in _on_arrival_of(request.operation):
                self.add(rule.on_arrival(request.session, request))

    def check_end(self, request: RequestEntry) -> None:
        for rule in _on_end_of(request.operation):
            self.add(rule.on_end(self._history, request))

    def check_session_end(self, session: SessionEntry) -> None:
        for rule in rules():
            self.add(rule.on_session_end(session))

    def findings(self) -> list[Finding]:
        return self.settled + self._so_far()

    def close(self) -> None:
        """Only now is it certain that nothing will mend these."""
        for finding in self._so_far():
            _log(finding)

    def _so_far(self) -> list[Finding]:
        return [finding for rule in rules() for finding in rule.so_far(self._history)]

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._counts[finding.name] += 1
            if self._counts[finding.name] <= _FINDINGS_PER_RULE:
                self.settled.append(finding)
                _log(finding)


def _log(finding: Finding) -> None:
    where = f" in session {finding.session}" if finding.session else ""
    told = finding.message, finding.fix
    log.warning("Audit %s %s%s: %s %s", finding.severity, finding.name, where, *told)
