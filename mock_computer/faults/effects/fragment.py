import asyncio
from typing import Literal

from pydantic import Field

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import FaultRule, Positive

_PACED_PIECES = 256


class Fragment(FaultRule):
    """The same bytes arrive, in small pieces."""

    idle_when = "the body fitted in one piece of `bytes`"

    effect: Literal["fragment"]
    bytes: Positive = Field(default=1, description="The size of each piece.")

    async def piece(self, injection: Injection, piece: Piece) -> None:
        size = len(piece.data)
        if size > self.bytes:
            injection.fire()
        for start in range(0, size or 1, self.bytes):
            stop = start + self.bytes
            await injection.send(piece.part(start, stop, more=piece.more or stop < size))
            if injection.reply.is_over:
                return
            # A pause keeps pieces apart at the receiver, and would make a long body take ages.
            paced = injection.reply.delivery.size <= _PACED_PIECES * self.bytes
            await asyncio.sleep(0.001 if paced else 0)
