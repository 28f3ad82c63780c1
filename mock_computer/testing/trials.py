"""What stands behind the pytest fixture: a project for each test, and the verdict on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import httpx
import pytest

from mock_computer.testing.admin import Admin, AdminError
from mock_computer.testing.client import Project
from mock_computer.testing.server_process import ServerProcess, ServerProcessError
from mock_computer.testing.verdict import describe, errors_in

if TYPE_CHECKING:
    from mock_computer.harness.audit.findings import Finding


class Trial:
    """One test's use of a project. A shared one has a past, which isn't this test's doing."""

    def __init__(
        self, project: Project, server: ServerProcess | None, *, audited: bool, shared: bool
    ) -> None:
        self.project = project
        self._server = server
        self._audited = audited
        self._shared = shared
        self._told = project.audit() if shared else []

    def check_audit(self) -> None:
        """Fails the test on errors that it hasn't been told of."""
        try:
            self._fail_on_errors()
        except httpx.TransportError as error:
            raise _failure(f"The server is gone, and the audit with it: {error}") from None

    def sections(self) -> list[tuple[str, str]]:
        """For the report of a failure. It never raises, since that would end the whole run."""
        texts = {}
        with suppress(AdminError, httpx.TransportError):
            timeline = self.project.timeline()
            findings = self._untold()  # any of which may explain the failure
            self._told += findings
            texts = {"timeline": timeline, "audit": "\n".join(map(describe, findings))}
        if self._server and "Traceback" in (output := self._server.take_output()):
            texts["server"] = output
        return [(f"mock-computer {name}", text) for name, text in texts.items() if text]

    def end(self) -> None:
        """Also audits the fixtures that have cleaned up. One of them may have killed the server."""
        try:
            with suppress(httpx.TransportError):
                self._fail_on_errors()
        finally:
            self.project.http.close()
            if not self._shared:
                with suppress(AdminError, httpx.TransportError):
                    self.project.delete()

    def _fail_on_errors(self) -> None:
        if errors := errors_in(self._untold()) if self._audited else []:
            self._told += errors
            listed = "\n".join(map(describe, errors))
            pytest.fail(f"mock-computer's audit of the client found errors:\n{listed}", False)

    def _untold(self) -> list[Finding]:
        try:
            return [finding for finding in self.project.audit() if finding not in self._told]
        except AdminError:  # the test deleted its project
            return []


class Trials:
    """A server process per worker, or else the server that `run` or `sweep` has started."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._cleanup = ExitStack()
        self._server: ServerProcess | None = None
        url = os.environ.get("MOCK_COMPUTER_URL", "")
        self._shared_id = url and os.environ.get("MOCK_COMPUTER_PROJECT")
        if self._shared_id and int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1:
            raise _failure(
                "Under `run` or `sweep` all tests share one project, so they can't run in "
                "parallel. Add `-n 0`, and use `sweep --jobs` for speed."
            )
        self._connect(url if self._shared_id else self._start_server())

    def begin(self, options: dict[str, object]) -> Trial:
        if self._server:
            self._server.take_output()  # which belongs to earlier tests
            if self._server.has_ended():  # some suites kill all children after each test
                self.close()
                self._connect(self._start_server())
        audited = bool(options.pop("audit", True))
        try:
            if self._shared_id:
                folders = [str(path.resolve()) for path in self._folders]
                body = {"options": options, "scenarios": folders}
                info = self._admin.internal("POST", self._shared_id, "renew", json=body)
            else:
                info = self._admin.call("POST", "/projects", json=options)
        except AdminError as error:
            raise _failure(error) from None
        project = Project(self._admin, info)
        return Trial(project, self._server, audited=audited, shared=bool(self._shared_id))

    def close(self) -> None:
        self._cleanup.close()

    def _connect(self, url: str) -> None:
        self._admin = Admin(url)
        self._cleanup.callback(self._admin.close)

    def _start_server(self) -> str:
        try:
            self._server = ServerProcess([f"--scenarios={folder}" for folder in self._folders])
        except ServerProcessError as error:
            raise _failure(error) from None
        self._cleanup.callback(self._server.stop)
        return self._server.url


def _failure(reason: object) -> BaseException:
    return pytest.fail.Exception(f"mock-computer: {reason}", pytrace=False)
