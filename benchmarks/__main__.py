"""Prints a table, and exits with 1 if a target is missed."""

import argparse
import os
import platform
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.confining import confinement
from benchmarks.conforming import conform
from benchmarks.connecting import connections
from benchmarks.exploring import explore, large
from benchmarks.method import Row
from benchmarks.scale import reloading, scale, streams
from benchmarks.servers import OURS, RELEASE
from benchmarks.speed import cycle, fixture, live, reads, replay, run, shell, start
from benchmarks.stalls import stalls

_ALL = (
    start,
    run,
    reads,
    connections,
    cycle,
    fixture,
    live,
    replay,
    shell,
    confinement,
    scale,
    reloading,
    streams,
    stalls,
    explore,
    large,
    conform,
)
MEASURES = {measure.__name__: measure for measure in _ALL}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(row: Row) -> bool:
    """Prints the row, and tells whether it misses its target."""
    target = f"at most {row.at_most}" if row.at_most else f"at least {row.at_least}"
    theirs, outcome, missed = "not installed", "", False
    if row.theirs is not None:
        ratio = row.ours / row.theirs
        missed = not (row.at_least or 0) <= ratio <= (row.at_most or ratio)
        theirs, outcome = figure(row.theirs), figure(ratio) + (" (missed)" if missed else "")
    cells = (
        row.measure,
        f"{figure(row.ours)} {row.unit}",
        f"{row.against}: {theirs}",
        outcome,
        target,
    )
    print(f"| {' | '.join(cells)} |", flush=True)
    return missed


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    parser.add_argument("--release", type=Path, metavar="CHECKOUT", help="compare with this one")
    given = parser.parse_args()
    if unknown := set(given.names) - set(MEASURES):
        parser.error(f"No measure is called {unknown.pop()}. Known: {', '.join(MEASURES)}.")
    builds = [OURS]
    if given.release:
        if not (given.release / "mock_computer").is_dir():
            parser.error(f"{given.release} is no checkout of mock-computer.")
        builds.append(replace(OURS, name=RELEASE, checkout=given.release.resolve()))
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}\n")
    print("| Measure | mock-computer | Against | Ratio | Target |\n|---|---|---|---|---|")
    missed = [report(row) for name in given.names or MEASURES for row in MEASURES[name](builds)]
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
