"""Pine is busy. None of these requests takes effect."""

from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.faults.effects.error import InjectError
from mock_computer.faults.rule import FaultRule

_OUTSIDE_A_SANDBOX = ("computers.", "portal.", "sandboxes.", "state.get", "store.")


def _refusal(**options: object) -> FaultRule:
    return InjectError.model_validate({"operation": "*", "effect": "error", **options})


def _unavailable(disturbance: Disturbance, **options: object) -> FaultRule:
    # A problem document, since a bare 503 could be a gateway's and leave the outcome open.
    outside = disturbance.point.name.startswith(_OUTSIDE_A_SANDBOX)
    return _refusal(status=503, problem="internal" if outside else "sandbox-not-ready", **options)


class Overload(Kind):
    family = "overload"
    waits = once_per_operation = True


class TooManyRequests(Overload):
    name = "too_many_requests"
    story = "{request} got a 429 with `Retry-After: 1`"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return _refusal(status=429, retry_after="1s")


class Unavailable(Overload):
    name = "unavailable"
    story = "{request} got a 503 with `Retry-After: 1`"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return _unavailable(disturbance, retry_after="1s")


class Outage(Overload):
    name = "outage"
    story = "{request} got a 503, as did every such request for a second"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        rule = _unavailable(disturbance)
        disturber.keep_striking(disturbance.point.name, rule, seconds=1)
        return rule
