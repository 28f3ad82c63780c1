"""Replaces our `Connection` when another ASGI server holds the socket."""

import asyncio
from typing import Literal

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mock_computer.domain.signals import Signal
from mock_computer.web.hosts import is_own
from mock_computer.web.peers import OwnerCheck

_DISCONNECT = {"type": "http.disconnect"}
_FORWARDING_HEADERS = (b"forwarded", b"x-forwarded-for", b"x-real-ip")


class AsgiConnection:
    """Serves one request. It keeps reading, because only `receive` reports a disconnect."""

    outlet = None

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self.is_lost = False
        self.lost: Signal[[]] = Signal()
        self._server_receive = receive
        self._server_send = send
        self._inbox: asyncio.Queue[Message] = asyncio.Queue(1)  # so an upload waits for its reader
        self._head_sent = False
        self._events_open = False

    def is_closing(self) -> bool:
        return self.is_lost

    def is_from_owner(self, check: OwnerCheck) -> bool:
        """Asks the system for each request, because ASGI doesn't identify connections."""
        client, server = self._scope.get("client"), self._scope.get("server")
        # A server may replace the client's address with the one in such a header.
        if any(name in _FORWARDING_HEADERS for name, _ in self._scope["headers"]):
            return False
        if not (client and server and is_own(server[0])):  # a Unix socket
            return False
        # A socket has a numeric address and a port. A test client in this process copies its URL.
        if server[1] is None or server[0].endswith(("localhost", "lvh.me")):
            return True
        return check(tuple(client), tuple(server))

    def cut(self, how: Literal["close", "reset"] = "close") -> None:
        """Ends the request on our side. ASGI can't close its socket."""
        if not self.is_lost:
            self.is_lost = True
            if self._inbox.empty():
                self._inbox.put_nowait(_DISCONNECT)
            self.lost.emit()

    async def serve(self, app: ASGIApp) -> None:
        scope = self._scope
        if not self.is_lost:
            reader = asyncio.create_task(self._read())
            try:
                state = {**scope.get("state", {}), "connection": self}
                await app({**scope, "state": state}, self._receive, self._send)
            finally:
                reader.cancel()
        # Servers log an unfinished response as a bug. A cut file stays so, or it would look whole.
        if not self._head_sent:
            ended = PlainTextResponse("mock-computer ended this request without a response.\n", 503)
            await ended(scope, self._receive, self._send)
        elif self._events_open:
            await self._send({"type": "http.response.body"})

    async def _read(self) -> None:
        while (message := await self._server_receive())["type"] != "http.disconnect":
            await self._inbox.put(message)
        self.cut()

    async def _receive(self) -> Message:
        return _DISCONNECT if self.is_lost and self._inbox.empty() else await self._inbox.get()

    async def _send(self, message: Message) -> None:
        if "status" in message:
            self._head_sent = True
            self._events_open = (b"content-type", b"text/event-stream") in message["headers"]
        elif not message.get("more_body"):
            self._events_open = False
        try:
            await self._server_send(message)
        except OSError:  # how some servers say that the client has left
            self.cut()
