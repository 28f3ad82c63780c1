"""What stands behind the pytest fixture: a server, a project for each test, and its verdict."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
import pytest

from mock_computer.findings import FindingJson, errors_in
from mock_computer.start_error import StartError, check_platform
from mock_computer.testing.admin import Admin, AdminError
from mock_computer.testing.client import Project
from mock_computer.testing.environment import replaced_keys

if TYPE_CHECKING:
    from mock_computer.testing.server_process import ServerProcess

_LONGEST_NAME = 1000
_LONGEST_ERROR = 1000
_BEST_TO_WORST = ("passed", "skipped", "failed", "error")


class AuditFailure(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    """Fails a test, without counting as the test's own outcome."""

    def __init__(self, message: str, findings: Sequence[FindingJson] = ()) -> None:
        super().__init__(message, pytrace=False)
        self.findings = findings


class ProjectUse:
    """One test's use of a project."""

    def __init__(self, suite: SuiteServer, project: Project, *, audited: bool) -> None:
        self.project = project
        self.warnings: dict[str, str] = {}  # the first of each rule, for the end of the run
        self._suite = suite
        self._audited = audited
        self._shown: set[str] = set()  # the texts of the findings that a report has shown
        self._outcome = "passed"
        self._error: str | None = None
        self._has_failed = False  # also because of the audit
        self._real_keys = pytest.MonkeyPatch()
        if not suite.is_hosted:  # or `run` has replaced them already
            for name, key in replaced_keys(project.api_key).items():
                self._real_keys.setenv(name, key)

    def note(self, report: pytest.TestReport, error: BaseException | None) -> None:
        """Takes the report of a phase or a subtest. The worst one is the test's outcome."""
        if isinstance(error, AuditFailure):
            self._shown.update(finding["text"] for finding in error.findings)
        elif not report.passed:
            is_assertion = isinstance(error, AssertionError | pytest.fail.Exception | None)
            outcome = "skipped" if report.skipped else "failed" if is_assertion else "error"
            if _BEST_TO_WORST.index(outcome) > _BEST_TO_WORST.index(self._outcome):
                self._outcome = outcome
                self._error = _summary(report, error) if report.failed else None
        if report.failed:
            self._has_failed = True
            report.sections += self._explanation()

    def check_audit(self, *, is_over: bool) -> None:
        """Fails the test on errors that no report has shown yet.

        A fault counts as unused only when the test is over, since a teardown may still meet it.
        """
        try:
            findings = self._unshown(passed=is_over and self._outcome == "passed")
        except (AdminError, httpx.TransportError) as error:
            if self._has_failed:
                return
            raise AuditFailure(f"The server is gone, and the audit with it: {error}") from None
        if not self._audited:
            return
        if is_over and not self._suite.is_hosted:  # `run` lists them by itself
            for finding in findings:
                if finding["severity"] == "warning":
                    self.warnings.setdefault(finding["rule"], finding["text"])
        if errors := errors_in(findings):
            listed = "\n".join(error["text"] for error in errors)
            message = f"mock-computer's audit of the client found errors:\n{listed}"
            raise AuditFailure(message, errors)

    def release(self) -> None:
        """Ends the project's streams, which another fixture's teardown may be waiting for."""
        self._real_keys.undo()
        self.project.http.close()
        if not self._suite.reused_id:
            with suppress(AdminError, httpx.TransportError):  # `check_audit` tells of a dead server
                self.project.delete()

    def send_report(self, output: Mapping[str, str | None]) -> None:
        if self._suite.process:  # nobody else looks at this server
            return
        fields = {"outcome": self._outcome, "error": self._error, **output}
        report = {name: text and _encodable(text) for name, text in fields.items()}
        with suppress(AdminError, httpx.TransportError):
            self._suite.admin.call("POST", f"/projects/{self.project.id}/verdict", json=report)

    def _explanation(self) -> list[tuple[str, str]]:
        """Sections for the report of a failure. An exception here would end the whole run."""
        texts = {}
        with suppress(AdminError, httpx.TransportError):
            texts["timeline"] = self.project.timeline()
        with suppress(AdminError, httpx.TransportError):
            findings = [finding["text"] for finding in self._unshown(passed=False)]
            self._shown.update(findings)
            texts["audit"] = "\n".join(findings)
        if self._suite.process and "Traceback" in (output := self._suite.process.take_output()):
            texts["server"] = output
        return [(f"mock-computer {name}", text) for name, text in texts.items() if text]

    def _unshown(self, *, passed: bool) -> list[FindingJson]:
        path = f"/projects/{self.project.id}/review"
        findings = self._suite.admin.call("GET", path, params={"passed": passed})["findings"]
        return [finding for finding in findings if finding["text"] not in self._shown]


class SuiteServer:
    """The server that MOCK_COMPUTER_URL names, or else a new one for this pytest process."""

    def __init__(self, folders: Sequence[Path], shell_settings: Sequence[str]) -> None:
        self._flags = [
            "--for-tests",
            *(f"--scenarios={folder}" for folder in folders),
            *(f"--{name.replace('_', '-')}" for name in shell_settings),
        ]
        self._api_key = os.environ.get("MOCK_COMPUTER_API_KEY") or None
        self._cleanup = ExitStack()
        self.process: ServerProcess | None = None
        url = os.environ.get("MOCK_COMPUTER_URL")
        given_id = url and os.environ.get("MOCK_COMPUTER_PROJECT")
        self.is_hosted = bool(url) and "MOCK_COMPUTER_SCRATCH" in os.environ
        in_parallel = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1
        # Where it can, each test gets the given project anew, so that the environment stays true.
        self.reused_id = None if in_parallel else given_id
        self._is_explored = "MOCK_COMPUTER_EXPLORING" in os.environ
        self._is_taken = False  # the reused project, by a test
        self._connect(url or self._start_server())
        if url and folders:
            self._call("/scenario-folders", {"paths": [str(path.resolve()) for path in folders]})
        if url and shell_settings:
            self._call("/shell-requirements", dict.fromkeys(shell_settings, True))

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
        """Or `explore` would judge the project's next user by the last test's name and verdict."""
        if self._is_taken and self._is_explored:
            self._is_taken = False
            with suppress(AdminError, httpx.TransportError):
                self.admin.call("POST", f"/internal/projects/{self.reused_id}/renew", json={})

    def close(self) -> None:
        self._cleanup.close()

    def _call(self, path: str, body: Mapping[str, object]) -> Any:
        try:
            return self.admin.call("POST", path, json=body)
        except AdminError as error:
            raise _failure(error) from None
        except httpx.TransportError as error:
            hint = "" if self.process else " Start it, or unset MOCK_COMPUTER_URL."
            raise _failure(f"No server responds at {self.admin.url}: {error}.{hint}") from None

    def _connect(self, url: str) -> None:
        self.admin = Admin(url, self._api_key)
        self._cleanup.callback(self.admin.close)

    def _start_server(self) -> str:
        try:
            check_platform()
            from mock_computer.testing.server_process import ServerProcess

            self.process = ServerProcess(self._flags, self._api_key)
        except StartError as error:
            raise _failure(error) from None
        self._cleanup.callback(self.process.stop)
        self._api_key = self.process.api_key
        return self.process.url


def _failure(reason: object) -> BaseException:
    return pytest.fail.Exception(f"mock-computer: {reason}", pytrace=False)


def _summary(report: pytest.TestReport, error: BaseException | None) -> str:
    """The line that ends a traceback, such as `KeyError: 'id'`."""
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    text = crash or (repr(error) if error else report.longreprtext)
    return text.strip().partition("\n")[0][:_LONGEST_ERROR]


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
