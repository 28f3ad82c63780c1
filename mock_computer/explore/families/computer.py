"""Something happens to the Computer, during a turn or between two requests."""

import asyncio
from typing import ClassVar, cast

from mock_computer.domain.operations import OPERATIONS
from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.explore.points import is_read
from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule
from mock_computer.history import secret_use
from mock_computer.history.requests import RequestEntry
from mock_computer.observers import history_of
from mock_computer.runtime.incidents import IncidentKind, cause
from mock_computer.scenario.playing.live_steps import literal_steps
from mock_computer.scenario.playing.playback import Playback

_GATE = "explore"
_SECONDS_TO_SUBSCRIBE = 0.02  # after the client's next request has arrived
_SECONDS_WITHOUT_A_REQUEST = 1


class IncidentFirst(FaultRule):
    """Its `effect` names the incident."""

    async def serve(self, injection: Injection) -> None:
        call = injection.call
        if (sandbox := call.known_sandbox) and sandbox.state == "running" and not call.refusal:
            injection.fire()
            cause(cast(IncidentKind, self.effect), sandbox, None)
            request = next(r for r in reversed(history_of(call).requests) if r.rule is self)
            secret_use.note(request, call)  # it may name a secret that is gone by now
        await injection.run_handler()


class Incident(Kind):
    name: ClassVar[IncidentKind]
    family = "computer"
    operations = frozenset(name for name in OPERATIONS if not name.startswith("sandboxes."))
    changes_the_story = True

    def suits(self, request: RequestEntry) -> bool:
        return request.sandbox_id is not None and request.operation not in ("bind", "bind.pubkey")

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return IncidentFirst(operation="*", effect=self.name)

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        """The turn is held at its start, so that the client is waiting for it by then."""
        session, loop = playback.work.session, asyncio.get_running_loop()
        playback.hand(literal_steps([{"hold": _GATE}]))

        def on_request(_: RequestEntry) -> None:
            loop.call_later(_SECONDS_TO_SUBSCRIBE, strike)

        def strike() -> None:
            if strike in disturber.releases:
                disturber.releases.remove(strike)
                disturber.observer.request_read.disconnect(on_request)
                if not session.removed:
                    cause(self.name, session.parent, None)
                session.project.open_gate(_GATE)

        disturber.releases.append(strike)
        disturber.observer.request_read.connect(on_request)
        loop.call_later(_SECONDS_WITHOUT_A_REQUEST, strike)


class ServicesRestart(Incident):
    name = "restart_services"
    story = "the Computer's services restarted before {request}"
    turn_story = "the Computer's services restarted during {turn}"


class TokensRejected(Incident):
    name = "reject_tokens"
    story = "the sandbox rejected its tokens from {request} on"
    turn_story = "the sandbox rejected its tokens from {turn} on"


class LeaseExpires(Incident):
    name = "expire_lease"
    story = "the sandbox's lease expired before {request}"
    turn_story = "the sandbox's lease expired during {turn}"

    def suits(self, request: RequestEntry) -> bool:
        return super().suits(request) and not is_read(request)  # only a write can tell


class SandboxLost(Incident):
    name = "lose_sandbox"
    story = "the sandbox was lost before {request}"
    turn_story = "the sandbox was lost during {turn}"
