from typing import Literal

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import AfterEventsRule


class StallStream(AfterEventsRule):
    """Some events arrive, and then the stream stays silent, without keep-alives."""

    effect: Literal["stall_stream"]

    async def serve(self, injection: Injection) -> None:
        await injection.run_handler()
        if injection.is_broken:
            await injection.reply.linger()

    async def break_off(self, injection: Injection) -> None:
        injection.withhold()
