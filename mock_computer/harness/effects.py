"""What each fault does to a request. An effect stands between the handler and the real socket."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus

from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Send

from mock_computer.domain.problems import Problem
from mock_computer.scenario.fault_rules import Effect, FaultRule
from mock_computer.web.call import Call
from mock_computer.web.errors import error_response

Respond = Callable[[Call, Send], Awaitable[None]]
_EVENT = re.compile(rb"(?:id: ([0-9]+)\n)?(?:.+\n)+\n")
_PACED_PIECES = 256


class Fault:
    """Passes everything on. Each effect overrides the part that it breaks."""

    def __init__(self, call: Call, rule: FaultRule) -> None:
        self.call = call
        self.rule = rule
        self._sending = asyncio.Lock()  # keep-alives come from a task of their own

    async def serve(self, respond: Respond) -> None:
        await respond(self.call, self._send)

    async def start(self, message: Message) -> None:
        await self.call.send(message)

    async def body(self, data: bytes, more: bool) -> None:
        await self.call.send({"type": "http.response.body", "body": data, "more_body": more})

    async def _send(self, message: Message) -> None:
        async with self._sending:
            if self.call.cut_by_fault:
                return
            if "status" in message:
                await self.start(message)
            else:
                await self.body(message.get("body", b""), message.get("more_body", False))

    def cut(self) -> None:
        self.call.cut_by_fault = True
        self.call.cut(self.rule.how)

    async def drain(self) -> None:
        """Closing a socket with unread bytes would reset it."""
        with suppress(ClientDisconnect, RuntimeError):  # the latter: it has been read already
            async for _ in self.call.stream():
                pass


class LoseRequest(Fault):
    async def serve(self, respond: Respond) -> None:
        await self.drain()
        self.cut()


class LoseResponse(Fault):
    async def start(self, message: Message) -> None:
        self.call.withheld_status = message["status"]
        await self.drain()
        self.cut()


class Error(Fault):
    async def serve(self, respond: Respond) -> None:
        await (super().serve(respond) if self.rule.applied else self.start({}))

    async def start(self, message: Message) -> None:
        call = self.call
        call.cut_by_fault = True
        await self._response()(call.scope, call.receive, call.send)

    def _response(self) -> Response:
        rule, status = self.rule, self.rule.status or 0
        if rule.problem:
            problem = Problem(rule.problem, "A fault rule asked for this error.", status=status)
            response = error_response(problem, self.call.id)
        else:
            phrase = next((known.phrase for known in HTTPStatus if known == status), "Error")
            response = PlainTextResponse(f"{status} {phrase}\n", status)
        if rule.retry_after is not None:
            response.headers["retry-after"] = str(math.ceil(rule.retry_after / 1000))
        return response


class Delay(Fault):
    async def start(self, message: Message) -> None:
        self.call.withheld_status = message["status"]
        await self.call.linger((self.rule.by or 0) / 1000)
        await super().start(message)


class Hang(Fault):
    async def serve(self, respond: Respond) -> None:
        await super().serve(respond)
        await self.drain()
        await self.call.linger()

    async def start(self, message: Message) -> None:
        self.call.withheld_status = message["status"]
        self.call.cut_by_fault = True


class Truncate(Fault):
    _sent = 0

    async def body(self, data: bytes, more: bool) -> None:
        room = self.rule.after_bytes - self._sent
        self._sent += len(data)
        if len(data) < room or (len(data) == room and not more):
            await super().body(data, more)
        else:
            await super().body(data[:room], True)
            self.cut()


class Fragment(Fault):
    _pieces = 0

    async def body(self, data: bytes, more: bool) -> None:
        size = self.rule.bytes
        for offset in range(0, len(data) or 1, size):
            last = offset + size >= len(data)
            await super().body(data[offset : offset + size], more or not last)
            if self.call.is_over:
                return
            # A pause keeps pieces apart at the receiver, and would make a long body take ages.
            self._pieces += 1
            await asyncio.sleep(0.001 if self._pieces <= _PACED_PIECES else 0)


class RewindStream(Fault):
    async def serve(self, respond: Respond) -> None:
        self.call.rewind = 2**63 if self.rule.events == "all" else self.rule.events
        await super().serve(respond)


class _EventFault(Fault):
    """Sees a stream event by event. A refusal isn't a stream, and passes whole."""

    async def event(self, frame: bytes, is_new: bool) -> None:
        raise NotImplementedError

    async def write(self, data: bytes) -> None:
        await super().body(data, True)

    async def body(self, data: bytes, more: bool) -> None:
        if self.call.sent_status != 200 or not more or data.startswith(b":"):
            await super().body(data, more)
            return
        for frame in _EVENT.finditer(data):
            if not self.call.cut_by_fault:
                await self.event(frame[0], not frame[1] or int(frame[1]) > (self.call.cursor or 0))


class DuplicateEvents(_EventFault):
    async def event(self, frame: bytes, is_new: bool) -> None:
        await self.write(frame * 2)


class DropStream(_EventFault):
    _new = 0

    async def start(self, message: Message) -> None:
        await super().start(message)
        if message["status"] == 200:
            self._end_if_due()

    async def event(self, frame: bytes, is_new: bool) -> None:
        if is_new and self._new == self.rule.after_events:
            await self.write(frame[: (frame.index(b"data: ") + len(frame)) // 2])
            self.cut()
        else:
            await self.write(frame)
            self._new += is_new
            self._end_if_due()

    def _end_if_due(self) -> None:
        if self._new == self.rule.after_events and not self.rule.mid_event:
            self.cut()


class StallStream(DropStream):
    async def serve(self, respond: Respond) -> None:
        await super().serve(respond)
        if self.call.cut_by_fault:
            await self.call.linger()

    def cut(self) -> None:
        self.call.cut_by_fault = True


EFFECTS: dict[Effect, type[Fault]] = {
    "lose_response": LoseResponse,
    "lose_request": LoseRequest,
    "error": Error,
    "delay": Delay,
    "hang": Hang,
    "truncate": Truncate,
    "drop_stream": DropStream,
    "stall_stream": StallStream,
    "duplicate_events": DuplicateEvents,
    "rewind_stream": RewindStream,
    "fragment": Fragment,
}
