"""Plays one scenario for one run, and decides which step comes next.

The next step is the scenario's own, or a live step: one that a test, the inspector or `explore`
hands over while the turn runs.
"""

import logging
import traceback
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from mock_computer.domain.problems import Problem, machine_refused
from mock_computer.domain.results import Ending
from mock_computer.domain.signals import Signal
from mock_computer.domain.task import Run
from mock_computer.domain.times import format_duration
from mock_computer.domain.work import Work
from mock_computer.runtime.machine import Machine
from mock_computer.scenario.language.steps import Outcome, Step
from mock_computer.scenario.language.templates import RenderError
from mock_computer.scenario.matching import PATTERN_SECONDS, SelectedScenario
from mock_computer.scenario.playing import actions, live_steps
from mock_computer.scenario.playing.context import Place, StepContext
from mock_computer.scenario.playing.results import ResultBuilder
from mock_computer.scenario.playing.waiter import Interruption, Stopped

log = logging.getLogger("mock_computer")

MAX_STEPS = 1_000_000

_LIVE: Place = ("live",)
_UNPACED = ("if", "repeat", "live")


class _FinishReached(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _LimitError(Exception):
    pass


class Playback:
    def __init__(self, machine: Machine, work: Work, run: Run, selection: SelectedScenario) -> None:
        self.context = StepContext(machine, work, run, selection.groups)
        self.work = work
        self.waiter = self.context.waiter
        self.transcript = self.context.transcript
        self.is_live = False  # it has reached a `live` step
        self.live_step_failed = False
        self.queue_emptied: Signal[[]] = Signal()
        self._selection = selection
        self._result = ResultBuilder(self.context, selection.scenario.script)
        self._start_after = selection.scenario.script.start_after
        self._steps_played = 0
        self._queue: deque[Step] = deque()  # of live steps
        self._queued: Signal[[]] = Signal()
        self._finishing = False  # a step that is queued now would never play

    def hand(self, steps: Sequence[Step]) -> None:
        """Queues live steps. They play before the scenario's next step, or while it waits."""
        self.check_takes_steps()
        self._finishing = live_steps.always_finish(steps)
        self._queue += steps
        self._queued.emit()

    def check_takes_steps(self) -> None:
        if self.waiter.stopped:
            raise live_steps.turn_ended(self.work.ending)
        if self._finishing:
            detail = "A `finish` is already queued for this turn, so these steps would never play."
            raise Problem("no-active-turn", detail)

    def delay_start(self, by: int) -> None:
        """Adds to `start_after`. Call it before `play`."""
        self._start_after += by

    def end_with_reason(self, reason: str) -> None:
        """Replaces the terminal reason. The steps, the summary and the files stay the same."""
        self._result.forced_reason = reason

    @property
    def at_rest(self) -> bool:
        """Whether the live steps have all played, or the turn has to wait."""
        if self.waiter.stopped:
            return self.work.over
        return self.waiter.waiting or not (self._queue or self.context.in_live_step)

    async def play(self) -> None:
        work, context = self.work, self.context
        try:
            finish = await self._play_scenario()
            self._finishing = True
            ending = await self._result.build(finish)
        except Stopped:
            assert work.ending
            ending = work.ending
        except Exception as error:
            ending = self._failure(error)
        # A redacted copy is stored first, in case the server dies while it delivers the files.
        redaction = work.redaction()
        findings = tuple(
            (redaction.text(k), redaction.strings(v, keys=True)) for k, v in ending.findings
        )
        work.stop(replace(ending, summary=redaction.text(ending.summary), findings=findings))
        try:
            files = await context.deliver(context.files) if work.stopping else ()
        except Exception as error:
            context.place = ("result", "artifacts")
            ending, files = self._failure(error), ()
        if work.stopping:  # otherwise the end of the session has finished it already
            if ending.reason == "completed":
                self._result.warn_of_missing(files)
            work.finish(ending, files)

    async def _play_scenario(self) -> Outcome | None:
        """Returns the `finish` step that ended it, if one did."""
        if self._start_after:
            self.transcript.start_after = format_duration(self._start_after)
        await self.waiter.for_start(self._start_after)
        await self.waiter.for_control()
        self.work.begin()
        if self._selection.pattern_timed_out:
            self.context.place = ("match", "goal_regex")
            raise _LimitError(
                f"`goal_regex` takes more than {PATTERN_SECONDS} s on this goal. Look for "
                "repeats that can match the same text in many ways."
            )
        self.waiter.allowance.renew()
        try:
            await self._play_steps(self._selection.scenario.script.steps, ("steps",))
            await self._get_ready()
        except _FinishReached as reached:
            return reached.outcome
        return None

    async def _play_steps(self, steps: Sequence[Step], place: Place) -> None:
        work, context = self.work, self.context
        for position, step in enumerate(steps):
            context.place = here = (*place, position)
            self._steps_played += 1
            if self._steps_played > MAX_STEPS:
                raise _LimitError(f"The turn has played {MAX_STEPS:,} steps, which is the limit.")
            if self.waiter.allowance.spent:
                await self.waiter.allowance.give_way()
            if self._queue or work.ending or work.session.control.human:
                await self._get_ready()
            if (pace := work.session.project.options.pace) and step.verb not in _UNPACED:
                await self.waiter.for_working_time(pace, self._interruption(), "the pace")
                await self._get_ready()
            if self._result.has_templates and not context.in_live_step:
                self._result.update_partial()
            if step.condition:
                if await context.holds(step.condition):
                    await self._play_steps(step.then, (*here, "then"))
                else:
                    await self._play_steps(step.otherwise, (*here, "else"))
            elif step.repeat is not None:
                await self._repeat(step.repeat, step.steps, (*here, "steps"))
            elif step.finish:
                raise _FinishReached(step.finish)
            elif step.live:
                await self._go_live()
            elif step.verb in actions.INTERRUPTIBLE:
                await actions.wait(context, step, self._interruption())
            else:
                await actions.perform(context, step)

    async def _repeat(self, times: int, steps: Sequence[Step], place: Place) -> None:
        scope = self.context.scope
        outer = scope.get("index")
        for index in range(1, times + 1):
            scope["index"] = index
            await self._play_steps(steps, place)
        scope.pop("index", None)
        if outer:
            scope["index"] = outer

    async def _get_ready(self) -> None:
        """Waits until the agent has control, and plays the queued live steps."""
        await self.waiter.for_control()
        while self._queue and not self.context.in_live_step:
            await self._play_queue()
            await self.waiter.for_control()

    async def _go_live(self) -> None:
        """Plays live steps until the turn ends."""
        if not self.is_live:
            self.is_live = True
            while True:
                await self.waiter.until(lambda: self._queue, "its next steps", self._queued)
                await self._play_queue()

    def _interruption(self) -> Interruption | None:
        """Live steps interrupt a wait of the scenario's. They queue behind a live step's wait."""
        if self.context.in_live_step:
            return None
        return Interruption(self._queued, lambda: self._queue, self._play_queue)

    async def _play_queue(self) -> None:
        context = self.context
        place, nested, context.in_live_step = context.place, context.in_live_step, True
        try:
            while self._queue:
                await self._play_steps([self._queue.popleft()], _LIVE)
        finally:
            context.in_live_step = nested
        context.place = place
        self.queue_emptied.emit()

    def _failure(self, error: Exception) -> Ending:
        expected = isinstance(error, RenderError | Problem | OSError | _LimitError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        if isinstance(error, OSError):
            cause = machine_refused(error)
        place = self.context.place
        self.live_step_failed = place[:1] == _LIVE
        where = "A handed step" if self.live_step_failed else self._selection.scenario.place(place)
        summary = f"{where}: {cause}"
        details = "" if expected else "\n" + "".join(traceback.format_tb(error.__traceback__))
        shown = " ".join(self.work.redaction().text(summary).splitlines())
        log.warning("A step failed in session %s: %s%s", self.work.session.name, shown, details)
        return Ending.because("error", summary)
