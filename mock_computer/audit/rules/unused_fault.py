from collections.abc import Iterator

from mock_computer.audit.rule import AuditRule
from mock_computer.faults.armed import ArmedFault
from mock_computer.findings import Finding
from mock_computer.history.project import History


class UnusedFault(AuditRule):
    name = "unused-fault"

    def so_far(self, history: History) -> Iterator[Finding]:
        for armed in history.faults.all:
            if not (armed.fired or armed.owner):
                rule = armed.rule
                yield self.finding(
                    f"The `{rule.effect}` fault on `{rule.operation}` never fired, so the handling "
                    "that it was meant to test is untested.",
                    _why(armed),
                    rule.session,
                )


def _why(armed: ArmedFault) -> str:
    rule = armed.rule
    if armed.struck:
        cause = f": {rule.idle_when}, or the request was refused" if rule.idle_when else ""
        return f"It met its request and changed nothing{cause}."
    if armed.matched > rule.skip:
        return (
            "An older rule took the request that it was due for, since every rule that matches "
            f"counts a request. To strike the next one, give it `skip: {armed.matched}`."
        )
    text = ", `contains`" if rule.contains else ""
    return f"Check its operation, session{text} and skip against the journal."
