"""Extends uvicorn's HTTP protocol, so that a fault can cut the socket and a client can proxy.

No other module uses uvicorn. This one uses its internals, so pyproject.toml caps the version.
"""

import asyncio
import json
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from itertools import chain
from typing import Any, Literal, cast

import httptools
from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.signals import Signal
from mock_computer.web.dates import http_date
from mock_computer.web.errors import PROBLEM_JSON, problem_document
from mock_computer.web.hosts import may_tunnel
from mock_computer.web.peers import Address, OwnerCheck

BACKLOG = 4096
_LINGER_SECONDS = 5
_CLOSE = [(b"connection", b"close")]
MAX_HEAD_BYTES = 64 * 1024
_HEAD_TOO_LARGE = Problem(
    "payload-too-large", "Keep a request's URL and headers within 64 KiB.", status=431
)
_UNREADABLE = Problem(
    "malformed-request", "This isn't valid HTTP/1.1. Use http://, and percent-encode the URL."
)


class _Outlet:
    """Wraps a transport, to send a response's headers and its body in one system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held = b""
        self.hold_next = False
        self.is_closing = transport.is_closing
        self.body_may_follow = False  # the request has `Expect: 100-continue`
        self.is_draining = False

    def write(self, data: bytes) -> None:
        if self.hold_next:
            self._held, self.hold_next = data, False
        else:
            data, self._held = self._held + data, b""
            self._transport.write(data)

    def close(self) -> None:
        """Waits if a body may follow. The reset that it causes would discard the response."""
        if self.body_may_follow and not self.is_closing():
            self.body_may_follow, self.is_draining = False, True
            self._transport.write_eof()
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._transport.close)
        else:
            self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _State(ServerState):
    stopping = False


class Connection(HttpToolsProtocol):
    server_state: _State

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.outlet = _Outlet(transport)
        self.transport = cast(asyncio.Transport, self.outlet)
        self.is_closing = transport.is_closing
        self.access_log = False  # `dispatch` logs each request
        self.app_state = {"connection": self}
        self.is_lost = False
        self._from_owner: bool | None = None
        self.lost: Signal[[]] = Signal()
        self._restart: bytes | None = None  # what a new parser gets ahead of the unread bytes
        self._unfinished_bytes = 0  # since the last whole head, or piece of a body
        if self.server_state.stopping:  # it was accepted just before the listener closed
            transport.abort()
        self._refusal = _UNREADABLE

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state = {}
        self.is_lost = True
        self.lost.emit()

    def is_from_owner(self, check: OwnerCheck) -> bool:
        """Asks the system once, when the first request needs to know."""
        if self._from_owner is None:
            try:
                self._from_owner = bool(
                    self.client and self.server and check(self.client, cast(Address, self.server))
                )
                # This raises after a reset, when the client's port may be another connection's.
                self.transport.get_extra_info("socket").getpeername()
            except (OSError, AttributeError):  # the transport has no socket once it is closed
                self._from_owner = False
        return self._from_owner

    def cut(self, how: Literal["close", "reset"]) -> None:
        if how == "reset":
            linger = struct.pack("ii", 1, 0)
            raw = self.transport.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.transport.abort()
        else:
            self.outlet.body_may_follow = False
            self.transport.close()

    def data_received(self, data: bytes) -> None:
        if self.outlet.is_draining:
            return
        self._unfinished_bytes += len(data)
        try:
            self.parser.feed_data(data)
            if self._unfinished_bytes > 2 * MAX_HEAD_BYTES:  # a head that may never end
                self._refuse(_HEAD_TOO_LARGE)
        except httptools.HttpParserError:
            self._refuse(self._refusal)
        except httptools.HttpParserUpgrade as upgrade:
            if (head := self._restart) is not None:
                self._restart = None
                self.parser = httptools.HttpRequestParser(self)
                self.data_received(head + data[upgrade.args[0] :])

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = 0
        if sum(map(len, chain(*self.headers)), len(self.url)) > MAX_HEAD_BYTES:
            self._refusal = _HEAD_TOO_LARGE
            raise OverflowError  # which stops the parser
        method = self.parser.get_method()
        if method == b"CONNECT":
            if self._open_tunnel():
                return
        elif self.parser.should_upgrade():
            # Java's client offers h2c with every request, and the parser would drop the body.
            fields = (b"%s: %s\r\n" % field for field in self.headers if field[0] != b"upgrade")
            self._restart = b"%s %s HTTP/1.1\r\n%s\r\n" % (method, self.url, b"".join(fields))
            return
        if not self.url.startswith(b"/"):
            authority, _, path = self.url.split(b"://", 1)[-1].partition(b"/")
            self.url = b"/" + path
            self.scope["state"]["proxied"] = True
            self.headers[:] = [field for field in self.headers if field[0] != b"host"]
            self.headers.append((b"host", authority))
        super().on_headers_complete()
        # After an early response, the next bytes may be either the body or a new request.
        if self.expect_100_continue or method == b"CONNECT":
            self.cycle.default_headers = _CLOSE
            self.outlet.body_may_follow = True

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = 0
        self._note_body()
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self._restart is None:
            self._note_body()
            super().on_message_complete()

    def on_response_complete(self) -> None:
        """Sets no keep-alive timeout, so we never close a connection that a client will reuse."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.is_closing():
            self.flow.resume_reading()

    def _note_body(self) -> None:
        if self.expect_100_continue and not self.cycle.response_started:
            self.cycle.default_headers = []
            self.outlet.body_may_follow = False

    def _open_tunnel(self) -> bool:
        """The tunnel forwards nothing. Its bytes are read as this connection's next requests."""
        is_idle = self.cycle is None or self.cycle.response_complete
        if not (is_idle and self.server and may_tunnel(self.url.decode("latin-1"), self.server[1])):
            return False
        self.transport.write(b"HTTP/1.1 200 OK\r\ndate: %s\r\n\r\n" % http_date())
        self.app_state["proxied"] = True
        self._restart = b""
        return True

    def _refuse(self, problem: Problem) -> None:
        status = f"{problem.status} {HTTPStatus(problem.status).phrase}"
        body = json.dumps(problem_document(problem, ids.random("req_", 8)))
        head = f"content-type: {PROBLEM_JSON}\r\ncontent-length: {len(body)}\r\nconnection: close"
        head += f"\r\ndate: {http_date().decode()}"
        self.transport.write(f"HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}".encode())
        self.outlet.body_may_follow |= problem is _HEAD_TOO_LARGE
        self.transport.close()


@asynccontextmanager
async def accepting(listener: socket.socket, app: ASGIApp) -> AsyncIterator[None]:
    """Serves the listener's connections, and aborts those that are left at the end."""
    # uvicorn's own Server would take over the process's signals and logging, and wait for streams.
    config = Config(
        app,
        http=Connection,
        ws="none",
        lifespan="off",
        log_config=None,
        proxy_headers=False,
    )
    config.load()
    state = _State()
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(config, state, {}), sock=listener, backlog=BACKLOG
    )
    try:
        yield
    finally:
        server.close()
        state.stopping = True
        for connection in list(state.connections):
            connection.transport.abort()
        if state.tasks:
            _, stuck = await asyncio.wait(state.tasks, timeout=0.25)
            for task in stuck:
                task.cancel()
            await asyncio.gather(*stuck, return_exceptions=True)
