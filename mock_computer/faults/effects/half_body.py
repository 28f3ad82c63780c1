from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import FaultRule, How


class HalfBody(FaultRule):
    """The headers and the first part of the body arrive, and then the connection is cut."""

    needs_socket = True
    idle_when = "the response had no body"

    effect: Literal["half_body"]
    how: How = "close"

    async def piece(self, injection: Injection, piece: Piece) -> None:
        if not piece.data:
            await injection.send(piece)
            return
        await injection.send(piece.part(0, len(piece.data) // 2))
        injection.cut(self.how)
