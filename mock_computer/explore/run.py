"""One run of the command, on a server of its own, with a case for each of its projects."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from time import monotonic

from mock_computer.domain.project import Project
from mock_computer.explore.cases import Case
from mock_computer.explore.output import Output, lines_of, read_output
from mock_computer.explore.receipts import DOWNLOADS
from mock_computer.explore.record import Ending, Record
from mock_computer.explore.watch import Watch
from mock_computer.history.requests import RequestEntry
from mock_computer.hosting.capture import FLOOD, STDOUT_KEPT, Capture
from mock_computer.hosting.host import Host
from mock_computer.hosting.process import Process
from mock_computer.observers import Observer
from mock_computer.scenario.playing.playback import Playback

_CHECK_SECONDS = 0.25
_OF_A_TEST: dict[str, tuple[Ending, str]] = {
    "passed": ("passed", "the test passed"),
    "failed": ("assertion", "an assertion of the test failed"),
    "error": ("failed", "the test raised an error"),
}


class Run:
    def __init__(
        self, host: Host, cases: Mapping[str, Case], scratch: Path, timeout: float, *, echo: bool
    ) -> None:
        self.host = host
        self.capture = Capture(echo=echo)
        self.ending: Ending = "passed"
        self.symptom = ""
        self.seconds = 0.0
        self.outlived_by: list[str] = []  # the names of processes
        self.restarts = False
        self.watches: dict[str, Watch] = {}  # by label, from a project's first request on
        self._cases = cases
        self._scratch = scratch
        self._timeout = timeout
        self._tries: list[float] = []
        self._last_verdict = 0.0
        self._process: Process | None = None
        self._uses_of_name: Counter[str] = Counter()
        self._by_project: dict[Project, Watch] = {}
        host.project_opened.connect(self._await_first_request)
        host.server.world.project_closing.connect(self._project_closing)
        host.server.services.player.playback_started.connect(self._playback_started)

    async def follow(self, process: Process, has_shown_enough: Callable[["Run"], bool]) -> None:
        """One try, until the command ends or has to be ended."""
        self._process = process
        self._tries.append(began := monotonic())
        try:
            while not (ended := self._end_of(process, began, has_shown_enough)):
                room = max(began, self._last_verdict) + self._timeout - monotonic()
                await asyncio.wait([process.status], timeout=max(min(room, _CHECK_SECONDS), 0))
            self.ending, self.symptom = ended
            if self.ending in ("timed_out", "stopped"):  # before its death changes what is open
                for watch in self.watches.values():
                    watch.freeze()
        finally:
            self.seconds = monotonic() - self._tries[0]
            self.outlived_by += await process.close()

    def _end_of(
        self, process: Process, began: float, has_shown_enough: Callable[["Run"], bool]
    ) -> tuple[Ending, str] | None:
        if process.status.done():
            if (status := process.status.result()) < 0:
                return "failed", f"the command died of signal {-status}"
            return "failed" if status else "passed", f"the command exited with {status}"
        if self.capture.is_flooded:
            return "stopped", f"the command printed more than {FLOOD >> 20} MiB, and was ended"
        if monotonic() >= max(began, self._last_verdict) + self._timeout:
            return "timed_out", "the command timed out"
        if has_shown_enough(self):
            return "stopped", "the command went on and on, and was ended"
        return None

    @property
    def age(self) -> float:
        return monotonic() - self._tries[0]

    def record(self, label: str, *, so_far: bool = False) -> Record:
        watch = self.watches[label]
        disturber, report = watch.disturber, watch.observer.test_report
        ending, symptom = self.ending, self.symptom
        output = None if so_far or report else self._output
        if report:
            ending, symptom = _OF_A_TEST[report.outcome]
            if report.output is not None:
                output = Output(lines_of(report.output), len(report.output) < STDOUT_KEPT)
        return Record(
            case=disturber.case,
            observer=watch.observer,
            points=disturber.points,
            struck=disturber.struck,
            was_reached=disturber.has_reached_all,
            left=watch.left or watch.leftovers(),
            has_manual_clock=watch.project.options.clock == "manual",
            ending=ending,
            symptom=symptom,
            output=output,
            is_test=report is not None,
            restarts=self.restarts,
            tries=self._tries,
            timeout=self._timeout,
            seconds=self.seconds,
        )

    @cached_property
    def _output(self) -> Output:
        received = {
            request.delivery.body
            for history in self.host.histories
            for request in history.requests
            if request.operation in DOWNLOADS and request.delivery.status
        }
        return read_output(bytes(self.capture.stdout), self._scratch, received)

    def _await_first_request(self, project: Project, observer: Observer) -> None:
        """By then it has its name, and one that is never used gets no number."""

        def begin(request: RequestEntry) -> None:
            observer.request_read.disconnect(begin)
            name = observer.project_name
            self._uses_of_name[name] += 1
            uses = self._uses_of_name[name]
            label = name if uses == 1 else f"{name or 'project'}#{uses}"
            case = self._cases.get(label, Case(label, ()))
            watch = Watch(self.host.server.services.machine, project, observer, case, self._kill)
            self.watches[label] = self._by_project[project] = watch
            for listener in (watch.file_changes.request_read, watch.disturber.request_read):
                observer.request_read.connect(listener)
                listener(request)

        observer.request_read.connect(begin)
        observer.test_reported.connect(lambda: self._test_ended(project))

    def _kill(self) -> None:
        assert self._process
        self._process.kill()

    def _test_ended(self, project: Project) -> None:
        self._last_verdict = monotonic()
        self._project_closing(project)

    def _project_closing(self, project: Project) -> None:
        if watch := self._by_project.get(project):
            watch.freeze()

    def _playback_started(self, playback: Playback) -> None:
        if watch := self._by_project.get(playback.work.session.project):
            watch.disturber.playback_started(playback)
