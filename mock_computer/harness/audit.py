"""The verdict on a project's client: its findings, and what a rule gets to see."""

import logging
from collections.abc import Iterable
from typing import ClassVar, Literal

from typing_extensions import TypedDict

from mock_computer.domain.session import Session
from mock_computer.harness.faults import Faults
from mock_computer.harness.journal import Entry
from mock_computer.web.call import Call

log = logging.getLogger("mock_computer.audit")
Severity = Literal["error", "warning"]
_FINDINGS_PER_RULE = 1000


class Finding(TypedDict):
    rule: str
    severity: Severity
    message: str
    session: str | None
    requests: list[int]


class Rule:
    """One mistake. An instance watches one session, so its state needs no keys."""

    name: ClassVar[str]
    severity: ClassVar[Severity] = "warning"

    def __init__(self, audit: "Audit", session: Session) -> None:
        self.audit = audit
        self.session = session

    def arrived(self, call: Call, entry: Entry) -> None:
        """Before the request takes effect, and whether or not it will."""

    def ended(self, call: Call, entry: Entry) -> None:
        pass

    def session_ending(self) -> None:
        pass

    def report(self, message: str, *entries: Entry) -> None:
        finding = Finding(
            rule=self.name,
            severity=self.severity,
            message=message,
            session=self.session.name,
            requests=[entry.seq for entry in entries],
        )
        self.audit.add(finding)


class Audit:
    def __init__(self, rules: Iterable[type[Rule]], faults: Faults) -> None:
        self._rules = rules
        self._faults = faults
        self._watching: dict[Session, list[Rule]] = {}
        self._findings: list[Finding] = []
        self._counts: dict[str, int] = {}
        self.crowded_sandboxes: set[str] = set()

    def rules_for(self, session: Session | None) -> list[Rule]:
        if session is None or session.removed:
            return []
        if session not in self._watching:
            self._watching[session] = [rule(self, session) for rule in self._rules]
        return self._watching[session]

    def forget(self, session: Session) -> None:
        self._watching.pop(session, None)

    def add(self, finding: Finding) -> None:
        count = self._counts[finding["rule"]] = self._counts.get(finding["rule"], 0) + 1
        if count <= _FINDINGS_PER_RULE:
            self._findings.append(finding)
            _log(finding)

    def findings(self) -> list[Finding]:
        return self._findings + self._unused_faults()

    def close(self) -> None:
        """Only now is it certain that a fault will never fire."""
        for finding in self._unused_faults():
            _log(finding)

    def _unused_faults(self) -> list[Finding]:
        unused = (armed.rule for armed in self._faults.armed if not (armed.fired or armed.owner))
        return [
            Finding(
                rule="unused-fault",
                severity="warning",
                message=f"The `{rule.effect}` fault on `{rule.operation}` never fired, so the "
                "handling that it was meant to test is untested. Check its operation, session "
                "and skip against the journal.",
                session=rule.session,
                requests=[],
            )
            for rule in unused
        ]


def _log(finding: Finding) -> None:
    where = f" in session {finding['session']}" if finding["session"] else ""
    log.warning(
        "Audit %s %s%s: %s", finding["severity"], finding["rule"], where, finding["message"]
    )
