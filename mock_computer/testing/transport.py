"""An httpx transport that reaches the server whatever a test has patched.

respx, pytest-httpx and vcrpy replace httpx's transport or httpcore's pool, and pytest-socket
the `socket` module's class. This one has a pool of its own, on the C module beneath that class.
"""

import _socket
import selectors
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Lock

import httpcore
import httpx

_HTTPCORE_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException)


def wait_for(sock: _socket.socket, event: int, timeout: float | None) -> bool:
    """Whether the socket became ready. Under gevent, other greenlets run meanwhile."""
    with selectors.DefaultSelector() as selector:
        selector.register(sock, event)
        return bool(selector.select(timeout))


class DirectTransport(httpx.BaseTransport):
    def __init__(self) -> None:
        self._lock = Lock()
        self._connections: set[httpcore.HTTP11Connection] = set()
        self._idle: list[httpcore.HTTP11Connection] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        if url.scheme != "http":
            return self._ordinary.handle_request(request)
        asked = httpcore.Request(
            request.method,
            httpcore.URL(scheme=b"http", host=url.raw_host, port=url.port, target=url.raw_path),
            headers=request.headers.raw,
            content=request.stream,
            extensions=request.extensions,
        )
        with _as_httpx_errors(request):
            connection = self._take(asked)
            try:
                answer = connection.handle_request(asked)
            except BaseException:
                self.release(connection)
                raise
        return httpx.Response(
            answer.status,
            headers=answer.headers,
            stream=_Body(self, connection, request, answer),
            extensions=answer.extensions,
        )

    def release(self, connection: httpcore.HTTP11Connection) -> None:
        with self._lock:
            if connection.is_idle():
                self._idle.append(connection)
            else:
                self._connections.discard(connection)

    def close(self) -> None:
        with self._lock:
            connections, self._connections, self._idle = self._connections, set(), []
        for connection in connections:
            connection.close()
        if "_ordinary" in vars(self):
            self._ordinary.close()

    @cached_property
    def _ordinary(self) -> httpx.HTTPTransport:
        """For a server behind TLS. Only this one reads the machine's certificates."""
        return httpx.HTTPTransport()

    def _take(self, request: httpcore.Request) -> httpcore.HTTP11Connection:
        origin = request.url.origin
        with self._lock:
            for connection in [idle for idle in self._idle if idle.can_handle_request(origin)]:
                self._idle.remove(connection)
                if not connection.has_expired():
                    return connection
                self._connections.remove(connection)
                connection.close()
        timeout = request.extensions.get("timeout", {}).get("connect")
        connection = httpcore.HTTP11Connection(origin, _Stream(_connect(origin, timeout)))
        with self._lock:
            self._connections.add(connection)
        return connection


class _Body(httpx.SyncByteStream):
    def __init__(
        self,
        transport: DirectTransport,
        connection: httpcore.HTTP11Connection,
        request: httpx.Request,
        answer: httpcore.Response,
    ) -> None:
        self._transport, self._connection = transport, connection
        self._request, self._answer = request, answer

    def __iter__(self) -> Iterator[bytes]:
        with _as_httpx_errors(self._request):
            yield from self._answer.iter_stream()

    def close(self) -> None:
        self._answer.close()
        self._transport.release(self._connection)


class _Stream(httpcore.NetworkStream):
    def __init__(self, sock: _socket.socket) -> None:
        self._socket = sock

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        try:
            while True:
                with suppress(BlockingIOError):
                    return self._socket.recv(max_bytes)
                if not wait_for(self._socket, selectors.EVENT_READ, timeout):
                    raise httpcore.ReadTimeout("timed out")
        except OSError as error:
            raise httpcore.ReadError(error) from error

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        rest = memoryview(buffer)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                if not wait_for(self._socket, selectors.EVENT_WRITE, timeout):
                    raise httpcore.WriteTimeout("timed out") from None
            except OSError as error:
                raise httpcore.WriteError(error) from error

    def close(self) -> None:
        self._socket.close()

    def get_extra_info(self, info: str) -> object:
        if info == "is_readable":  # of an idle connection: the server has closed it
            return wait_for(self._socket, selectors.EVENT_READ, 0)
        return self._socket if info == "socket" else None


def _connect(origin: httpcore.Origin, timeout: float | None) -> _socket.socket:
    try:
        *others, last = _socket.getaddrinfo(origin.host, origin.port, 0, _socket.SOCK_STREAM)
        for family, *_, address in others:
            with suppress(OSError):
                return _connected(family, address, timeout)
        return _connected(last[0], last[-1], timeout)
    except TimeoutError as error:
        raise httpcore.ConnectTimeout(error) from error
    except OSError as error:
        raise httpcore.ConnectError(error) from error


def _connected(family: int, address: tuple[object, ...], timeout: float | None) -> _socket.socket:
    sock = _socket.socket(family, _socket.SOCK_STREAM)
    try:
        sock.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        sock.settimeout(timeout)
        sock.connect(address)
        sock.setblocking(False)
    except BaseException:
        sock.close()
        raise
    return sock


@contextmanager
def _as_httpx_errors(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except _HTTPCORE_ERRORS as error:  # httpx has a class of the same name for each
        raise getattr(httpx, type(error).__name__)(str(error), request=request) from error
