"""The reports that go to files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from mock_computer.explore.cases import Case
from mock_computer.explore.reports import text
from mock_computer.explore.reports.junit import Check, write_junit
from mock_computer.explore.reports.page import write_page
from mock_computer.explore.results import Exploration
from mock_computer.hosting.errors import HostingError


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", errors="replace") as file:
            yield file
    except OSError as error:
        raise HostingError(f"Can't write {path}: {error.strerror}.") from None


def check_writable(path: Path) -> None:
    """Ahead of the work that would be lost."""
    if not path.exists():
        with writing(path):
            path.unlink()


def write_reports(exploration: Exploration, paths: Mapping[str, Path]) -> None:
    writers = {"json": _write_json, "junit": _write_junit, "html": write_page}
    for kind, path in paths.items():
        with writing(path) as file:
            writers[kind](file, exploration)


def _described(case: Case) -> dict[str, str]:
    return {"id": case.id, "family": case.family, "description": case.description}


def _write_json(file: TextIO, exploration: Exploration) -> None:
    findings = [
        {
            "harm": finding.harm,
            "operation": finding.operation,
            "message": finding.story.message,
            "fix": finding.story.fix,
            "cases": [case.id for case in finding.cases],
            "replay": exploration.replay_line(finding.story.case),
            "allowed": finding.allowed,
        }
        | ({"test": finding.story.case.project} if finding.story.case.project else {})
        for finding in exploration.findings
    ]
    cases = [
        {**_described(result.case), "outcome": result.outcome, "harms": result.harms}
        for result in exploration.cases
    ]
    left_out = [_described(case) | {"reason": why} for case, why in exploration.left_out.items()]
    json.dump({"findings": findings, "cases": cases, "left_out": left_out}, file, indent=2)
    file.write("\n")


def _write_junit(file: TextIO, exploration: Exploration) -> None:
    """A check for each case. A finding that needs no disturbance adds one for the clean run."""
    failing = [finding for finding in exploration.findings if not finding.allowed]
    seconds = {result.case: result.seconds for result in exploration.cases}
    skipped = {r.case: "not reached" for r in exploration.cases if r.outcome == "not_reached"}
    skipped |= exploration.left_out
    checks = []
    for case in dict.fromkeys([*seconds, *(c for f in failing for c in f.cases), *skipped]):
        found = [finding for finding in failing if case in finding.cases]
        stories = ("\n".join(text.finding_lines(exploration, finding)) for finding in found)
        details = "\n\n".join([case.description, exploration.replay_line(case), *stories])
        failure = ", ".join(f"{finding.harm} at {finding.operation}" for finding in found)
        why = skipped.get(case, "")
        checks.append(Check(case.family, case.id, seconds.get(case, 0), failure, details, why))
    if exploration.has_checked_nothing:
        checks.append(Check("explore", "a case is reached", failure="Nothing was checked."))
    write_junit(file, "mock-computer explore", checks)
