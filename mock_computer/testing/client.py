"""Starting or joining a server from Python, and steering a project on it."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from mock_computer.start_error import check_platform
from mock_computer.testing.admin import Admin
from mock_computer.testing.environment import merged
from mock_computer.testing.turn import Timeout, Turn, TurnQueue

if TYPE_CHECKING:
    from mock_computer.findings import FindingJson
    from mock_computer.history.journal import JournaledRequest
    from mock_computer.settings import Settings
    from mock_computer.testing.server_process import ServerProcess

PathLike = str | os.PathLike[str]


class Project:
    """One isolated world on a server, with a Computer that is already bound."""

    def __init__(self, admin: Admin, info: dict[str, Any]) -> None:
        self._admin = admin
        self._http: httpx.Client | None = None
        self._supplied: dict[str, str] = {}
        self._turns = TurnQueue(self._call)
        self.id: str = info["id"]
        self.url: str = info["url"]
        self.endpoint: str = info["endpoint"]
        self.control_host: str = info["control_host"]
        self.api_key: str = info["api_key"]
        self.token: str = info["computer"]["token"]

    def __repr__(self) -> str:
        return f"<Project {self.id} at {self.url}>"

    @property
    def env(self) -> dict[str, str]:
        """Variables that point a child process at this project, as in `os.environ | env`."""
        self._supplied = self._supplied or self._call("GET", "/env")["variables"]
        return merged(self._supplied)

    @property
    def http(self) -> httpx.Client:
        """A client for the first Computer, with its `ct_` token."""
        if self._http is None or self._http.is_closed:
            self._http = self._admin.client(self.url, self.token)
        return self._http

    def add_scenario(self, name: str, text: str) -> None:
        """Adds or replaces a scenario, given as YAML or JSON."""
        self._call("PUT", f"/scenarios/{quote(name, safe='')}", content=text)

    def fault(self, operation: str, effect: str, **options: object) -> None:
        self._call("POST", "/faults", json={"operation": operation, "effect": effect, **options})

    def clear_faults(self, operation: str | None = None) -> None:
        """Disarms all rules, or those that were armed with exactly this operation."""
        chosen = {} if operation is None else {"operation": operation}
        self._call("DELETE", "/faults", params=chosen)

    def incident(self, kind: str, **options: object) -> None:
        self._call("POST", "/incidents", json={"kind": kind, **options})

    def open_gate(self, name: str) -> None:
        self._call("POST", f"/gates/{quote(name, safe='')}/open")

    def close_gate(self, name: str) -> None:
        self._call("POST", f"/gates/{quote(name, safe='')}/close")

    def advance(self, by: str | float | timedelta) -> str:
        """Moves the clock, by `"90s"` or a number of seconds. Returns the new time."""
        amount = by.total_seconds() if isinstance(by, timedelta) else by
        now: str = self._call("POST", "/clock/advance", json={"by": amount}, timeout=None)["now"]
        return now

    def journal(
        self,
        *,
        operation: str | None = None,
        session: str | None = None,
        count: int | None = None,
        timeout: str | float | None = None,
        full: bool = False,
    ) -> list[JournaledRequest]:
        """The requests so far, oldest first. With `count`, waits for that many until `timeout`."""
        filters = {"operation": operation, "session": session, "count": count, "timeout": timeout}
        given = {name: value for name, value in filters.items() if value is not None}
        page = self._call("GET", "/journal", params=given | {"full": full}, timeout=None)
        return list(page["requests"])

    def timeline(self) -> str:
        """The latest requests and events as lines of text, and what each turn is waiting for."""
        text: str = self._call("GET", "/timeline")["text"]
        return text

    def turns(self, *, session: str | None = None) -> list[Turn]:
        """One for each run that was accepted so far, oldest first."""
        listed = self._call("GET", "/turns", params={"session": session or ""})["turns"]
        return [Turn(self._call, info) for info in listed]

    def next_turn(self, *, session: str | None = None, timeout: Timeout = "5s") -> Turn:
        """Each call gives the next run, or raises TimeoutError with the timeline."""
        queue, name = self._turns, session or ""
        while not (turn := queue.take(name, queue.wait(name, timeout))):
            pass
        return turn

    async def next_turn_async(self, *, session: str | None = None, timeout: Timeout = "5s") -> Turn:
        """`next_turn`, while the event loop goes on."""
        queue, name = self._turns, session or ""
        while not (turn := queue.take(name, await asyncio.to_thread(queue.wait, name, timeout))):
            pass
        return turn

    def store_read(self, path: str, *, computer_id: str | None = None) -> bytes:
        """From the artifact store of the first Computer, or of the one that is named."""
        content: bytes = self._call("GET", _in_store(path, computer_id), raw=True)
        return content

    def store_write(
        self, path: str, content: bytes | str, *, computer_id: str | None = None
    ) -> None:
        self._call("PUT", _in_store(path, computer_id), content=content)

    def audit(self) -> list[FindingJson]:
        return list(self._call("GET", "/audit")["findings"])

    def delete(self) -> None:
        """Ends its streams and processes, and removes its files."""
        if self._http:
            self._http.close()
        self._call("DELETE", "")

    def _call(self, method: str, path: str, **arguments: Any) -> Any:
        return self._admin.call(method, f"/projects/{self.id}{path}", **arguments)


def _in_store(path: str, computer_id: str | None) -> str:
    segment = quote(path, safe="").replace(".", "%2E")  # or httpx would resolve `..`
    return f"/store/{segment}?computer_id={quote(computer_id or '', safe='')}"


class MockComputer:
    """A server in a child process, on a free port. It runs inside the `with` block.

    `options` are the defaults for its projects, such as `clock="manual"`.
    """

    def __init__(
        self,
        scenarios: PathLike | Sequence[PathLike] = (),
        *,
        port: int = 0,
        data_dir: PathLike | None = None,
        api_key: str | None = None,
        allow_origin: str | Sequence[str] = (),
        no_shell: bool = False,
        isolate: bool = False,
        unconfined: bool = False,
        **options: object,
    ) -> None:
        from mock_computer.domain.options import ProjectConfig
        from mock_computer.settings import Settings, checked_key, checked_origin

        paths = [scenarios] if isinstance(scenarios, str | os.PathLike) else scenarios
        origins = [allow_origin] if isinstance(allow_origin, str) else allow_origin
        self._settings = Settings(
            port=port,
            scenarios=tuple(map(Path, paths)),
            data_dir=None if data_dir is None else Path(data_dir),
            api_key=None if api_key is None else checked_key(api_key),
            allow_origin=tuple(map(checked_origin, origins)),
            no_shell=no_shell,
            isolate=isolate,
            unconfined=unconfined,
            options=ProjectConfig.model_validate(options),
        )
        self._joined: str | None = None
        self._url: str | None = None
        self._server: ServerProcess | None = None
        self._admin: Admin | None = None

    @classmethod
    def connect(cls, url: str, *, api_key: str | None = None) -> Self:
        """Joins a server that is running already. Stopping only lets go of it."""
        with closing(Admin(url, api_key)) as admin:
            admin.call("GET", "/health")
        joined = cls(api_key=api_key)
        joined._joined = url
        return joined.start()

    @property
    def url(self) -> str:
        """Where it listens, or last did."""
        return self._url or self._running().url

    def project(self, **options: object) -> Project:
        """Makes a new project."""
        admin = self._running()
        return Project(admin, admin.call("POST", "/projects", json=options))

    def start(self) -> Self:
        if self._admin is None:
            from mock_computer.settings import key_from_environment

            url, key = self._joined, self._settings.api_key or key_from_environment()
            if url is None:
                check_platform()
                self._server = _launch(replace(self._settings, api_key=key))
                url, key = self._server.url, self._server.api_key
            self._admin = Admin(url, key)
            self._url = self._admin.url
        return self

    def stop(self) -> None:
        if self._admin:
            self._admin.close()
        if self._server:
            self._server.stop()
            if "Traceback" in (output := self._server.take_output()):
                logging.getLogger("mock_computer").error("The server's log:\n%s", output)
        self._admin = self._server = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _running(self) -> Admin:
        if self._admin is None:
            raise RuntimeError("This MockComputer isn't running. Use `with`, or call `start()`.")
        return self._admin


def _launch(settings: Settings) -> ServerProcess:
    from mock_computer.settings import as_flags
    from mock_computer.testing.server_process import ServerProcess

    flags = [f"--port={settings.port}", *as_flags(settings)]
    flags += [f"--data-dir={settings.data_dir}"] if settings.data_dir else []
    flags += (f"--allow-origin={origin}" for origin in settings.allow_origin)
    return ServerProcess(flags, settings.api_key)
