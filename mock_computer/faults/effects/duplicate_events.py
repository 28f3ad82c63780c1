from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import StreamRule


class DuplicateEvents(StreamRule):
    """Every event comes twice."""

    idle_when = "the answer held no event"

    effect: Literal["duplicate_events"]

    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        await injection.send(event)
        await injection.send(event)
