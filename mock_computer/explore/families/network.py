"""What can happen to one request on its way, or to its answer."""

from collections import Counter

from mock_computer.domain.operations import OPERATIONS, STREAMS
from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.explore.points import is_read
from mock_computer.faults.effects.drop_stream import DropStream
from mock_computer.faults.effects.error import InjectError
from mock_computer.faults.effects.lose_request import LoseRequest
from mock_computer.faults.effects.lose_response import LoseResponse
from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import AfterEventsRule, FaultRule
from mock_computer.history.requests import RequestEntry

_CUTS_PER_TYPE = 2


class SendHalf(FaultRule):
    async def piece(self, injection: Injection, piece: Piece) -> None:
        if not piece.data:
            await injection.send(piece)
            return
        await injection.send(piece.part(0, len(piece.data) // 2))
        injection.cut("close")


class EndInGoodOrder(AfterEventsRule):
    async def break_off(self, injection: Injection) -> None:
        injection.withhold()
        await injection.send(Piece(b"", more=False))


class ResponseLost(Kind):
    name = "lose_response"
    family = "network"
    story = "the response to {request} was lost"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return LoseResponse(operation="*", effect="lose_response")


class RequestLost(Kind):
    name = "lose_request"
    family = "network"
    story = "{request} was lost on its way"

    def suits(self, request: RequestEntry) -> bool:
        return not is_read(request)  # for a read it is the same as a lost response

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return LoseRequest(operation="*", effect="lose_request")


class BadGateway(Kind):
    name = "bad_gateway"
    family = "network"
    story = "{request} took effect, and a gateway answered 502"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return InjectError(operation="*", effect="error", status=502, applied=True)


class HalfBody(Kind):
    name = "half_body"
    family = "network"
    story = "the response to {request} broke off halfway"
    operations = OPERATIONS - STREAMS

    def suits(self, request: RequestEntry) -> bool:
        return request.delivery.size > 1

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return SendHalf(operation="*", effect=self.name)


class AtEvents(Kind):
    family = "network"
    operations = STREAMS
    takes_event = True


class CutAfterEvent(AtEvents):
    name = "drop_stream"
    story = "the stream of {request} was cut after its event {event}"

    def events(self, request: RequestEntry) -> list[int]:
        return _telling_events(request, _CUTS_PER_TYPE)

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return DropStream(operation="*", effect="drop_stream", after_events=disturbance.event)


class CutInsideEvent(AtEvents):
    name = "drop_mid_event"
    story = "the stream of {request} was cut inside its event {event}"

    def events(self, request: RequestEntry) -> list[int]:
        return _telling_events(request, 1)

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        before = disturbance.event - 1
        return DropStream(operation="*", effect="drop_stream", after_events=before, mid_event=True)


class EndedEarly(AtEvents):
    name = "end_stream"
    story = "the stream of {request} ended in good order after its event {event}, too early"

    def events(self, request: RequestEntry) -> list[int]:
        count = len(_types_of_events(request))
        return sorted({1, count // 2, count - 1} & set(range(1, count)))

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return EndInGoodOrder(operation="*", effect=self.name, after_events=disturbance.event)


def _types_of_events(request: RequestEntry) -> list[str]:
    """Of those past the stream's cursor. Only the agent's are told apart."""
    session = request.session if request.operation == "agent.events" else None
    new = (at for at in request.delivery.events() if at >= request.handling.first_new_event)
    return [session.facts[at].kind if session else "" for at in new]


def _telling_events(request: RequestEntry, per_type: int) -> list[int]:
    """The first of each type, and the last. More of one type would show the same."""
    types, seen, chosen = _types_of_events(request), Counter[str](), []
    for number, event_type in enumerate(types, start=1):
        seen[event_type] += 1
        if seen[event_type] <= per_type or number == len(types):
            chosen.append(number)
    return chosen
