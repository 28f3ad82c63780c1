"""What `explore` costs: for each case, for a whole client, and in memory."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.method import Row
from benchmarks.servers import Contender
from mock_computer import MockComputer

_CAREFUL = [sys.executable, str(Path(__file__).parents[1] / "examples" / "careful.py")]
_WRITES = """
put() { curl -sf --noproxy '*' -H "Authorization: Bearer $MOCK_COMPUTER_TOKEN" "$@" >/dev/null; }
put --fail-early "$MOCK_COMPUTER_URL/sessions?[1-15]" -d '{}' &&
put "$MOCK_COMPUTER_URL/sessions" -d '{"name": "a"}' &&
put --fail-early "$MOCK_COMPUTER_URL/v1/sessions/a/files?path=[1-160]" -X PUT -d text
"""


@dataclass(frozen=True)
class Explored:
    cases: int
    seconds: float
    peak_mib: Future[float]


def _peak_mib(pid: int) -> float:
    """Polled until the process exits: `ru_maxrss` would start from the size of this one."""
    peaks = []
    while peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
        peaks.append(int(peak[1]))
        time.sleep(0.01)
    return peaks[-1] / 1024


def _explore(*flags: str, command: Sequence[str]) -> Explored:
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "mock_computer", "explore", *flags, "--", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(arguments, text=True, **pipes) as process, ThreadPoolExecutor() as pool:
        peak = pool.submit(_peak_mib, process.pid)
        report = process.stdout.read()
        seconds = time.perf_counter() - began
    if process.returncode or "Left out" in report:
        raise RuntimeError(report)
    cases = int(re.findall(r"(\d+) cases in", report)[-1])
    return Explored(cases, seconds, peak)


def _own_runs(count: int) -> Iterator[float]:
    with MockComputer() as server:
        for _ in range(count):
            environment = os.environ | server.project().env
            began = time.perf_counter()
            subprocess.run(_CAREFUL, env=environment, check=True, stdout=subprocess.DEVNULL)
            yield time.perf_counter() - began


def explore(_: Sequence[Contender]) -> Iterator[Row]:
    own = list(_own_runs(11))[1:]
    serial = _explore("--jobs=1", "--family=network", command=_CAREFUL)
    own += list(_own_runs(11))[1:]
    each = serial.seconds / (serial.cases + 2)  # with the two clean runs
    yield Row("One case of `explore`", "ms", each * 1000, "its own run", mean(own) * 1000, 1.25)

    whole = _explore(command=_CAREFUL)
    yield Row(f"Exploring careful.py, {whole.cases} cases", "s", whole.seconds, "a minute", 60, 1)

    if sys.platform != "linux":  # the peak is read from /proc
        return
    with TemporaryDirectory() as folder:
        # curl resends a request whose kept-alive connection broke, and so leaks a session.
        flags = ["--family=network", "--allow=session-leaked", f"--html={folder}/report.html"]
        few, many = (
            _explore(*flags, f"--only={operation}", command=["bash", "-c", _WRITES])
            for operation in ("sessions.create", "files.write")
        )
    measure = f"Peak memory of `explore`, {many.cases} cases"
    peak, base = many.peak_mib.result(), few.peak_mib.result()
    yield Row(measure, "MiB", peak, f"{few.cases} cases", base, 1.15)
