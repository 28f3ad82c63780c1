"""Injects the disturbances of one project's cases, as the command reaches their points."""

import asyncio
from collections.abc import Callable, Sequence
from time import monotonic

from mock_computer.explore.planning.cases import Case, Disturbance
from mock_computer.explore.planning.groups import Follower, Itinerary
from mock_computer.explore.planning.points import TURN, Points, RunPoint
from mock_computer.explore.running.crash import KillAfterEvents, KillBeforeResponse
from mock_computer.faults.rule import FaultRule
from mock_computer.history.requests import RequestEntry
from mock_computer.observers import Observer
from mock_computer.runtime.incidents import IncidentKind, cause
from mock_computer.scenario.playing.live_steps import literal_steps
from mock_computer.scenario.playing.playback import Playback

_GATE = "explore"
_SECONDS_TO_SUBSCRIBE = 0.02  # after the client's next request has arrived
_SECONDS_WITHOUT_A_REQUEST = 1
_TURNS_PREPARED = 8  # any of the first turns may be the one that the request is about


class Injector:
    def __init__(
        self,
        observer: Observer,
        cases: Sequence[Case],
        itinerary: Itinerary | None,
        kill: Callable[[], object],
    ) -> None:
        """Several cases need an `itinerary`."""
        self.points = Points()
        # The disturbances that have begun, in order, with their requests. A turn's has none.
        self.injected: dict[Case, dict[Disturbance, RequestEntry | None]] = {}
        self.recoveries: dict[Case, dict[RunPoint, RequestEntry]] = {}  # in a group only
        self.releases: list[Callable[[], object]] = []  # of the turns that it holds back
        self.follower = Follower(itinerary) if itinerary and len(cases) > 1 else None
        self._observer = observer
        self._itinerary = itinerary
        self._kill = kill
        self._kill_is_due = False
        self._planned = {
            disturbance.point: (case, disturbance)
            for case in cases
            for disturbance in case.disturbances[: 1 if self.follower else None]
        }
        self._lasting: dict[str | None, tuple[FaultRule, float]] = {}

    def has_fired(self, case: Case) -> bool:
        """Whether each of its disturbances changed something."""
        requests = self.injected.get(case, {}).values()
        fired = sum(request is None or request.handling.fault_fired for request in requests)
        return fired == len(case.disturbances)

    def request_read(self, request: RequestEntry) -> None:
        point = self.points.add(request)
        rule, until = self._lasting.get(request.operation, (None, 0))
        if point and (due := self._due_at(point, request)):
            self._inject(*due, request)
        elif monotonic() < until:
            request.rule = rule
        elif self._is_being_killed():  # so the kill falls at a known moment, and not midway
            self._kill_once()
            request.rule = FaultRule.model_validate({"operation": "*", "effect": "lose_request"})

    def playback_started(self, playback: Playback) -> None:
        point = self.points.next(TURN)
        if due := self._planned.get(point):
            case, disturbance = due
            self.injected.setdefault(case, {})[disturbance] = None
            self._surprise(playback, disturbance)
        # A disturbance at a request may need its turn to play some steps.
        if point.number == 1 or (point.number <= _TURNS_PREPARED and not self.injected):
            for _, disturbance in self._planned.values():
                if disturbance.point.name != TURN and disturbance.kind.steps:
                    self._surprise(playback, disturbance)

    def _due_at(self, point: RunPoint, request: RequestEntry) -> tuple[Case, Disturbance] | None:
        if not self.follower:
            return self._planned.get(point)
        usual = self.follower.place(request)
        if not self.injected:  # nothing has shifted the numbers yet
            return self._planned.pop(point, None)
        if usual:
            return None if self.follower.is_recovering else self._planned.pop(usual, None)
        assert self._itinerary
        latest = next(reversed(self.injected))
        first, *rest = latest.disturbances
        alone = self._itinerary.next_point(point.name, first.point)
        if alone in (recoveries := self.recoveries.setdefault(latest, {})):
            return None
        recoveries[alone] = request
        return (latest, rest[0]) if rest and rest[0].point == alone else None

    def _inject(self, case: Case, disturbance: Disturbance, request: RequestEntry) -> None:
        request.rule = rule = self._rule(disturbance)
        self.injected.setdefault(case, {})[disturbance] = request
        self.points.expect_again(request)
        if self.follower:
            self.follower.note_disturbed(request)
        if disturbance.kind.lasts:
            self._lasting[request.operation] = rule, monotonic() + disturbance.kind.lasts

    def _rule(self, disturbance: Disturbance) -> FaultRule:
        if disturbance.kind.family != "crash":
            return FaultRule.model_validate({"operation": "*", **disturbance.fault})
        if not disturbance.event:
            return KillBeforeResponse(operation="*", effect="crash", kill=self._kill)
        self._kill_is_due = True
        return KillAfterEvents(
            operation="*", effect="crash", after_events=disturbance.event, kill=self._kill_once
        )

    def _is_being_killed(self) -> bool:
        return self._kill_is_due and any(
            request and request.handling.fault_fired
            for injected in self.injected.values()
            for disturbance, request in injected.items()
            if disturbance.kind.family == "crash"
        )

    def _kill_once(self) -> None:
        if self._kill_is_due:
            self._kill_is_due = False
            self._kill()

    def _surprise(self, playback: Playback, disturbance: Disturbance) -> None:
        """Before the turn's first step."""
        kind = disturbance.kind
        if kind.start_delay:
            playback.delay_start(kind.start_delay)
        if kind.steps:
            playback.hand(literal_steps(kind.steps))
        if kind.ending:
            playback.end_with_reason(kind.ending)
        if kind.incident:
            self._cause_during(playback, kind.incident)

    def _cause_during(self, playback: Playback, incident: IncidentKind) -> None:
        """The turn is held at its start, so that the client is waiting for it by then."""
        session, loop = playback.work.session, asyncio.get_running_loop()
        playback.hand(literal_steps([{"hold": _GATE}]))

        def on_request(_: RequestEntry) -> None:
            loop.call_later(_SECONDS_TO_SUBSCRIBE, release)

        def release() -> None:
            if release in self.releases:
                self.releases.remove(release)
                self._observer.request_read.disconnect(on_request)
                if not session.removed:
                    cause(incident, session.parent, None)
                session.project.open_gate(_GATE)

        self.releases.append(release)
        self._observer.request_read.connect(on_request)
        loop.call_later(_SECONDS_WITHOUT_A_REQUEST, release)
