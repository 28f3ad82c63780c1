"""One run of the command, with the cases that are planned for each of its projects."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic

from mock_computer.domain.project import ProjectState
from mock_computer.explore.planning.cases import Case
from mock_computer.explore.planning.groups import Itinerary
from mock_computer.explore.running.injector import Injector
from mock_computer.explore.running.output import Output, Unreadable, lines_of
from mock_computer.explore.running.record import RunEnding, RunRecord, masking_for
from mock_computer.explore.running.watch import Watch
from mock_computer.history.requests import RequestEntry
from mock_computer.history.test_report import TestReport
from mock_computer.hosting.capture import FLOOD
from mock_computer.hosting.process import Process
from mock_computer.hosting.runner import HostedRun, Runner
from mock_computer.hosting.service import START_SECONDS, Service
from mock_computer.hosting.stdin import SharedInput
from mock_computer.observers import Observer
from mock_computer.scenario.playing.playback import Playback

RESTARTS = 3
MAX_REQUESTS = 500_000  # in one run, whose whole record is kept in memory
MAX_EVENTS = 5_000_000
_CHECK_SECONDS = 0.25
_Ended = tuple[RunEnding, str]  # how a run ended, and the same in words
_OF_A_TEST: dict[str, _Ended] = {
    "passed": ("passed", "the test passed"),
    "failed": ("assertion", "an assertion of the test failed"),
    "error": ("failed", "the test raised an error"),
    "skipped": ("assertion", "the test was skipped"),
}


@dataclass(frozen=True, slots=True)
class Plan:
    """For one project in one run."""

    cases: Sequence[Case] = ()
    itinerary: Itinerary | None = None


@dataclass(frozen=True)
class ClientUnderTest:
    """The program under test, and how it is run."""

    runner: Runner
    service: str | None = None
    restart: bool = False
    is_running_already: bool = False  # the command only drives it
    stdin: SharedInput = field(default_factory=SharedInput)

    @asynccontextmanager
    async def trial(
        self,
        plans: Mapping[str, Plan] | None = None,
        *,
        echo: bool = False,
        has_shown_enough: Callable[["Trial"], bool] = lambda _: False,
    ) -> AsyncIterator["Trial"]:
        """Inside the block the command has ended, and its server is as the command left it."""
        async with self.runner.run(echo=echo) as run:
            trial = Trial(self, run, plans or {}, has_shown_enough)
            service = Service(self.service, run.variables, echo=echo) if self.service else None
            try:
                await trial.play(service)
            finally:
                if service:
                    await service.close()
            await asyncio.gather(*(watch.settle() for watch in trial.watches.values()))
            yield trial


class Trial:
    def __init__(
        self,
        client: ClientUnderTest,
        run: HostedRun,
        plans: Mapping[str, Plan],
        has_shown_enough: Callable[["Trial"], bool],
    ) -> None:
        self.run = run
        self.service: Service | None = None
        self.ending: RunEnding = "passed"
        self.symptom = ""  # the ending in words
        self.seconds = 0.0
        self.outlived_by: list[str] = []  # the names of processes
        self.watches: dict[str, Watch] = {}  # by label, from a project's first request on
        self.request_count = 0
        self._client = client
        self._plans = plans
        self._restarts = RESTARTS if client.restart and plans else 0
        self._has_shown_enough = has_shown_enough
        self._timeout = client.runner.timeout
        self._starts: list[float] = []  # of the process that makes the requests
        self._last_verdict = 0.0
        self._process: Process | None = None
        self._was_killed = False  # by a `crash`, since the service last started
        self._uses_of_name: Counter[str] = Counter()
        self._by_project: dict[ProjectState, Watch] = {}
        run.host.project_opened.connect(self._await_first_request)
        run.host.server.world.project_closing.connect(self._project_closing)
        run.host.server.services.player.playback_started.connect(self._playback_started)

    @property
    def age(self) -> float:
        return monotonic() - self._starts[0]

    @property
    def last_output(self) -> str:
        of_service = self.service.capture.tail.rstrip() if self.service else ""
        told = f"The service's last output:\n{of_service}" if of_service else ""
        masking = masking_for(watch.observer.history for watch in self.watches.values())
        return masking.text("\n".join(filter(None, [self.run.capture.tail.rstrip(), told])))

    async def play(self, service: Service | None) -> None:
        self.service = service
        self._starts.append(monotonic())
        if service:
            self.run.variables.update(service.variables)
        if service and (ended := await self._start_service(service)):
            self._end(*ended)
        else:
            await self._run_command()
        while self.ending == "failed" and not service and self._may_restart:
            self._starts.append(monotonic())
            await self._run_command()
        if self.ending in ("passed", "failed"):
            await self._let_app_finish()
        self.seconds = self.age

    def record(self, label: str, *, so_far: bool = False) -> RunRecord:
        watch = self.watches[label]
        injected, report = watch.injector.injected, watch.observer.test_report
        ending, symptom = _OF_A_TEST[report.outcome] if report else (self.ending, self.symptom)
        disturbed = {d: request for each in injected.values() for d, request in each.items()}
        return RunRecord(
            case=Case(label, tuple(disturbed)),
            observer=watch.observer,
            points=watch.injector.points,
            disturbed=disturbed,
            left=watch.left or watch.leftovers(),
            has_manual_clock=watch.project.options.clock == "manual",
            ending=ending,
            symptom=symptom,
            output=self._output_of(report) if report else Output() if so_far else self._output,
            error=(report.error or "") if report else "",
            is_test=report is not None,
            will_be_retried=self._client.restart and not self.service,
            starts=self._starts,
            timeout=self._timeout,
            seconds=self.seconds,
        )

    async def _run_command(self) -> None:
        began = monotonic()
        async with self._client.stdin.opened() as stdin:
            self._process = process = self.run.start(stdin)
            while not (ended := self._end_of(process, began)):
                room = max(began, self._last_verdict) + self._timeout - monotonic()
                await asyncio.wait([process.status], timeout=max(min(room, _CHECK_SECONDS), 0))
                if self.service and (ended := await self._supervise(self.service)):
                    break
            ending, symptom = ended
            if process.status.done() and self.service and self.service.has_exited:
                symptom = f"the service had exited, and {symptom}"
            self._end(ending, symptom)
            self.run.processes.remove(process)
            self.outlived_by += await process.close()

    @property
    def _may_restart(self) -> bool:
        return len(self._starts) <= self._restarts

    async def _start_service(self, service: Service) -> _Ended | None:
        """A service may call Pine before it listens, so a disturbance can end the run here."""
        while True:
            self._was_killed = False
            if not (problem := await service.try_start(min(self._timeout, START_SECONDS))):
                return None
            if not any(watch.injector.injected for watch in self.watches.values()):
                raise await service.failure(problem)
            if not (service.has_exited and self._may_restart):
                return "failed" if service.has_exited else "timed_out", f"the service {problem}"
            self._starts.append(monotonic())

    async def _supervise(self, service: Service) -> _Ended | None:
        """With --restart, a service that has exited is started again."""
        if service.has_exited and self._may_restart:
            self._starts.append(monotonic())
            return await self._start_service(service)
        if service.has_exited and not self._plans:
            raise await service.failure("exited while the command was running")
        return None

    async def _stop_service(self, service: Service) -> None:
        await service.stop(self.run.host.is_busy, self._timeout)
        # If we killed it during its shutdown, its next start may finish the clean-up.
        if self._was_killed and self._may_restart:
            self._starts.append(monotonic())
            if ended := await self._start_service(service):
                self._end(*ended)
            await service.stop(self.run.host.is_busy, self._timeout)

    def _end(self, ending: RunEnding, symptom: str) -> None:
        self.ending, self.symptom = ending, symptom
        if ending in ("timed_out", "stopped"):  # before a process's death changes what is open
            for watch in self.watches.values():
                watch.freeze()

    def _end_of(self, process: Process, began: float) -> _Ended | None:
        if self.request_count > MAX_REQUESTS:
            return "stopped", f"the command made more than {MAX_REQUESTS:,} requests"
        if sum(watch.event_count for watch in self.watches.values()) > MAX_EVENTS:
            return "stopped", f"the command's turns had more than {MAX_EVENTS:,} events"
        if process.status.done():
            if (status := process.status.result()) < 0:
                return "failed", f"the command died of signal {-status}"
            return "failed" if status else "passed", f"the command exited with {status}"
        if self.run.capture.is_flooded:
            return "stopped", f"the command printed more than {FLOOD >> 20} MiB, and was ended"
        if monotonic() >= max(began, self._last_verdict) + self._timeout:
            return "timed_out", "the command timed out"
        if self._has_shown_enough(self):
            return "stopped", "the command kept retrying, and was ended"
        return None

    async def _let_app_finish(self) -> None:
        """An app may clean up after the command that drives it has ended."""
        began, host = monotonic(), self.run.host
        if self.service:
            await self._stop_service(self.service)
        elif self._client.is_running_already:
            await host.wait_until_quiet(self._timeout)
        if monotonic() >= began + self._timeout and host.is_busy():
            self._end("timed_out", "the app was still making requests when the time was up")

    @cached_property
    def _output(self) -> Output:
        output, scratch = Output(), self.run.host.scratch
        output.add_stream("stdout", self.run.capture.stdout, scratch)
        stderr = self.run.capture.stderr
        if self.service:
            output.add_stream("the service's stdout", self.service.capture.stdout, scratch)
            stderr = self.service.capture.stderr + stderr
        output.stderr = lines_of(stderr.decode(errors="replace"), scratch)
        output.add_files(scratch, (watch.observer.history for watch in self.watches.values()))
        return output

    def _output_of(self, report: TestReport) -> Output:
        """A test's stderr counts like its stdout, because its log records end up there."""
        texts = {"stdout": report.output, "stderr": report.stderr}
        scratch = self.run.host.scratch
        output = Output({name: lines_of(text or "", scratch) for name, text in texts.items()})
        if report.output is None:
            why = report.output_hidden or "The test's verdict has no `output`. Send its stdout."
            output.unreadable.append(Unreadable(why))
        return output

    def _await_first_request(self, project: ProjectState, observer: Observer) -> None:
        """By then the project has its name. One that is never used gets no label."""

        def on_request(request: RequestEntry) -> None:
            self.request_count += request.operation is not None
            watch = self._by_project.get(project) or self._watch(project, observer)
            watch.file_changes.request_read(request)
            watch.injector.request_read(request)

        observer.history.keeps_all = True
        observer.request_read.connect(on_request)
        observer.test_reported.connect(lambda: self._test_ended(project))

    def _watch(self, project: ProjectState, observer: Observer) -> Watch:
        name = observer.project_name
        self._uses_of_name[name] += 1
        uses = self._uses_of_name[name]
        label = name if uses == 1 else f"{name or 'project'}#{uses}"
        plan = self._plans.get(label, Plan())
        injector = Injector(observer, plan.cases, plan.itinerary, self._kill)
        watch = Watch(self.run.host.server.services.machine, project, observer, injector)
        self.watches[label] = self._by_project[project] = watch
        return watch

    def _kill(self) -> None:
        process = self.service.process if self.service else self._process
        if process and not self.seconds:
            self._was_killed = True
            process.kill()

    def _test_ended(self, project: ProjectState) -> None:
        self._last_verdict = monotonic()
        self._project_closing(project)

    def _project_closing(self, project: ProjectState) -> None:
        if watch := self._by_project.get(project):
            watch.freeze()

    def _playback_started(self, playback: Playback) -> None:
        if watch := self._by_project.get(playback.work.session.project):
            watch.injector.playback_started(playback)
