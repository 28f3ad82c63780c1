from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.faults.armed import ArmedFault, ArmedFaults
from mock_computer.findings import Finding
from mock_computer.history.project import History


class UnusedFault(AuditRule):
    """A warning, because the fault may still fire. It becomes an error once a test has passed."""

    name = "unused-fault"

    def so_far(self, history: History) -> Iterator[Finding]:
        return map(self.about, unused_in(history.faults))

    def about(self, armed: ArmedFault) -> Finding:
        rule = armed.rule
        return self.finding(
            f"The `{rule.effect}` fault on `{rule.operation}` never fired, so the client's "
            "handling of it was not tested.",
            _why(armed),
            rule.session,
        )


def unused_in(faults: ArmedFaults) -> list[ArmedFault]:
    """A scenario's own rules don't count."""
    return [armed for armed in faults.all if not (armed.fired or armed.owner)]


def _why(armed: ArmedFault) -> str:
    rule = armed.rule
    if armed.struck:
        cause = f": {rule.idle_when}, or the request was refused" if rule.idle_when else ""
        return f"The rule matched a request, but changed nothing{cause}."
    if armed.matched > rule.skip:
        return (
            "An older rule was applied to the request instead, and this rule counted it too. "
            f"To match the next request, give this rule `skip: {armed.matched}`."
        )
    text = ", `contains`" if rule.contains else ""
    return f"Compare the rule's `operation`, `session`{text} and `skip` with the journal."
