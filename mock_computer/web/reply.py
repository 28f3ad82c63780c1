"""Sends a response, and records how much of it reached the socket."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Literal

from starlette.types import Message, Send

from mock_computer.domain.signals import Signal
from mock_computer.web.dates import http_date
from mock_computer.web.outcome import BODY_KEPT, Delivery

if TYPE_CHECKING:
    from mock_computer.runtime.database import Database
    from mock_computer.web.asgi_connection import AsgiConnection
    from mock_computer.web.connection import Connection


class Reply:
    is_stream = False
    keeps_events = False  # in `delivery.body`
    exposes_headers = False  # to a page of another origin

    def __init__(
        self,
        send: Send,
        connection: Connection | AsgiConnection,
        database: Database | None,
        *,
        head_only: bool,
    ) -> None:
        self.headers: list[tuple[bytes, bytes]] = []  # added to those of any response
        self.delivery = Delivery(connection_ended=connection.is_closing)
        self._socket_send = send
        self._connection = connection
        self._database = database
        self._head_only = head_only

    @property
    def on_own_socket(self) -> bool:
        """False under another ASGI server."""
        return self._connection.outlet is not None

    @property
    def is_over(self) -> bool:
        """Whether nothing more of this response can reach the client."""
        return self.delivery.whole or self.delivery.connection_ended()

    def cut(self, how: Literal["close", "reset"] = "close") -> None:
        """Closes the connection, unless the response is whole and it carries the next request."""
        if not self.is_over:
            self._connection.cut(how)

    async def send(self, message: Message) -> None:
        """Waits until the data directory has every change that this response could reveal."""
        database = self._database
        if database and database.pending and ("status" in message or message.get("more_body")):
            await database.committed()
        await self.send_unchecked(message)

    async def send_unchecked(self, message: Message) -> None:
        delivery = self.delivery
        if delivery.whole or delivery.connection_ended():
            return
        if "status" in message:
            delivery.headers = message["headers"] = self._all_headers(message)
            delivery.status, delivery.head_moment = message["status"], monotonic()
            if outlet := self._connection.outlet:
                outlet.hold_next = not (self._head_only or self.is_stream)
        else:
            body = message.get("body", b"")
            if events := message.get("events"):
                delivery.add_events(events)
                delivery.last_event_moment = monotonic()
            kept = self.keeps_events or not (self.is_stream and delivery.status == 200)
            if kept and delivery.size < BODY_KEPT:
                delivery.body += body[: BODY_KEPT - delivery.size]
            delivery.size += len(body)
            delivery.whole = not message.get("more_body")
        await self._socket_send(message)
        if self._head_only:
            await self.send_unchecked({"type": "http.response.body"})

    def _all_headers(self, head: Message) -> list[tuple[bytes, bytes]]:
        headers = [*head["headers"], *self.headers]
        if head["status"] == 401:  # without it, Java's client and some proxies hide the response
            headers.append((b"www-authenticate", b"Bearer"))
        if self.on_own_socket:  # another server adds its own
            headers.append((b"date", http_date()))
        if self.exposes_headers:  # by name, since a call with credentials takes `*` for one
            names = b", ".join(dict(headers) | {b"date": b""})
            headers.append((b"access-control-expose-headers", names))
        return headers

    async def wait_until(
        self, condition: Callable[[], object], *signals: Signal[[]], seconds: float | None = None
    ) -> None:
        """Delays the response. It also returns after `seconds`, or when the client has gone."""
        wake = asyncio.Event()
        signals += (self._connection.lost,)
        for signal in signals:
            signal.connect(wake.set)
        try:
            async with asyncio.timeout(seconds):
                while not (condition() or self._connection.is_lost):
                    wake.clear()
                    await wake.wait()
        except TimeoutError:
            pass
        finally:
            for signal in signals:
                signal.disconnect(wake.set)

    async def linger(self, seconds: float | None = None) -> None:
        await self.wait_until(lambda: self.delivery.whole, seconds=seconds)
