"""The FastAPI app. Its lifespan opens the services, and it hands our operations to `dispatch`."""

import asyncio
import logging
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace
from types import FrameType
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from mock_computer import __version__
from mock_computer.api import events_v1, events_v2
from mock_computer.dispatch import ROUTER, dispatch
from mock_computer.domain import ids
from mock_computer.observers import Observers
from mock_computer.scenario.library import Library
from mock_computer.settings import Settings
from mock_computer.startup import open_services
from mock_computer.web.asgi_connection import AsgiConnection
from mock_computer.web.call import Services
from mock_computer.web.peers import OwnerCheck, owner_check

log = logging.getLogger("mock_computer")
_MADE_A_KEY = (
    "This system can't tell which user makes a connection, so the server needs a key. "
    "Its key for this start is %s. Set MOCK_COMPUTER_API_KEY to choose one."
)


class App(FastAPI):
    """With `own_socket`, the caller serves it on our `Connection`s, and ends those itself."""

    # While its lifespan lasts.
    services: Services
    observers: Observers
    owner_check: OwnerCheck | None

    def __init__(
        self, settings: Settings, library: Library | None = None, *, own_socket: bool = False
    ) -> None:
        super().__init__(
            title="mock-computer",
            version=__version__,
            description="A local stand-in for Pine's Computer API. Not a product of Pine's.",
            openapi_url=None,  # one of our operations serves it, behind the guards
            lifespan=lambda _: self._lifespan(settings, library),
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        # A route would come after FastAPI's inner middleware, which only costs us time. A user's
        # middleware is added later, so it wraps ours.
        self.add_middleware(self._ours_first)
        self.router.default = self._serve_operation  # for our 404 and 405
        self._own_socket = own_socket
        self._connections: set[AsgiConnection] = set()
        self._stopping = False

    def openapi(self) -> dict[str, Any]:
        from mock_computer.api.event_types import EVENT_TYPES
        from mock_computer.web.openapi import document

        self.openapi_schema = self.openapi_schema or document(self, ROUTER.operations, EVENT_TYPES)
        return self.openapi_schema

    @asynccontextmanager
    async def _lifespan(self, settings: Settings, library: Library | None) -> AsyncIterator[None]:
        with nullcontext() if settings.api_key else owner_check() as self.owner_check:
            if not (settings.api_key or self.owner_check):
                settings = replace(settings, api_key=ids.random("pk_"))
                if not self._own_socket:  # `serve` prints its key, and `run` hands it on
                    log.warning(_MADE_A_KEY, settings.api_key)
            async with open_services(settings, library) as self.services:
                self.observers = Observers(self.services, {1: events_v1.event, 2: events_v2.event})
                self._stopping = False
                try:
                    with self._ending_requests_on_signals():
                        yield
                finally:
                    self._end_requests()

    def _ours_first(self, app: ASGIApp) -> ASGIApp:
        """Serves our operations ahead of a user's routes, which may include a catch-all."""

        def choose(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
            ours = scope["type"] == "http" and ROUTER.serves(scope["method"], scope["raw_path"])
            return (self._serve_operation if ours else app)(scope, receive, send)

        return choose

    async def _serve_operation(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.router.not_found(scope, receive, send)
        elif self._own_socket:
            try:
                await dispatch(scope, receive, send)
            except asyncio.CancelledError:  # the server stops, and uvicorn would log this as a bug
                return
        else:
            await self._serve_without_socket(AsgiConnection(scope, receive, send))

    async def _serve_without_socket(self, connection: AsgiConnection) -> None:
        if not hasattr(self, "observers"):
            raise RuntimeError("mock-computer's app needs its lifespan, and the server ran none.")
        if self._stopping:
            connection.cut()
        self._connections.add(connection)
        try:
            await connection.serve(dispatch)
        finally:
            self._connections.remove(connection)

    def _end_requests(self) -> None:
        self._stopping = True
        for connection in self._connections:
            connection.cut()

    @contextmanager
    def _ending_requests_on_signals(self) -> Iterator[None]:
        """Servers wait for open requests before they end the lifespan, and streams stay open."""
        loop = asyncio.get_running_loop()
        handlers: dict[int, Callable[[int, FrameType | None], object]] = {}

        def end_requests(number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(self._end_requests)
            handlers[number](number, frame)

        with ExitStack() as stack:
            if not self._own_socket and threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if callable(handler := signal.getsignal(number)):
                        handlers[number] = handler
                        signal.signal(number, end_requests)
                        stack.callback(signal.signal, number, handler)
            yield
