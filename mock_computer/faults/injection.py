"""A fault rule acting on one request. It sits between the handler and the socket."""

from __future__ import annotations

import asyncio
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Literal

from starlette.requests import ClientDisconnect
from starlette.types import Message, Send

if TYPE_CHECKING:
    from mock_computer.faults.armed import ArmedFault
    from mock_computer.web.call import Call

Respond = Callable[["Call", Send], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Piece:
    """Some of a body. Events end at the offsets `ends`, the first of them at `position`."""

    data: bytes
    more: bool = True
    position: int = 0
    ends: Sequence[int] = ()

    def part(self, start: int, stop: int, *, more: bool = True) -> Piece:
        first, last = bisect_right(self.ends, start), bisect_right(self.ends, stop)
        ends = [end - start for end in self.ends[first:last]]
        return Piece(self.data[start:stop], more, self.position + first, ends)

    def events(self) -> Iterator[Piece]:
        return (self.part(start, stop) for start, stop in pairwise([0, *self.ends]))


class Injection:
    def __init__(self, armed: ArmedFault, call: Call, respond: Respond) -> None:
        self.call = call
        self.reply = call.reply
        self.rule = armed.rule
        self.new_events = 0  # that were sent, and lie past the client's cursor
        self._armed = armed
        self._respond = respond
        self._sending = asyncio.Lock()  # keep-alives come from a task of their own

    @property
    def is_broken(self) -> bool:
        return self.reply.delivery.broken_by_fault

    def is_new(self, event: Piece) -> bool:
        return event.position >= self.call.handling.first_new_event

    def fire(self) -> None:
        """The rule changes what the client gets. Without this it counts as unused."""
        if not self.call.handling.fault_fired:
            self.call.handling.fault_fired = True
            self._armed.fired += 1

    def withhold(self) -> None:
        """Nothing more of the real response gets to the client."""
        if not self.reply.delivery.whole:
            self.fire()
            self.reply.delivery.broken_by_fault = True

    def cut(self, how: Literal["close", "reset"]) -> None:
        self.withhold()
        self.reply.cut(how)

    async def run_handler(self) -> None:
        await self._respond(self.call, self._intercept)

    async def send(self, piece: Piece) -> None:
        events = range(piece.position, piece.position + len(piece.ends))
        self.new_events += sum(at >= self.call.handling.first_new_event for at in events)
        body = {"type": "http.response.body", "body": piece.data, "more_body": piece.more}
        await self.reply.send({**body, "events": events})

    async def drain(self) -> None:
        """Closing a socket with unread bytes would reset it."""
        with suppress(ClientDisconnect, RuntimeError):  # the latter: it has been read already
            async for _ in self.call.stream():
                pass

    async def _intercept(self, message: Message) -> None:
        async with self._sending:
            if self.is_broken or self.reply.delivery.whole:
                return
            if "status" in message:
                self.call.handling.status = message["status"]
                await self.rule.head(self, message)
                return
            position = message["events"].start if "events" in message else 0
            ends = list(accumulate(map(len, message.get("frames", ()))))
            data, more = message.get("body", b""), message.get("more_body", False)
            await self.rule.piece(self, Piece(data, more, position, ends))
