from typing import Literal

from pydantic import Field

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import Count, FaultRule, How


class Truncate(FaultRule):
    """The headers and some of the body arrive, and then the connection is cut."""

    needs_socket = True
    idle_when = "the body ended within `after_bytes`"

    effect: Literal["truncate"]
    after_bytes: Count = Field(default=0, description="Bytes of the body to send.")
    how: How = "close"

    async def piece(self, injection: Injection, piece: Piece) -> None:
        room, size = self.after_bytes - injection.reply.delivery.size, len(piece.data)
        if size < room or (size == room and not piece.more):
            await injection.send(piece)
        else:
            await injection.send(piece.part(0, room))
            injection.cut(self.how)
