"""Plays a scenario for each accepted run, each in a task of its own."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from mock_computer.domain.problems import machine_refused
from mock_computer.domain.results import Ending
from mock_computer.domain.session import Session
from mock_computer.domain.signals import Signal
from mock_computer.domain.task import Run, Task
from mock_computer.domain.work import Work
from mock_computer.wording import printable

if TYPE_CHECKING:
    from mock_computer.runtime.machine import Machine
    from mock_computer.scenario.matching import SelectedScenario
    from mock_computer.scenario.playing.playback import Playback

log = logging.getLogger("mock_computer")


class ScenarioPlayer:
    def __init__(self, machine: Machine) -> None:
        self.playback_started: Signal[[Playback]] = Signal()  # before its first step
        self._machine = machine
        self._playing: set[asyncio.Task[None]] = set()

    def start(self, session: Session, run: Run, selection: SelectedScenario) -> Work:
        """Starts a run that has passed its checks. The first step plays once the caller awaits."""
        from mock_computer.scenario.playing.playback import Playback  # slow to import

        work = Task.admit(session, run, selection.scenario.name)
        playback = Playback(self._machine, work, run, selection)
        clock_driver = self._machine.clock_driver(session.project)
        clock_driver.busy(work)
        self.playback_started.emit(playback)
        plays = work.scenario
        if selection.fallback_reason:
            plays += f". {printable(work.redaction().text(selection.fallback_reason))}"
        log.info("Turn %d of session %s plays %s", work.number, session.name, plays)

        async def play() -> None:
            try:
                await playback.play()
            finally:
                clock_driver.idle(work)
            _log_ending(work)

        task = asyncio.create_task(play())
        self._playing.add(task)
        task.add_done_callback(self._playing.discard)
        return work

    async def recover(self) -> None:
        """Finishes the turns that were running when the server last stopped."""
        sandboxes = self._machine.world.sandboxes.values()
        for session in [session for box in sandboxes for session in box.sessions.values()]:
            if (work := session.work) and work.stopping:
                workspace = self._machine.workspace(session)
                try:
                    files = await workspace.deliver(work.named_files, work.turn_id)
                except OSError as error:  # one unreadable file must not keep the server down
                    summary = f"The turn's files weren't delivered. {machine_refused(error)}"
                    work.finish(Ending.because("error", summary))
                else:
                    work.finish(work.stopping, files)
                _log_ending(work)

    async def close(self) -> None:
        """Cancels every playback. `recover` finishes their turns at the next start."""
        for task in self._playing:
            task.cancel()
        await asyncio.gather(*self._playing, return_exceptions=True)


def _log_ending(work: Work) -> None:
    assert work.leg.result
    reason = work.leg.result.ending.reason
    log.info("Turn %d of session %s ended: %s", work.number, work.session.name, reason)
