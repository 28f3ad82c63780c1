"""What `explore` costs: for a whole client, and as the client grows."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.method import MIB, Row
from benchmarks.servers import HERE, OURS, RELEASE, Contender

_CAREFUL = [sys.executable, str(HERE.parent / "examples" / "careful.py")]
_LARGE = [sys.executable, str(HERE / "large_client.py")]
_ROUNDS = 3
_LOST_RUN = "--replay=agent.run#1:lose_response"
_SUITE = """
import pytest
from benchmarks.large_client import job

@pytest.mark.parametrize("number", range({count}))
def test_job(mock_computer, number):
    job("job")
"""


@dataclass(frozen=True)
class Explored:
    runs: int
    seconds: float
    peak_mib: float
    findings: set[tuple[str, str]]
    outcomes: set[str]


def _explore(
    flags: Sequence[str],
    command: Sequence[str],
    build: Contender = OURS,
    files: Mapping[str, str] = {},
) -> Explored:
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        counting = ["sh", "-c", 'echo >>runs; exec "$@"', "sh", *command]
        arguments = ["-m", "mock_computer", "explore", "--json=report.json", *flags, "--"]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        began, peak = time.perf_counter(), 0
        with psutil.Popen(
            [sys.executable, *arguments, *counting], cwd=folder, env=build.environment, **quiet
        ) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.05)
        seconds = time.perf_counter() - began
        report = json.loads(Path(folder, "report.json").read_text())
        if report["left_out"] or process.returncode == 2:
            raise RuntimeError(report.get("problems") or "The exploration is incomplete.")
        return Explored(
            len(Path(folder, "runs").read_text()),
            seconds,
            peak / MIB,
            {(finding["harm"], finding["operation"]) for finding in report["findings"]},
            {case["outcome"] for case in report["cases"]},
        )


def explore(builds: Sequence[Contender]) -> Iterator[Row]:
    rounds = [{b.name: _explore([], _CAREFUL, b) for b in builds} for _ in range(_ROUNDS)]
    if found := [each.findings for one in rounds for each in one.values() if each.findings]:
        raise RuntimeError(f"careful.py has findings: {found}")
    for measure, unit in (("runs", "runs"), ("seconds", "s")):
        figures = {b.name: median(getattr(one[b.name], measure) for one in rounds) for b in builds}
        title = "Exploring careful.py"
        yield Row(title, unit, figures[OURS.name], RELEASE, figures.get(RELEASE), at_most=0.5)


def _sessions(count: int) -> Explored:
    return _explore([_LOST_RUN], [*_LARGE, str(count)])


def _events(count: int) -> Explored:
    steps = [{"repeat": count, "steps": [{"step": "Reading row {{ index }} of the ledger"}]}]
    scenario = json.dumps({"steps": steps})
    flags = ["--scenarios=default.yaml", "--replay=turn#1:fail"]
    return _explore(flags, [*_LARGE, "1"], files={"default.yaml": scenario})


def _tests(count: int) -> Explored:
    pytest = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest", "-q"]
    pytest += ["-p", "mock_computer.testing.plugin", "--tb=no"]
    flags = ["--only=agent.run", "--family=network"]
    return _explore(flags, pytest, files={"test_jobs.py": _SUITE.format(count=count)})


def large(_: Sequence[Contender]) -> Iterator[Row]:
    """At ten times the size the verdict is the same, and the cost at most about tenfold."""
    sizes: list[tuple[Callable[[int], Explored], int, str, str]] = [
        (_sessions, 200, "sessions", "work-repeated"),
        (_events, 20_000, "events", "failure-ignored"),
        (_tests, 200, "tests", "work-repeated"),
    ]
    for measure, size, things, harm in sizes:
        usual, tenfold = measure(size), measure(10 * size)
        same = (usual.findings, usual.outcomes) == (tenfold.findings, tenfold.outcomes)
        if not (same and (harm, "agent.run") in usual.findings):
            raise RuntimeError(f"The verdict on {things} is wrong: {usual} and {tenfold}")
        title, against = f"`explore` on {10 * size:,} {things}", f"{size:,} {things}"
        yield Row(title, "s", tenfold.seconds, against, usual.seconds, at_most=11)
        yield Row(f"{title}, peak memory", "MiB", tenfold.peak_mib, against, usual.peak_mib, 11)
