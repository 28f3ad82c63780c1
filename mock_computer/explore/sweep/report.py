"""What a sweep found, for a person and for CI."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mock_computer.explore.reports.junit import NOT_XML, Check
from mock_computer.explore.sweep.cases import Attempt, Case
from mock_computer.harness.audit.findings import Finding
from mock_computer.testing.verdict import WIDTH, counted, describe, errors_in, indented

_STACK_FRAME = re.compile(r"\s+(at |File \"|[~^]+$)")
_LINES_SHOWN = 6
# These warnings explain a failure; the others would be there without the fault too.
_CLUES = ("resume-without-cursor", "blind-exec-retry")


@dataclass(frozen=True, slots=True)
class Report:
    results: list[tuple[Case, Attempt]]
    left_out: list[Case]
    flags: Sequence[str]  # that `run` needs to set the same scene
    command: Sequence[str]

    @property
    def failures(self) -> list[tuple[Case, Attempt]]:
        return [(case, attempt) for case, attempt in self.results if attempt.failed]

    def reproduction(self, case: Case) -> str:
        words = ["mock-computer", "run", *self.flags, "--fault", case.fault_json, "--"]
        return shlex.join([*words, *self.command])

    def lines(self) -> Iterator[str]:
        groups: dict[str, list[tuple[Case, Attempt]]] = {}
        for case, attempt in self.failures:
            groups.setdefault(_cause(case, attempt), []).append((case, attempt))
        for cause, members in groups.items():
            first = members[0][1]
            yield f"FAILED {cause} ({counted(len(members), 'case')})"
            if finding := _finding(first):
                yield indented(finding["message"])
            if not first.has_passed:
                yield from (f"  | {line[: 2 * WIDTH]}" for line in _last_words(first.output))
            yield from (f"  {self.reproduction(case)}" for case, _ in members)
            yield ""
        if self.left_out:
            counts = Counter(case.operation for case in self.left_out)
            listed = ", ".join(f"{count} on {operation}" for operation, count in counts.items())
            yield f"--max-cases left out {counted(len(self.left_out), 'case')}: {listed}."
        if missed := sum(attempt.missed for _, attempt in self.results):
            yield f"In {counted(missed, 'case')} the fault never fired: the requests vary by run."
        total, failed = len(self.results), len(self.failures)
        causes = f", with {counted(len(groups), 'cause')}" if failed else ""
        yield f"{counted(total, 'case')}: {total - failed} passed, {failed} failed{causes}."

    def checks(self) -> list[Check]:
        checks = []
        for case, attempt in self.results:
            parts = [self.reproduction(case), *map(describe, attempt.findings), attempt.output]
            cause = _cause(case, attempt) if attempt.failed else ""
            checks.append(
                Check(case.operation, case.name, attempt.seconds, cause, "\n\n".join(parts))
            )
        return checks + [Check(c.operation, c.name, skipped="--max-cases") for c in self.left_out]


def _finding(attempt: Attempt) -> Finding | None:
    clues = [finding for finding in attempt.findings if finding["rule"] in _CLUES]
    return next(iter(errors_in(attempt.findings) + clues), None)


def _cause(case: Case, attempt: Attempt) -> str:
    if finding := _finding(attempt):
        return finding["rule"]
    return f"{case.operation}: {case.mishap}, and {attempt.symptom}"


def _last_words(output: str) -> list[str]:
    """Several lines, since the very last is often only a runner's summary."""
    lines = (line.rstrip() for line in NOT_XML.sub("", output).splitlines())
    return [line for line in lines if line and not _STACK_FRAME.match(line)][-_LINES_SHOWN:]
