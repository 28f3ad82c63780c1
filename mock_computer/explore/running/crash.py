"""Rules that kill the client at a request. Only `explore` can, since only it has the process."""

import asyncio
from collections.abc import Callable
from typing import Literal

from pydantic import Field
from starlette.types import Message

from mock_computer.faults.effects.stall_stream import StallStream
from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule

_SECONDS_TO_HANDLE = 0.25  # for the client, with the events that it has got


class KillBeforeResponse(FaultRule):
    kill: Callable[[], object] = Field(exclude=True)

    async def head(self, injection: Injection, message: Message) -> None:
        self.kill()
        injection.cut("close")


class KillAfterEvents(StallStream):
    effect: Literal["crash"]  # type: ignore[assignment]
    kill: Callable[[], object] = Field(exclude=True)

    async def break_off(self, injection: Injection) -> None:
        await super().break_off(injection)
        asyncio.get_running_loop().call_later(_SECONDS_TO_HANDLE, self.kill)
