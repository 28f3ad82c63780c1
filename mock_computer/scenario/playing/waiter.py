"""The waits of a playback.

The call that ends a wait also marks the playback as runnable. An advance of the clock relies on
that to know when every turn has caught up.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from mock_computer.domain.clock import Timer
from mock_computer.domain.signals import Signal
from mock_computer.domain.times import format_duration
from mock_computer.domain.work import Work
from mock_computer.runtime.clock_driver import ClockDriver
from mock_computer.runtime.sharing import Allowance

_SECONDS_AT_A_STRETCH = 0.025  # enough for a typical turn to reach its next wait


class Stopped(Exception):
    """The work must end, or has ended."""


@dataclass(frozen=True, slots=True)
class Interruption:
    """Work to do in the middle of a wait. The wait continues afterwards."""

    arrived: Signal[[]]
    pending: Callable[[], object]
    attend: Callable[[], Awaitable[None]]


class Waiter:
    def __init__(self, work: Work, clock_driver: ClockDriver) -> None:
        self.began_waiting: Signal[[]] = Signal()
        self.waiting = False
        self.allowance = Allowance(_SECONDS_AT_A_STRETCH)
        self._work = work
        self._clock_driver = clock_driver

    @property
    def stopped(self) -> bool:
        return self._work.ending is not None

    def check(self) -> None:
        if self.stopped:
            raise Stopped

    async def until(
        self,
        condition: Callable[[], object],
        waiting_for: str,
        *signals: Signal[[]],
        interruption: Interruption | None = None,
    ) -> None:
        """Waits for `condition`, which is tested when the work changes or a signal is emitted."""
        self.check()
        if condition():
            return
        work, held = self._work, False
        woken: asyncio.Future[None] | None = None

        def look() -> None:
            nonlocal held
            held = held or bool(condition())
            runnable = held or self.stopped or (interruption and interruption.pending())
            if runnable and woken and not woken.done():
                work.waiting_for, self.waiting = "", False
                self._clock_driver.busy(work)
                woken.set_result(None)

        signals = (work.changed, *signals, *([interruption.arrived] if interruption else []))
        for signal in signals:
            signal.connect(look)
        try:
            while not held:
                if interruption and interruption.pending():
                    await interruption.attend()
                else:
                    woken = asyncio.get_running_loop().create_future()
                    work.waiting_for = work.redaction().text(waiting_for)
                    self.waiting = True
                    self._clock_driver.idle(work)
                    self.began_waiting.emit()
                    await woken
                    self.allowance.renew()
                self.check()
        finally:
            for signal in signals:
                signal.disconnect(look)

    async def for_control(self) -> None:
        self.check()
        control = self._work.session.control
        while control.human:
            await self.until(lambda: not control.human, "a person to hand back control")

    async def for_gate(self, name: str, interruption: Interruption | None) -> None:
        work, project = self._work, self._work.session.project
        outer_gate, work.awaited_gate = work.awaited_gate, name
        try:
            await self.until(
                lambda: name in project.open_gates,
                f"gate `{name}`",
                project.gate_opened,
                interruption=interruption,
            )
        finally:
            work.awaited_gate = outer_gate

    async def for_start(self, delay: int) -> None:
        deadline = self._work.legs[0].started_at + delay
        if delay:
            await self._for_deadline(lambda: deadline, f"start_after of {format_duration(delay)}")

    async def for_working_time(
        self, duration: int, interruption: Interruption | None, purpose: str = "wait"
    ) -> None:
        work = self._work
        target = work.usage.active_ms + duration

        def deadline() -> int | None:
            since = work.active_since
            return None if since is None else since + target - work.active_ms

        if duration:
            waiting_for = f"{purpose} of {format_duration(duration)}"
            await self._for_deadline(deadline, waiting_for, interruption)

    async def _for_deadline(
        self,
        deadline: Callable[[], int | None],
        waiting_for: str,
        interruption: Interruption | None = None,
    ) -> None:
        """The deadline may move, or be suspended, whenever the work changes."""
        rang: Signal[[]] = Signal()
        due = False

        def ring() -> None:
            nonlocal due
            due = True
            rang.emit()

        def set_timer() -> None:
            moment = self._work.awaited_moment = deadline()
            if moment is None:
                timer.cancel()
            else:
                timer.set(moment)

        timer = Timer(self._work.clock, ring)
        set_timer()
        self._work.changed.connect(set_timer)
        try:
            await self.until(lambda: due, waiting_for, rang, interruption=interruption)
        finally:
            self._work.changed.disconnect(set_timer)
            self._work.awaited_moment = None
            timer.cancel()
