"""A running server as a plain ASGI app. Both `server.py` and the FastAPI app serve it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from mock_computer.api import events_v1, events_v2
from mock_computer.dispatch import ROUTER, dispatch
from mock_computer.domain import ids
from mock_computer.observers import Observers
from mock_computer.scenario.library import Library
from mock_computer.settings import Settings
from mock_computer.startup import open_services
from mock_computer.web.call import Services
from mock_computer.web.peers import OwnerCheck, owner_check

if TYPE_CHECKING:
    from starlette.routing import BaseRoute


def openapi_document(*users_routes: "BaseRoute") -> dict[str, Any]:
    # FastAPI would add a quarter to the time that a server takes to start.
    from mock_computer.api.event_types import EVENT_TYPES
    from mock_computer.web.openapi import document

    return document(users_routes, ROUTER.operations, EVENT_TYPES)


@dataclass(slots=True)
class AsgiApp:
    """The scope of each request must hold its connection, as `scope["state"]["connection"]`."""

    services: Services
    observers: Observers
    owner_check: OwnerCheck | None  # None if the server has a key
    openapi: Callable[[], dict[str, Any]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = self
        try:
            await dispatch(scope, receive, send)
        except asyncio.CancelledError:
            # Our own server cancels requests when it stops, and uvicorn would log that as a bug.
            if not scope["state"]["connection"].outlet:
                raise


@asynccontextmanager
async def open_app(settings: Settings, library: Library | None = None) -> AsyncIterator[AsgiApp]:
    """Makes up a key if there is none and the system can't tell who owns a connection."""
    with nullcontext() if settings.api_key else owner_check() as check:
        if not (settings.api_key or check):
            settings = replace(settings, api_key=ids.random("pk_"))
        async with open_services(settings, library) as services:
            observers = Observers(services, {1: events_v1.event, 2: events_v2.event})
            yield AsgiApp(services, observers, check, cache(openapi_document))
