"""Carries a case out in one project, as the command reaches its points."""

from __future__ import annotations

from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from mock_computer.explore.points import TURN, Points

if TYPE_CHECKING:
    from mock_computer.explore.cases import Case
    from mock_computer.explore.kind import Disturbance
    from mock_computer.faults.rule import FaultRule
    from mock_computer.history.requests import RequestEntry
    from mock_computer.observers import Observer
    from mock_computer.scenario.playing.playback import Playback


class Disturber:
    def __init__(self, observer: Observer, case: Case, kill_command: Callable[[], object]) -> None:
        self.observer = observer
        self.case = case
        self.kill_command = kill_command
        self.points = Points()
        self.struck: dict[Disturbance, RequestEntry | None] = {}  # none for a turn
        self.releases: list[Callable[[], object]] = []  # of the turns that it holds back
        self._planned = {disturbance.point: disturbance for disturbance in case.disturbances}
        self._lasting: dict[str | None, tuple[FaultRule, float]] = {}

    @property
    def has_reached_all(self) -> bool:
        """Whether each disturbance changed something."""
        return all(
            planned in self.struck
            and ((request := self.struck[planned]) is None or request.handling.fault_fired)
            for planned in self.case.disturbances
        )

    def keep_striking(self, operation: str, rule: FaultRule, seconds: float) -> None:
        self._lasting[operation] = rule, monotonic() + seconds

    def request_read(self, request: RequestEntry) -> None:
        point = self.points.add(request)
        rule, until = self._lasting.get(request.operation, (None, 0))
        if point and (disturbance := self._planned.get(point)):
            request.rule = disturbance.kind.rule(self, disturbance)
            self.struck[disturbance] = request
            self.points.expect_again(request)
        elif monotonic() < until:
            request.rule = rule

    def playback_started(self, playback: Playback) -> None:
        if disturbance := self._planned.get(self.points.next(TURN)):
            self.struck[disturbance] = None
            disturbance.kind.surprise(self, playback)
