"""All harms and audit errors over one record."""

from functools import cache

from mock_computer.audit.auditor import rules
from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.record import Record
from mock_computer.units import units_in


@cache
def harms() -> list[Harm]:
    return [harm() for harm in units_in("mock_computer.explore.harms", Harm)]


def finding_names() -> list[str]:
    errors = (rule.name for rule in rules() if rule.severity == "error")
    return [*(harm.name for harm in harms()), *errors]


def explained_harm(audit_rule: str) -> str | None:
    return next((harm.name for harm in _costs_of(audit_rule)), None)


def _costs_of(audit_rule: str) -> list[Harm]:
    return [harm for harm in harms() if audit_rule in harm.explained_by]


def judge(record: Record, clean: Baseline) -> list[Damage]:
    """One for each harm and operation."""
    if not record.case.disturbances:
        found = audit_errors(record)
    elif not record.struck:
        found = []
    elif record.ending == "stopped" or not record.history.is_whole:
        found = early_harms(record, clean)
    else:
        found = [damage for harm in harms() for damage in harm.find(record, clean)]
        usual = {error.key for errors in clean.both(audit_errors) for error in errors}
        shown = {damage.key for damage in found}
        found += (
            error
            for error in audit_errors(record)
            if error.key not in usual
            and (explained_harm(error.harm), error.operation) not in shown
            and all(cost.may_follow(error, record, clean) for cost in _costs_of(error.harm))
        )
    return list({damage.key: damage for damage in reversed(found)}.values())[::-1]


def early_harms(record: Record, clean: Baseline) -> list[Damage]:
    return [damage for harm in harms() if harm.shows_early for damage in harm.find(record, clean)]


def audit_errors(record: Record) -> list[Damage]:
    return [
        Damage(
            f.name,
            f.operation,
            f.message,
            f.fix,
            [r for seq in f.requests if (r := record.history.request(seq))],
        )
        for f in record.observer.audit.findings()
        if f.fails
    ]


def explanation_of(record: Record, damage: Damage) -> str:
    """The names of the audit errors whose cost it shows."""
    errors = (error for error in audit_errors(record) if error.operation == damage.operation)
    return ", ".join({error.harm for error in errors if explained_harm(error.harm) == damage.harm})
