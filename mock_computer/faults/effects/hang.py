from typing import Literal

from starlette.types import Message

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule


class Hang(FaultRule):
    """The request takes effect, and no response ever comes."""

    effect: Literal["hang"]

    async def serve(self, injection: Injection) -> None:
        await injection.run_handler()
        await injection.drain()
        await injection.reply.linger()

    async def head(self, injection: Injection, message: Message) -> None:
        injection.withhold()
