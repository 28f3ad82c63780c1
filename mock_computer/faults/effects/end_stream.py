from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import AfterEventsRule


class EndStream(AfterEventsRule):
    """Some events arrive, and then the stream ends early, without an error."""

    effect: Literal["end_stream"]

    async def break_off(self, injection: Injection) -> None:
        injection.withhold()
        await injection.send(Piece(b"", more=False))
