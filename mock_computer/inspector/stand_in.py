"""A real client for the page to run a scenario with, since faults strike only real requests.

It calls this server's own socket, and is careful: the audit must find nothing to blame on the
user's app.
"""

import asyncio
import json
from contextlib import suppress

import httpx

from mock_computer.domain.problems import Problem
from mock_computer.domain.session import Session
from mock_computer.inspector.rows import PAGES_USER_AGENT
from mock_computer.web.call import Call

_SILENCE_SECONDS = 10
_FOLLOWING_SECONDS = 30
_CONNECTIONS = 5


def _client(call: Call, session: Session, generation: int) -> httpx.AsyncClient:
    host, port = call.scope["server"]
    path = f"/v{generation}/sessions/{session.name}/agent"
    headers = {"authorization": f"Bearer {session.parent.token}", "user-agent": PAGES_USER_AGENT}
    return httpx.AsyncClient(
        base_url=httpx.URL(scheme="http", host=host, port=port, path=path),
        headers=headers,
        timeout=_SILENCE_SECONDS,
        trust_env=False,
        verify=False,  # plain HTTP, so it needn't load certificates
    )


async def run(call: Call, session: Session, generation: int, goal: str, *, look: bool) -> None:
    """With `look` it reads the task first, as one must after a run without a definite answer."""
    async with _client(call, session, generation) as http:
        try:
            if look:
                await http.get("turns")
            response = await http.post("run", json={"goal": goal})
        except httpx.TransportError:
            raise Problem("internal", "The `run` got no answer. Its row says why.") from None
    if response.is_error:
        detail = f"The `run` got {response.status_code}. Its row says why."
        raise Problem("internal", detail, status=response.status_code)


async def follow(call: Call, session: Session, generation: int, cursor: int) -> None:
    """Reads the events after `cursor` up to a result or a question, resuming when it is cut."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_FOLLOWING_SECONDS), _client(call, session, generation) as http:
            for _ in range(_CONNECTIONS):
                headers = {"last-event-id": str(cursor)} if cursor else {}
                with suppress(httpx.TransportError, ValueError):  # the latter: half an event
                    async with http.stream("GET", "events", headers=headers) as response:
                        async for line in response.aiter_lines():
                            if not line.startswith("data: "):
                                continue
                            event = json.loads(line.removeprefix("data: "))
                            is_new = event["event_id"] > cursor
                            if is_new and event["type"] in ("result", "needs_input"):
                                return
                            cursor = max(cursor, event["event_id"])
                if session.removed:
                    return
