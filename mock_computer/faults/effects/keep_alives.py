from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import StreamRule


class KeepAlives(StreamRule):
    """A keep-alive comment comes before every event."""

    idle_when = "the response held no event"

    effect: Literal["keep_alives"]

    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        await injection.send(Piece(b": ka\n\n"))
        await injection.send(event)
