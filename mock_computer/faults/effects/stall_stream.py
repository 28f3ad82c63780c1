from typing import Literal

from mock_computer.faults.rule import AfterEventsRule
from mock_computer.faults.strike import Strike


class StallStream(AfterEventsRule):
    """Some events arrive, and then silence, without keep-alives."""

    effect: Literal["stall_stream"]

    async def serve(self, strike: Strike) -> None:
        await strike.run_handler()
        if strike.is_broken:
            await strike.reply.linger()

    async def break_off(self, strike: Strike) -> None:
        strike.withhold()
