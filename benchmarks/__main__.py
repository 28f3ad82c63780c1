"""`python -m benchmarks [MEASURE...]` prints a table, and exits with 1 if a target is missed."""

import os
import platform
import sys

from benchmarks.measures import MEASURES, Row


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


def main(names: list[str]) -> int:
    if unknown := set(names) - set(MEASURES):
        raise SystemExit(f"No measure is called {unknown.pop()}. Known: {', '.join(MEASURES)}.")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}\n")
    print("| Measure | mock-computer | Against | Ratio | Target |\n|---|---|---|---|---|")
    missed = [report(row) for name in names or MEASURES for row in MEASURES[name]()]
    return int(any(missed))


sys.exit(main(sys.argv[1:]))
