"""The HTTP client that runs a scenario with faults, because faults act only on real requests.

It calls this server's own socket. It follows the audit's rules, so it causes no findings.
"""

import asyncio
import json
from contextlib import suppress
from urllib.parse import quote

import httpx

from mock_computer.domain.problems import Problem
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run
from mock_computer.web.call import INSPECTOR_HEADER, Call

_SILENCE_SECONDS = 10
_FOLLOWING_SECONDS = 30
_CONNECTIONS = 5


def _client(call: Call, session: Session, generation: int, scenario: str) -> httpx.AsyncClient:
    host, port = call.scope["server"]
    path = f"/v{generation}/sessions/{session.name}/agent"
    headers = {"authorization": f"Bearer {session.parent.token}", INSPECTOR_HEADER: quote(scenario)}
    return httpx.AsyncClient(
        base_url=httpx.URL(scheme="http", host=host, port=port, path=path),
        headers=headers,
        timeout=_SILENCE_SECONDS,
        trust_env=False,
        verify=False,  # plain HTTP, so it needn't load certificates
    )


async def run(call: Call, session: Session, wanted: Run, scenario: str, *, look: bool) -> None:
    """With `look`, it lists the turns first, as a client must after a `run` with no response."""
    async with _client(call, session, wanted.generation, scenario) as http:
        try:
            if look:
                await http.get("turns")
            response = await http.post("run", json={"goal": wanted.goal})
        except httpx.TransportError:
            detail = "The `run` request got no response. Select its row to see why."
            raise Problem("internal", detail) from None
    if response.is_error:
        detail = f"The `run` request got status {response.status_code}. Select its row to see why."
        raise Problem("internal", detail, status=response.status_code)


async def follow(call: Call, session: Session, generation: int, scenario: str, cursor: int) -> None:
    """Reads the events after `cursor` up to a result or a question, resuming when it is cut."""
    client = _client(call, session, generation, scenario)
    with suppress(TimeoutError):
        async with asyncio.timeout(_FOLLOWING_SECONDS), client as http:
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
