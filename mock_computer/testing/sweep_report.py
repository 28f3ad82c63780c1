"""What a sweep found, for a person and for CI."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from mock_computer.harness.audit.findings import Finding
from mock_computer.testing.sweep_cases import Attempt, Case
from mock_computer.testing.verdict import WIDTH, counted, describe, errors_in, indented

_NOT_XML = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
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
            if first.status != 0:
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

    def write_junit(self, path: Path) -> None:
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name="mock-computer sweep",
            tests=str(len(self.results) + len(self.left_out)),
            failures=str(len(self.failures)),
            skipped=str(len(self.left_out)),
            errors="0",
        )
        for case, attempt in self.results:
            element = _test_case(suite, case, attempt.seconds)
            if attempt.failed:
                parts = [
                    self.reproduction(case),
                    *map(describe, attempt.seen.findings),
                    attempt.output,
                ]
                failure = ElementTree.SubElement(element, "failure", message=_cause(case, attempt))
                failure.text = _NOT_XML.sub("", "\n\n".join(parts))
        for case in self.left_out:
            ElementTree.SubElement(_test_case(suite, case, 0), "skipped", message="--max-cases")
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _test_case(suite: ElementTree.Element, case: Case, seconds: float) -> ElementTree.Element:
    names = {"classname": case.operation, "name": case.name, "time": f"{seconds:.3f}"}
    return ElementTree.SubElement(suite, "testcase", names)


def _finding(attempt: Attempt) -> Finding | None:
    clues = [finding for finding in attempt.seen.findings if finding["rule"] in _CLUES]
    return next(iter(errors_in(attempt.seen.findings) + clues), None)


def _cause(case: Case, attempt: Attempt) -> str:
    if finding := _finding(attempt):
        return finding["rule"]
    return f"{case.operation}: {case.mishap}, and {attempt.symptom}"


def _last_words(output: str) -> list[str]:
    """Several lines, since the very last is often only a runner's summary."""
    lines = (line.rstrip() for line in _NOT_XML.sub("", output).splitlines())
    return [line for line in lines if line and not _STACK_FRAME.match(line)][-_LINES_SHOWN:]
