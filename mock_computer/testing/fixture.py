"""What stands behind the pytest fixture: a project for each test, and the verdict on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
import pytest

from mock_computer.findings import FindingJson, errors_in
from mock_computer.start_error import StartError, check_platform
from mock_computer.testing.admin import Admin, AdminError
from mock_computer.testing.client import Project

if TYPE_CHECKING:
    from mock_computer.testing.server_process import ServerProcess


_LONGEST_NAME = 1000
_LONGEST_OUTPUT = 100_000


class ProjectUse:
    """One test's use of a project."""

    def __init__(self, suite: SuiteServer, project: Project, *, audited: bool) -> None:
        self.project = project
        self._suite = suite
        self._audited = audited
        self._told: list[FindingJson] = []
        self._outcome: str | None = None  # the test's own, whatever the audit makes of it
        self._output: str | None = None

    def note_outcome(self, error: BaseException | None, output: str | None) -> None:
        is_assertion = isinstance(error, AssertionError | pytest.fail.Exception)
        self._outcome = self._outcome or (
            "failed" if is_assertion else "error" if error else "passed"
        )
        self._output = output if output is None or len(output) < _LONGEST_OUTPUT else None

    def check_audit(self) -> None:
        """After a test that has passed. Fails it on errors that it hasn't been told of."""
        self._outcome = "passed"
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
            texts = {"timeline": timeline, "audit": "\n".join(f["text"] for f in findings)}
        if self._suite.process and "Traceback" in (output := self._suite.process.take_output()):
            texts["server"] = output
        return [(f"mock-computer {name}", text) for name, text in texts.items() if text]

    def end(self) -> None:
        """Also audits the fixtures that have cleaned up. One of them may have killed the server."""
        try:
            with suppress(httpx.TransportError):
                self._fail_on_errors()
        finally:
            self.project.http.close()
            with suppress(AdminError, httpx.TransportError):
                if not self._suite.process:
                    report = {"outcome": self._outcome or "error", "output": self._output}
                    self._suite.admin.call(
                        "POST", f"/projects/{self.project.id}/verdict", json=report
                    )
            if not self._suite.reused_id:
                with suppress(AdminError, httpx.TransportError):
                    self.project.delete()

    def _fail_on_errors(self) -> None:
        if errors := errors_in(self._untold()) if self._audited else []:
            self._told += errors
            listed = "\n".join(error["text"] for error in errors)
            pytest.fail(f"mock-computer's audit of the client found errors:\n{listed}", False)

    def _untold(self) -> list[FindingJson]:
        try:
            return [finding for finding in self.project.audit() if finding not in self._told]
        except AdminError:  # the test deleted its project
            return []


class SuiteServer:
    """A server process per worker, or else the one that `run` or `explore` has started."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._cleanup = ExitStack()
        self.process: ServerProcess | None = None
        url = os.environ.get("MOCK_COMPUTER_URL", "")
        given_id = url and os.environ.get("MOCK_COMPUTER_PROJECT")
        in_parallel = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1
        # Where it can, each test gets the given project anew, so that the environment stays true.
        self.reused_id = None if in_parallel else given_id
        self._is_explored = "MOCK_COMPUTER_EXPLORING" in os.environ
        self._is_taken = False  # the reused project, by a test
        self._connect(url if given_id else self._start_server())
        if given_id and folders:
            self._call("/scenario-folders", {"paths": [str(path.resolve()) for path in folders]})

    def begin(self, name: str, options: dict[str, object]) -> ProjectUse:
        if self.process:
            self.process.take_output()  # which belongs to earlier tests
            if self.process.has_ended():  # some suites kill all children after each test
                self.close()
                self._connect(self._start_server())
        audited = bool(options.pop("audit", True))
        path = f"/internal/projects/{self.reused_id}/renew" if self.reused_id else "/projects"
        info = self._call(path, {"name": name[-_LONGEST_NAME:], **options})
        self._is_taken = bool(self.reused_id)
        return ProjectUse(self, Project(self.admin, info), audited=audited)

    def release_project(self) -> None:
        """Or `explore` would judge whoever uses it next by the last test's name and verdict."""
        if self._is_taken and self._is_explored:
            self._is_taken = False
            with suppress(AdminError, httpx.TransportError):
                self.admin.call("POST", f"/internal/projects/{self.reused_id}/renew", json={})

    def close(self) -> None:
        self._cleanup.close()

    def _call(self, path: str, body: dict[str, object]) -> Any:
        try:
            return self.admin.call("POST", path, json=body)
        except AdminError as error:
            raise _failure(error) from None

    def _connect(self, url: str) -> None:
        self.admin = Admin(url)
        self._cleanup.callback(self.admin.close)

    def _start_server(self) -> str:
        try:
            check_platform()
            from mock_computer.testing.server_process import ServerProcess

            self.process = ServerProcess([f"--scenarios={folder}" for folder in self._folders])
        except StartError as error:
            raise _failure(error) from None
        self._cleanup.callback(self.process.stop)
        return self.process.url


def _failure(reason: object) -> BaseException:
    return pytest.fail.Exception(f"mock-computer: {reason}", pytrace=False)
