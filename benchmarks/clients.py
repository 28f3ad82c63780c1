"""Light clients, so that a figure is mostly the server's."""

import asyncio
import http.client
import json
import socket
import time
from typing import Any, Self

import uvloop

CONNECTIONS = 16


class Client:
    """One kept-alive connection."""

    def __init__(self, port: int, token: str = "ct_local") -> None:
        self.port = port
        self.token = token
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def call(self, method: str, path: str, body: object = None) -> bytes:
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self._connection.request(method, path, content, {"X-Pine-Auth": self.token})
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {answer!r}")
        return answer

    def json(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.call(method, path, body))


def request(method: str, path: str, token: str = "ct_local", body: object = None) -> bytes:
    content = "" if body is None else json.dumps(body)
    fields = f"Host: 127.0.0.1\r\nX-Pine-Auth: {token}\r\nContent-Length: {len(content)}"
    kind = "Content-Type: application/json\r\n" if content else ""
    return f"{method} {path} HTTP/1.1\r\n{kind}{fields}\r\n\r\n{content}".encode()


def seconds_to_drain(port: int, message: bytes, events: int) -> float:
    """The time to receive a whole stream, which must have that many events at least."""
    received = bytearray()
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        began = time.perf_counter()
        connection.sendall(message)
        while not received.endswith(b"\r\n0\r\n\r\n"):
            if not (chunk := connection.recv(1 << 20)):
                break
            received += chunk
        seconds = time.perf_counter() - began
    if received.count(b"data: ") < events:
        raise RuntimeError(f"The stream was short: {bytes(received[:300])!r}")
    return seconds


def answers_per_second(port: int, message: bytes, seconds: float) -> float:
    """Each of a fixed number of connections sends its next request on getting an answer."""

    async def ask(deadline: float) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        count = 0
        while time.perf_counter() < deadline:
            writer.write(message)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if not head.startswith(b"http/1.1 200"):
                raise RuntimeError(f"Refused: {head!r}")
            if length := head.partition(b"content-length:")[2].partition(b"\r")[0]:
                await reader.readexactly(int(length))
            else:
                await reader.readuntil(b"0\r\n\r\n")
            count += 1
        writer.close()
        return count

    async def load() -> float:
        began = time.perf_counter()
        counts = await asyncio.gather(*(ask(began + seconds) for _ in range(CONNECTIONS)))
        return sum(counts) / (time.perf_counter() - began)

    return uvloop.run(load())
