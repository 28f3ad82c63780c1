"""Rules that kill the client at a request. Only `explore` can, since only it has the process."""

import asyncio
from collections.abc import Callable

from pydantic import Field
from starlette.types import Message

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import AfterEventsRule, FaultRule

_SECONDS_TO_HANDLE = 0.25  # for the client, with the events that it has got


class KillBeforeResponse(FaultRule):
    kill: Callable[[], object] = Field(exclude=True)

    async def head(self, injection: Injection, message: Message) -> None:
        self.kill()
        injection.cut("close")


class KillAfterEvents(AfterEventsRule):
    kill: Callable[[], object] = Field(exclude=True)

    async def serve(self, injection: Injection) -> None:
        await injection.run_handler()
        if injection.is_broken:
            await injection.reply.linger()

    async def break_off(self, injection: Injection) -> None:
        injection.withhold()
        asyncio.get_running_loop().call_later(_SECONDS_TO_HANDLE, self.kill)
