"""Watches one project during a run, for what its history alone does not hold."""

import asyncio
from contextlib import suppress
from time import monotonic

from mock_computer.domain.project import ProjectState
from mock_computer.explore.running.file_changes import FileChanges
from mock_computer.explore.running.injector import Injector
from mock_computer.explore.running.record import Leftovers
from mock_computer.observers import Observer
from mock_computer.runtime.machine import Machine

_SETTLE_SECONDS = 2
_BILLED = ("pending", "running", "paused")


class Watch:
    def __init__(
        self,
        machine: Machine,
        project: ProjectState,
        observer: Observer,
        injector: Injector,
    ) -> None:
        self.project = project
        self.observer = observer
        self.injector = injector
        self.left: Leftovers | None = None  # once the command is done with it
        self.file_changes = FileChanges(machine.disk, observer.recorder)
        self._machine = machine

    @property
    def event_count(self) -> int:
        return sum(len(session.facts) for session in self.observer.history.sessions.values())

    async def settle(self) -> None:
        """After the command's end: what is about to end by itself isn't left behind."""
        if self.left:
            return
        for release in list(self.injector.releases):
            release()
        history = self.observer.history
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                while self._runs_a_command() or any(r.ended is None for r in history.requests):
                    await asyncio.sleep(0.001)
                await self._machine.clock_driver(self.project).advance(0)
        self.left = self.leftovers(is_settled=True)

    def freeze(self) -> None:
        self.left = self.left or self.leftovers()

    def leftovers(self, *, is_settled: bool = False) -> Leftovers:
        history, playbacks = self.observer.history, self.observer.recorder.playbacks
        sandboxes = self.project.sandboxes.values()
        waiting = {work for work, playback in playbacks.items() if playback.waiter.waiting}
        on_a_timer = any(
            playback.work.awaited_moment is not None for playback in playbacks.values()
        )
        return Leftovers(
            moment=monotonic(),
            sandboxes=[entry for entry in history.sandboxes if entry.state in _BILLED],
            unreachable=frozenset(s.id for s in sandboxes if s.tokens_rejected or s.lease_expired),
            sessions=list(self.observer.recorder.sessions.values()),
            works={work: work.state for work in playbacks if work.state != "ended"},
            busy_works=[
                work
                for work in playbacks
                if work.keeps_session_busy
                and (is_settled or (work in waiting and not self.injector.releases))
            ],
            open_requests=dict.fromkeys(
                request for request in history.requests if request.outcome == "open"
            ),
            is_working=on_a_timer or len(waiting) < len(playbacks) or self._runs_a_command(),
        )

    def _runs_a_command(self) -> bool:
        sessions = self.observer.recorder.sessions.values()
        return any(c.exit_code is None for session in sessions for c in session.commands)
