"""What stands behind the pytest fixture: a project for each test, and the verdict on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from mock_computer.testing.admin import Admin, AdminError
from mock_computer.testing.client import Project
from mock_computer.testing.verdict import describe, errors_in

if TYPE_CHECKING:
    from mock_computer.harness.audit.findings import Finding


class Trial:
    """One test's use of a project. A shared one has a past, which isn't this test's doing."""

    def __init__(self, project: Project, *, audited: bool, shared: bool) -> None:
        self.project = project
        self._audited = audited
        self._shared = shared
        self._told = project.audit() if shared else []

    def audit_errors(self) -> str:
        errors = errors_in(self._untold()) if self._audited else []
        self._told += errors
        return "\n".join(map(describe, errors))

    def sections(self) -> list[tuple[str, str]]:
        """For the report of a failure, which any finding may explain."""
        try:
            timeline = self.project.timeline()
        except AdminError:
            return []
        findings = self._untold()
        self._told += findings
        texts = {"timeline": timeline, "audit": "\n".join(map(describe, findings))}
        return [(f"mock-computer {name}", text) for name, text in texts.items() if text]

    def end(self) -> None:
        if self._shared:
            self.project.http.close()
        else:
            with suppress(AdminError):
                self.project.delete()

    def _untold(self) -> list[Finding]:
        try:
            return [finding for finding in self.project.audit() if finding not in self._told]
        except AdminError:  # the test deleted its project
            return []


class Trials:
    """One server per worker, or else the one that `run` or `sweep` has started."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._cleanup = ExitStack()
        url = os.environ.get("MOCK_COMPUTER_URL", "")
        self._shared_id = url and os.environ.get("MOCK_COMPUTER_PROJECT")
        if self._shared_id and int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1:
            raise _failure(
                "Under `run` or `sweep` all tests share one project, so they can't run in "
                "parallel. Add `-n 0`, and use `sweep --jobs` for speed."
            )
        self._admin = Admin(url if self._shared_id else self._start_server())
        self._cleanup.callback(self._admin.close)

    def begin(self, options: dict[str, object]) -> Trial:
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
        return Trial(project, audited=audited, shared=bool(self._shared_id))

    def close(self) -> None:
        self._cleanup.close()

    def _start_server(self) -> str:
        # Imported here, so that each case of a sweep is spared loading a server.
        from mock_computer.server import StartError
        from mock_computer.settings import Settings
        from mock_computer.testing.background import BackgroundServer

        try:
            server = BackgroundServer(Settings(port=0, scenarios=tuple(self._folders)))
        except StartError as error:
            raise _failure(error) from None
        self._cleanup.callback(server.stop)
        return server.url


def _failure(reason: object) -> BaseException:
    return pytest.fail.Exception(f"mock-computer: {reason}", pytrace=False)
