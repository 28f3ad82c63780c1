from typing import Literal

from pydantic import Field

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import AfterEventsRule, How


class DropStream(AfterEventsRule):
    """Some events arrive, and then the connection is cut."""

    needs_socket = True

    effect: Literal["drop_stream"]
    mid_event: bool = Field(default=False, description="Adds half of the next event.")
    how: How = "close"

    async def break_off(self, injection: Injection) -> None:
        if not self.mid_event:
            injection.cut(self.how)

    async def event(self, injection: Injection, event: Piece) -> None:
        if injection.is_new(event) and injection.new_events == self.after_events:
            await injection.send(
                event.part(0, (event.data.index(b"data: ") + len(event.data)) // 2)
            )
            injection.cut(self.how)
        else:
            await super().event(injection, event)
