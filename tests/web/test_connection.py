import asyncio
import socket

import pytest
import uvloop

from mock_computer.web.connection import accepting


@pytest.mark.parametrize("rounds", range(5))  # of the loop, between the connecting and the stop
def test_a_connection_that_arrives_with_the_stop_is_not_served_after_it(rounds):
    served = []

    async def app(scope, receive, send):
        served.append(scope["path"])
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def main(listener, client):
        async with accepting(listener, app):
            client.connect(listener.getsockname())
            client.sendall(b"GET /late HTTP/1.1\r\nHost: localhost\r\n\r\n")
            for _ in range(rounds):
                await asyncio.sleep(0)
        served.clear()
        for _ in range(10):
            await asyncio.sleep(0)

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
        uvloop.run(main(listener, client))
    assert served == []
