"""The audit's findings, as a person reads them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mock_computer.harness.audit.findings import Finding

WIDTH = 100


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding["severity"] == "error"]


def indented(text: str) -> str:
    return textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="  ")


def printable(text: str) -> str:
    """A caller's text must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def describe(finding: Finding) -> str:
    places = [f"session {finding['session']}"] if finding["session"] else []
    places += [f"request #{seq}" for seq in finding["requests"]]
    where = f" ({', '.join(places)})" if places else ""
    return f"{finding['severity']} {finding['rule']}{where}\n{indented(finding['message'])}"


def report(findings: list[Finding], requests: int) -> str:
    errors = len(errors_in(findings))
    totals = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}"
    heading = f"mock-computer audit of {counted(requests, 'request')}: {totals}"
    return "\n".join([heading, *map(describe, findings)])
