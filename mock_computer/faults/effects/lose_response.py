from typing import Literal

from starlette.types import Message

from mock_computer.faults.rule import FaultRule, How
from mock_computer.faults.strike import Strike


class LoseResponse(FaultRule):
    """The request takes effect, and the connection ends without a byte."""

    needs_socket = True

    effect: Literal["lose_response"]
    how: How = "close"

    async def head(self, strike: Strike, message: Message) -> None:
        await strike.drain()
        strike.cut(self.how)
