"""`mock-computer sweep`: a command, once for each point at which its plain run could break."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from mock_computer.testing.hosting import Fault, Host, HostingError
from mock_computer.testing.sweep_cases import Attempt, Case, cases_of
from mock_computer.testing.verdict import counted, describe, errors_in

_OUTPUT_KEPT = 16 * 1024
_CHECK_SECONDS = 0.1


class Sweep:
    def __init__(self, host: Host, timeout: float) -> None:
        self._host = host
        self._timeout = timeout
        self._abandoned = threading.Event()

    def plan(self, only: Sequence[str]) -> list[Case]:
        """Runs the command without faults, and refuses a run that gives no ground to start from."""
        attempt = self._attempt([])
        requests = attempt.seen.requests
        if attempt.failed:
            told = [attempt.output.rstrip(), *map(describe, errors_in(attempt.seen.findings))]
            verdict = f"Without any fault, {attempt.symptom}. Fix that first."
            raise HostingError("\n".join([verdict, *filter(None, told)]))
        if not requests:
            raise HostingError(
                "The command made no request to its project. Have it read MOCK_COMPUTER_URL and "
                "MOCK_COMPUTER_TOKEN, or the PINE_SANDBOX_ variables."
            )
        if attempt.seen.dropped:
            raise HostingError(
                "The command made more requests than the journal keeps. Sweep a part of it."
            )
        if not (cases := cases_of(requests, only)):
            made = ", ".join(dict.fromkeys(request["operation"] for request in requests))
            raise HostingError(f"--only matches none of the command's requests: {made}.")
        made = counted(len(requests), "request")
        print(f"Without faults it passes, with {made} in {attempt.seconds:.1f} s.", file=sys.stderr)
        return cases

    def run(self, cases: Sequence[Case], jobs: int) -> list[tuple[Case, Attempt]]:
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = {pool.submit(self._attempt, [case.fault]): case for case in cases}
                for done, future in enumerate(as_completed(futures), start=1):
                    mark = "FAIL" if future.result().failed else "ok"
                    count = f"{done:>{len(str(len(cases)))}}/{len(cases)}"
                    print(f"[{count}] {mark:<4} {futures[future].name}", file=sys.stderr)
            except BaseException:
                self._abandoned.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [(case, future.result()) for future, case in futures.items()]

    def _attempt(self, faults: Sequence[Fault]) -> Attempt:
        project, began = self._host.prepare(faults), time.monotonic()
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            with self._host.launch(project, start_new_session=True, **streams) as process:
                status = self._wait(process, began + self._timeout)
            output.seek(max(output.seek(0, os.SEEK_END) - _OUTPUT_KEPT, 0))
            text = output.read().decode(errors="replace")
        return Attempt(status, text, time.monotonic() - began, self._host.conclude(project))

    def _wait(self, process: "subprocess.Popen[bytes]", deadline: float) -> int | None:
        while time.monotonic() < deadline and not self._abandoned.is_set():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_CHECK_SECONDS)
        return None
