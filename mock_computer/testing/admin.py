"""A connection to a server's admin API."""

from contextlib import closing
from typing import Any
from weakref import WeakSet

import httpx

from mock_computer.testing.transport import DirectTransport

# Above the longest that the server itself holds a request.
TIMEOUT = 30


class AdminError(Exception):
    """The admin API refused a call. `status` and `problem` are the HTTP status and the slug."""

    def __init__(self, detail: str, status: int, problem: str) -> None:
        super().__init__(detail)
        self.status = status
        self.problem = problem


class Admin:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._headers = _bearer(api_key)
        self._transport = DirectTransport()
        self._clients: WeakSet[httpx.Client] = WeakSet()

    def client(self, url: str, token: str | None) -> httpx.Client:
        """It is closed with this connection, if not before."""
        http = httpx.Client(
            base_url=url,
            headers=_bearer(token),
            timeout=TIMEOUT,
            transport=DirectTransport(),
            trust_env=False,
        )
        self._clients.add(http)
        return http

    def call(
        self,
        method: str,
        path: str,
        *,
        timeout: float | None = TIMEOUT,
        raw: bool = False,
        **arguments: Any,
    ) -> Any:
        """`arguments` are those of `httpx.Request`, such as `json` and `params`."""
        # No httpx.Client, which a test may have patched, and which logs each request.
        request = httpx.Request(
            method,
            f"{self.url}/__mock{path}",
            headers=self._headers | arguments.pop("headers", {}),
            extensions={"timeout": httpx.Timeout(timeout).as_dict()},
            **arguments,
        )
        with closing(self._transport.handle_request(request)) as response:
            response.read()
        if response.is_success:
            if raw:
                return response.content
            return response.json() if response.content else None
        if response.headers.get("content-type") != "application/problem+json":
            detail = f"{self.url} answered {response.status_code}. Is it a mock-computer server?"
            raise AdminError(detail, response.status_code, "")
        problem = response.json()
        slug = problem["type"].removeprefix("/errors/")
        raise AdminError(problem["detail"], response.status_code, slug)

    def close(self) -> None:
        self._transport.close()
        for http in self._clients:
            http.close()


def _bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}
