from typing import Literal

from mock_computer.faults.rule import FaultRule, How
from mock_computer.faults.strike import Strike


class LoseRequest(FaultRule):
    """The request takes no effect, and the connection ends without a byte."""

    needs_socket = True

    effect: Literal["lose_request"]
    how: How = "close"

    async def serve(self, strike: Strike) -> None:
        await strike.drain()
        strike.cut(self.how)
