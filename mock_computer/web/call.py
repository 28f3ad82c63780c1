"""One request, with what is known of its caller and of what became of it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.signals import Signal
from mock_computer.web import bodies

if TYPE_CHECKING:
    from mock_computer.domain.computer import Computer
    from mock_computer.domain.project import Project
    from mock_computer.domain.sandbox import Sandbox
    from mock_computer.domain.session import Session
    from mock_computer.runtime.machine import Machine
    from mock_computer.scenario.library import Library
    from mock_computer.scenario.player import Director
    from mock_computer.settings import Settings
    from mock_computer.web.connection import Connection
    from mock_computer.web.routing import Operation


@dataclass(frozen=True, slots=True)
class Services:
    machine: Machine
    library: Library
    director: Director
    settings: Settings


class Call(Request):
    # Set by the operation's access check, as far as that gets.
    project: Project
    sandbox: Sandbox
    computer: Computer
    agent_session: Session

    operation: Operation | None = None
    refusal: Problem | None = None
    payload: dict[str, Any] | None = None  # the JSON body
    scenario: str | None = None

    # For event streams.
    cursor: int | None = None
    rewind = 0  # events before the cursor that a fault wants sent again
    resent = range(0)  # the log positions, up to the cursor, that the stream opens with
    skipped_kind: str | None = None  # of the facts that the client asked not to get
    interrupted = False  # the server ended the stream early

    cut_by_fault = False  # the client will not get the whole of the real answer
    withheld_status: int | None = None  # of an answer that a fault kept from the client

    # What has reached the socket.
    sent_status: int | None = None
    sent_events = 0
    sent_all = False
    _sent_tail = b""

    def __init__(self, scope: Scope, receive: Receive, send: Send, services: Services) -> None:
        super().__init__(scope, receive)
        scope["path_params"] = {}
        self._socket_send = send
        self.services = services
        self.machine = services.machine
        self.world = services.machine.world
        self.connection: Connection = scope["state"]["connection"]
        self.id = ids.random("req_", 8)
        self.reply_headers = [
            (b"x-request-id", self.id.encode()),
            (b"x-computer-spec-version", b"1"),
        ]
        self._fields: dict[bytes, bytes] = dict(scope["headers"])
        self.hostname = _hostname(self.header(b"host").lower())

    def header(self, name: bytes) -> str:
        """By its lower-case name. Empty when absent."""
        return self._fields.get(name, b"").decode("latin-1")

    @property
    def origin(self) -> str:
        """This server's URL, as the caller reached it."""
        return "http://{}".format(self.header(b"host") or "{}:{}".format(*self.scope["server"]))

    @property
    def bearer(self) -> str:
        scheme, _, token = self.header(b"authorization").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    @property
    def known_project(self) -> Project | None:
        return self.__dict__.get("project")

    @property
    def known_session(self) -> Session | None:
        return self.__dict__.get("agent_session")

    @property
    def named_session(self) -> Session | None:
        """The session that the call is about, even if its token was refused."""
        sandbox: Sandbox | None = self.__dict__.get("sandbox")
        if self.known_session or sandbox is None:
            return self.known_session
        return sandbox.sessions.get(self.session_name or "")

    @property
    def session_name(self) -> str | None:
        """The session that the path names, whether or not it exists."""
        return self.path_params["name"] if self.operation and self.operation.in_session else None

    def upload(self, limit: int, refusal: Problem) -> AsyncIterator[bytes]:
        """The raw body, refused as soon as it is known to pass the limit."""
        if int(self.header(b"content-length") or 0) > limit:
            raise refusal
        return self._limited(limit, refusal)

    async def _limited(self, room: int, refusal: Problem) -> AsyncIterator[bytes]:
        async for chunk in self.stream():
            if (room := room - len(chunk)) < 0:
                raise refusal
            yield chunk

    async def small_body(self) -> bytes:
        if self.header(b"content-encoding") not in ("", "identity"):
            raise Problem("malformed-request", "Send this body without a `Content-Encoding`.")
        refusal = Problem("payload-too-large", "Keep this body within 1 MiB.")
        return b"".join([chunk async for chunk in self.upload(bodies.MAX_BYTES, refusal)])

    def check_access(self) -> None:
        assert self.operation
        try:
            self.operation.access.check(self)
        except Problem as refusal:
            self.refusal = refusal

    async def read_payload(self) -> None:
        """Reads the JSON body, if the operation has one. A bad token outranks a bad body."""
        if not (self.operation and self.operation.body_model):
            return
        # FastAPI would go by the content type. We don't, so that plain `curl -d` works.
        self.scope["headers"] = [f for f in self.scope["headers"] if f[0] != b"content-type"]
        try:
            self.payload = bodies.parse_object(await self.small_body())
        except Problem as refusal:
            self.refusal = self.refusal or refusal
        if not self.refusal:
            self.check_access()  # again, since what it addresses may have ended meanwhile

    async def body(self) -> bytes:
        return b"{}"  # FastAPI only checks that there is one, and then calls `json`

    async def json(self) -> Any:
        return self.payload

    async def wait_until(
        self, condition: Callable[[], object], *signals: Signal[[]], seconds: float | None = None
    ) -> None:
        """Also returns when the real time is up, or the client has gone."""
        wake = asyncio.Event()
        signals += (self.connection.lost,)
        for signal in signals:
            signal.connect(wake.set)
        try:
            async with asyncio.timeout(seconds):
                while not (condition() or self.connection.is_lost):
                    wake.clear()
                    await wake.wait()
        except TimeoutError:
            pass
        finally:
            for signal in signals:
                signal.disconnect(wake.set)

    async def linger(self, seconds: float | None = None) -> None:
        await self.wait_until(lambda: self.sent_all, seconds=seconds)

    @property
    def is_over(self) -> bool:
        """Whether nothing more of this call can reach the client."""
        return self.sent_all or self.connection.transport.is_closing()

    def cut(self, how: Literal["close", "reset"] = "close") -> None:
        """Breaks off the answer. After a whole one, the connection is the next request's."""
        if not self.is_over:
            self.connection.cut(how)

    async def send(self, message: Message) -> None:
        """The last stop before the socket. No byte passes until what it reveals is stored."""
        starting, more = "status" in message, message.get("more_body", False)
        database = self.machine.database
        if database and (starting or more) and database.pending:
            await database.committed()
        await self.send_unchecked(message)

    async def send_unchecked(self, message: Message) -> None:
        if self.is_over:
            return
        if "status" in message:
            message["headers"] = [*message["headers"], *self.reply_headers]
            self.sent_status = message["status"]
            body_may_wait = self.method == "HEAD" or (self.operation and self.operation.streams)
            self.connection.outlet.hold_next = not body_may_wait
        else:
            self.sent_all = not message.get("more_body")
            if self.operation and self.operation.streams:
                # Every event ends this way and nothing else does. A fault may split the three.
                seen = self._sent_tail + message.get("body", b"")
                self.sent_events += seen.count(b"}\n\n")
                self._sent_tail = seen[-2:]
        await self._socket_send(message)
        if self.method == "HEAD":  # the headers are its whole answer
            await self.send_unchecked({"type": "http.response.body"})


def _hostname(host: str) -> str:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.removesuffix(".")
