"""A connection to a server's admin API."""

import ssl
from functools import cache
from typing import Any
from weakref import WeakSet

import httpx

# Above the longest that the server itself holds a request.
TIMEOUT = httpx.Timeout(30)


class AdminError(Exception):
    """The admin API refused a call. `status` and `problem` are the HTTP status and the slug."""

    def __init__(self, detail: str, status: int, problem: str) -> None:
        super().__init__(detail)
        self.status = status
        self.problem = problem


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # made once, since it costs more than a whole test's calls


class Admin:
    def __init__(self, url: str, api_key: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._clients: WeakSet[httpx.Client] = WeakSet()
        self._http = self.client(f"{self.url}/__mock", api_key)

    def client(self, url: str, token: str | None) -> httpx.Client:
        """It is closed with this connection, if not before."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        http = httpx.Client(
            base_url=url, headers=headers, timeout=TIMEOUT, verify=_tls(), trust_env=False
        )
        self._clients.add(http)
        return http

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._http.request(method, path, **arguments)
        if response.is_success:
            return response.json() if response.content else None
        if response.headers.get("content-type") != "application/problem+json":
            detail = f"{self.url} answered {response.status_code}. Is it a mock-computer server?"
            raise AdminError(detail, response.status_code, "")
        problem = response.json()
        slug = problem["type"].removeprefix("/errors/")
        raise AdminError(problem["detail"], response.status_code, slug)

    def internal(self, method: str, project_id: str, action: str, **arguments: Any) -> Any:
        """The undocumented routes that serve `run`, `sweep` and the pytest plugin."""
        return self.call(method, f"/internal/projects/{project_id}/{action}", **arguments)

    def close(self) -> None:
        for http in self._clients:
            http.close()
