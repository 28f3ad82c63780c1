from typing import Literal

from pydantic import Field

from mock_computer.faults.rule import AfterEventsRule, How
from mock_computer.faults.strike import Piece, Strike


class DropStream(AfterEventsRule):
    """Some events arrive, and then the connection is cut."""

    needs_socket = True

    effect: Literal["drop_stream"]
    mid_event: bool = Field(default=False, description="Adds half of the next event.")
    how: How = "close"

    async def break_off(self, strike: Strike) -> None:
        if not self.mid_event:
            strike.cut(self.how)

    async def event(self, strike: Strike, event: Piece) -> None:
        if strike.is_new(event) and strike.new_events == self.after_events:
            await strike.send(event.part(0, (event.data.index(b"data: ") + len(event.data)) // 2))
            strike.cut(self.how)
        else:
            await super().event(strike, event)
