"""Explores each planted bug, with no hint of where to look. Exits with 1 if one stays hidden."""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.explore.clients import manifest as suited
from tests.explore.ordinary import manifest as ordinary

_EXPLORE = ("-m", "mock_computer", "explore")
_ONE_CASE_FOR_EACH_RUN = (
    "-c",
    "from mock_computer.cli import main; from mock_computer.explore.planning import agenda; "
    "agenda._CANDIDATES_FOR_A_GROUP = 0; main()",
    "explore",
)
# With the default, each hang would take two minutes. The clients give up well within this.
_TIMEOUT = "--timeout=15s"
_LEGAL = ("repeated-events", "split-events")


@dataclass(frozen=True)
class Planted:
    name: str
    harm: str
    arguments: Sequence[str]


def planted(folder: Path) -> Iterator[Planted]:
    for bug in suited.BUGS:
        yield Planted(bug.name, bug.harm, [*bug.flags, "--", *bug.command])
    for bug in ordinary.BUGS:
        # Pine's guide says to give a stream no timeout, so `explore` never stalls one.
        if bug.failure == "stalled-stream":
            continue
        command = ordinary.write_variant(bug, folder / bug.name)
        # A client that fails cleanly over a network failure does no harm, unless it must pass.
        if bug.cost == "brittle" and bug.failure not in _LEGAL:
            yield Planted(bug.name, "gave-up", ["--must-pass", "--", *command])
        else:
            yield Planted(bug.name, bug.cost, ["--", *command])


def explore(bug: Planted, report: Path, program: Sequence[str], *, whole: bool) -> dict | None:
    """The report, or None if the run was ended because it had found the bug's harm."""
    arguments = [sys.executable, *program, _TIMEOUT, f"--json={report}", *bug.arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        for line in process.stderr:
            if not whole and line.startswith(f"Found {bug.harm} at "):
                process.terminate()
                process.communicate()
                return None
    return json.loads(report.read_text())


def findings(report: dict) -> set[tuple[str, str]]:
    return {(finding["harm"], finding["operation"]) for finding in report["findings"]}


def verdict(bug: Planted, report: dict | None) -> str:
    harms = {harm for harm, _ in findings(report)} if report else {bug.harm}
    if bug.harm in harms:
        return "found"
    outcomes = {case["outcome"] for case in report["cases"]} & {"excused", "unjudged"}
    return ", ".join(sorted(outcomes) + [f"as {harm}" for harm in sorted(harms)]) or "HIDDEN"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.planted_bugs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BUG", help="only these")
    parser.add_argument(
        "--compare",
        action="store_true",
        help="explore each bug to the end, with and without shared runs, and compare the findings",
    )
    given, verdicts = parser.parse_args(), Counter[str]()
    with TemporaryDirectory() as folder:
        bugs, path = list(planted(Path(folder))), Path(folder, "report.json")
        if unknown := set(given.names) - {bug.name for bug in bugs}:
            parser.error(f"No bug is called {unknown.pop()}.")
        for bug in (bug for bug in bugs if bug.name in given.names or not given.names):
            began = time.perf_counter()
            report = explore(bug, path, _EXPLORE, whole=given.compare)
            told, seconds = verdict(bug, report), time.perf_counter() - began
            if given.compare:
                alone = explore(bug, path, _ONE_CASE_FOR_EACH_RUN, whole=True)
                if different := findings(report) ^ findings(alone):
                    told = f"DIFFERENT {sorted(different)}"
            verdicts[told] += 1
            print(f"{bug.name:<44}{bug.harm:<18}{seconds:>4.0f} s  {told}", flush=True)
    print(", ".join(f"{count} {told}" for told, count in verdicts.most_common()))
    return int(any(told.startswith(("HIDDEN", "DIFFERENT")) for told in verdicts))


if __name__ == "__main__":
    sys.exit(main())
