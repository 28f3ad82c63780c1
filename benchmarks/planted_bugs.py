"""Explores each planted bug until its harm is reported. Exits with 1 if one never is."""

import argparse
import subprocess
import sys
import time
from statistics import median

from tests.explore.clients.manifest import BUGS, Bug

# With the default, each hang would take two minutes. The clients give up well within this.
_FLAGS = ("--timeout=15s", "--budget=20m")


def seconds_to_find(bug: Bug) -> float | None:
    """`explore` gets no hint of where to look."""
    began = time.perf_counter()
    arguments = ["-m", "mock_computer", "explore", *_FLAGS, *bug.flags, "--", *bug.command]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as process:
        is_found = any(line.startswith(f"Found {bug.harm} at ") for line in process.stderr)
        seconds = time.perf_counter() - began
        process.terminate()
        process.communicate()
    return seconds if is_found else None


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.planted_bugs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="BUG", help="only these")
    names = parser.parse_args().names
    if unknown := set(names) - {bug.name for bug in BUGS}:
        parser.error(f"No bug is called {unknown.pop()}.")
    chosen, took = [bug for bug in BUGS if bug.name in names or not names], []
    for bug in chosen:
        seconds = seconds_to_find(bug)
        took += [seconds] if seconds else []
        outcome = f"{seconds:.0f} s" if seconds else "MISSED"
        print(f"{bug.name:<32}{bug.harm:<20}{outcome}", flush=True)
    print(f"Found {len(took)} of {len(chosen)}, half of them within {median(took or [0]):.0f} s.")
    return int(len(took) < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
