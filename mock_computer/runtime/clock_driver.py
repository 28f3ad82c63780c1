"""Drives a project's clock: as real time passes, and when a test advances it."""

import asyncio

from mock_computer.domain.clock import Clock

SHELL_PATIENCE = 10  # real seconds


class ClockDriver:
    """Players say when they can run, so that time moves only after all that is ready."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.Handle | None = None
        self._busy: dict[object, bool] = {}  # player: whether it is in a shell step
        self._changed = asyncio.Event()
        self._advancing = asyncio.Lock()
        clock.rescheduled.connect(self._set_alarm)
        self._set_alarm()

    def busy(self, player: object, *, in_shell: bool = False) -> None:
        self._busy[player] = in_shell
        self._changed.set()

    def idle(self, player: object) -> None:
        self._busy.pop(player, None)
        self._changed.set()

    async def advance(self, by: int) -> None:
        clock = self._clock
        async with self._advancing:
            goal = clock.advanced + by
            await self._settle()
            while clock.fire_next(clock.now() + goal - clock.advanced):
                await self._settle()
            clock.move_to(clock.now() + goal - clock.advanced)

    def stop(self) -> None:
        self._clock.rescheduled.disconnect(self._set_alarm)
        self._cancel_alarm()

    async def _settle(self) -> None:
        while self._busy:
            self._changed.clear()
            try:
                async with asyncio.timeout(SHELL_PATIENCE if all(self._busy.values()) else None):
                    await self._changed.wait()
            except TimeoutError:
                self._busy = {player: False for player, slow in self._busy.items() if not slow}

    def _cancel_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None

    def _set_alarm(self) -> None:
        self._cancel_alarm()
        if (deadline := self._clock.next_deadline()) is None:
            return
        ahead = deadline - self._clock.now()
        if ahead <= 0 or not self._clock.manual:
            self._alarm = self._loop.call_later(max(ahead, 0) / 1000, self._ring)

    def _ring(self) -> None:
        while self._clock.fire_next(self._clock.now()):
            pass
        self._set_alarm()
