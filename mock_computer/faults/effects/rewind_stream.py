from typing import Annotated, Literal

from pydantic import Field

from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import Positive, StreamRule, number_or


class RewindStream(StreamRule):
    """The stream starts before its cursor, and repeats earlier results too."""

    applies_to = RESUMABLE_STREAMS
    idle_when = "no event lay before the stream's cursor"

    effect: Literal["rewind_stream"]
    events: Annotated[Positive | Literal["all"], number_or("all")] = Field(
        default="all", description="How far before the cursor to start."
    )

    async def serve(self, injection: Injection) -> None:
        injection.call.rewind = 2**63 if self.events == "all" else self.events
        await injection.run_handler()

    async def event(self, injection: Injection, event: Piece) -> None:
        if not injection.is_new(event):
            injection.fire()
        await injection.send(event)
