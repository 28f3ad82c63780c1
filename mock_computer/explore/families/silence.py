"""No answer ever comes."""

from mock_computer.domain.operations import OPERATIONS, STREAMS
from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.faults.effects.hang import Hang
from mock_computer.faults.rule import FaultRule


class NoAnswer(Kind):
    name = "no_answer"
    family = "silence"
    story = "{request} took effect, and was never answered"
    operations = OPERATIONS - STREAMS  # on which Pine's guide says to set no timeout
    waits = once_per_operation = True

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return Hang(operation="*", effect="hang")
