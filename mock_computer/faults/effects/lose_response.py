from typing import Literal

from starlette.types import Message

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule, How


class LoseResponse(FaultRule):
    """The request takes effect, and the connection ends without a response."""

    needs_socket = True

    effect: Literal["lose_response"]
    how: How = "close"

    async def head(self, injection: Injection, message: Message) -> None:
        await injection.drain()
        injection.cut(self.how)
