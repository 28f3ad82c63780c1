"""The FastAPI app that `create_app` returns, for any ASGI server and for a user's own routes."""

import asyncio
import logging
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from types import FrameType
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from mock_computer.asgi import AsgiApp, open_app, openapi_document
from mock_computer.dispatch import ROUTER
from mock_computer.settings import Settings
from mock_computer.web.asgi_connection import AsgiConnection
from mock_computer.web.openapi import INFO

log = logging.getLogger("mock_computer")
_MADE_A_KEY = (
    "This system can't tell which user makes a connection, so the server needs a key. "
    "Its key for this start is %s. Set MOCK_COMPUTER_API_KEY to choose one."
)


class App(FastAPI):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            **INFO,
            openapi_url=None,  # one of our operations serves it, behind the guards
            lifespan=lambda _: self._lifespan(settings),
            telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        )
        self.add_middleware(self._ours_first)  # a user's middleware is added later, and wraps it
        self.router.default = self._serve  # for our 404 and 405
        self._app: AsgiApp | None = None
        self._connections: set[AsgiConnection] = set()
        self._stopping = False

    def openapi(self) -> dict[str, Any]:
        self.openapi_schema = self.openapi_schema or openapi_document(*self.routes)
        return self.openapi_schema

    @asynccontextmanager
    async def _lifespan(self, settings: Settings) -> AsyncIterator[None]:
        async with open_app(settings) as app:
            if (key := app.services.settings.api_key) != settings.api_key:
                log.warning(_MADE_A_KEY, key)
            app.openapi = self.openapi
            self._app, self._stopping = app, False
            try:
                with self._ending_requests_on_signals():
                    yield
            finally:
                self._end_requests()

    def _ours_first(self, app: ASGIApp) -> ASGIApp:
        """Serves our operations ahead of a user's routes, which may include a catch-all."""

        def choose(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
            ours = scope["type"] == "http" and ROUTER.serves(scope["method"], scope["raw_path"])
            return (self._serve if ours else app)(scope, receive, send)

        return choose

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.router.not_found(scope, receive, send)
            return
        if self._app is None:
            raise RuntimeError("mock-computer's app needs its lifespan, and the server ran none.")
        connection = AsgiConnection(scope, receive, send)
        if self._stopping:
            connection.cut()
        self._connections.add(connection)
        try:
            await connection.serve(self._app)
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
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    if callable(handler := signal.getsignal(number)):
                        handlers[number] = handler
                        signal.signal(number, end_requests)
                        stack.callback(signal.signal, number, handler)
            yield
