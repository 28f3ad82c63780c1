from typing import Literal

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule, How


class LoseRequest(FaultRule):
    """The request takes no effect, and the connection ends without a response."""

    needs_socket = True

    effect: Literal["lose_request"]
    how: How = "close"

    async def serve(self, injection: Injection) -> None:
        await injection.drain()
        injection.cut(self.how)
