"""What `conform` costs: in all, and beyond the adapter's own starts and waits."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.method import Row
from benchmarks.servers import Contender
from mock_computer import MockComputer
from mock_computer.conform.cases.common import QUIET_SECONDS
from mock_computer.conform.cases.errors import OUTAGE_SECONDS

_ADAPTER = [sys.executable, str(Path(__file__).parents[1] / "examples" / "adapter.py")]
_GREETING = '{"call": "hello"}\n{"call": "open", "session": "bench"}\n'
# Two silent streams, one outage, and two waits for `Retry-After: 1`. Its short back-offs are left
# out, which counts them against us.
_WAITS = 2 * QUIET_SECONDS + OUTAGE_SECONDS + 2


def _suite(*flags: str) -> tuple[int, float]:
    """The cases that passed, and the seconds that the command took."""
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "mock_computer", "conform", "--strict", f"--json={report}"]
        began = time.perf_counter()
        subprocess.run([*command, *flags, "--", *_ADAPTER], check=True, capture_output=True)
        seconds = time.perf_counter() - began
        cases = json.loads(report.read_text())["cases"]
    return sum(case["outcome"] == "passed" for case in cases), seconds


def _own_starts(count: int) -> Iterator[float]:
    """The adapter starts, opens a session and exits."""
    with MockComputer() as server:
        for _ in range(count):
            options = {"env": os.environ | server.project().env, "capture_output": True}
            began = time.perf_counter()
            subprocess.run(_ADAPTER, input=_GREETING.encode(), check=True, **options)
            yield time.perf_counter() - began


def conform(_: Sequence[Contender]) -> Iterator[Row]:
    cases, seconds = _suite()
    yield Row(f"`conform` on the Python example, {cases} cases", "s", seconds, "15 s", 15, 1)

    starts = list(_own_starts(11))[1:]
    cases, seconds = _suite("--jobs=1")
    starts += list(_own_starts(11))[1:]
    own = cases * mean(starts) + _WAITS
    yield Row("The same, one case at a time", "s", seconds, "its starts and waits", own, 1.5)
