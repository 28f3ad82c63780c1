from typing import Literal

from starlette.types import Message

from mock_computer.faults.rule import FaultRule
from mock_computer.faults.strike import Strike


class Hang(FaultRule):
    """The request takes effect, and no answer ever comes."""

    effect: Literal["hang"]

    async def serve(self, strike: Strike) -> None:
        await strike.run_handler()
        await strike.drain()
        await strike.reply.linger()

    async def head(self, strike: Strike, message: Message) -> None:
        strike.withhold()
