from typing import Literal

from mock_computer.faults.rule import StreamRule
from mock_computer.faults.strike import Piece, Strike


class DuplicateEvents(StreamRule):
    """Every event comes twice."""

    idle_when = "the answer held no event"

    effect: Literal["duplicate_events"]

    async def event(self, strike: Strike, event: Piece) -> None:
        strike.fire()
        await strike.send(event)
        await strike.send(event)
