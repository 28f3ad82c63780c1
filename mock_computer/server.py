"""Runs the app on a socket of our own."""

import errno
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from mock_computer.asgi import open_app
from mock_computer.domain import ids
from mock_computer.domain.world import World
from mock_computer.observers import Observers
from mock_computer.scenario.library import Library
from mock_computer.settings import Settings
from mock_computer.start_error import StartError
from mock_computer.web.call import Services
from mock_computer.web.connection import BACKLOG, accepting
from mock_computer.web.hosts import is_loopback


@dataclass(frozen=True, slots=True)
class Running:
    url: str
    services: Services
    observers: Observers

    @property
    def world(self) -> World:
        return self.services.machine.world


@asynccontextmanager
async def running(settings: Settings, library: Library | None = None) -> AsyncIterator[Running]:
    """Servers may share a `library`, which then is neither loaded nor watched."""
    with _bind(settings.host, settings.port) as listener:
        address, port = listener.getsockname()[:2]
        if not (settings.api_key or is_loopback(address)):
            settings = replace(settings, api_key=ids.random("pk_"))
        async with open_app(settings, library) as app, accepting(listener, app):
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            yield Running(f"http://{host}:{port}", app.services, app.observers)


def _bind(host: str, port: int) -> socket.socket:
    # Without the explicit protocol, Nagle's algorithm stays on and a request takes 40 ms.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen(BACKLOG)
    except (OSError, TypeError) as error:
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            reason = "it is in use. Pick another with --port, or any free one with --port 0"
        else:
            reason = str(getattr(error, "strerror", error))
        raise StartError(f"Can't listen on {host} port {port}: {reason}.") from None
    return listener
