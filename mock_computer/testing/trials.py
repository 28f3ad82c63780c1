"""What stands behind the pytest fixture: a project for each test, and the verdict on it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from mock_computer.harness.audit import Finding
from mock_computer.server import StartError
from mock_computer.testing.admin import AdminError
from mock_computer.testing.client import MockComputer, Project
from mock_computer.testing.verdict import describe, errors_in


class Trial:
    """One test's use of a project. A shared one has a past, which isn't this test's doing."""

    def __init__(self, project: Project, *, audited: bool, shared: bool) -> None:
        self.project = project
        self._audited = audited
        self._shared = shared
        self._earlier_errors = len(errors_in(project.audit())) if shared else 0
        self._earlier_requests = self._internal("trace")["count"] if shared else 0

    def audit_errors(self) -> str:
        errors: list[Finding] = []
        with suppress(AdminError):  # the test deleted its project
            errors = errors_in(self.project.audit()) if self._audited else []
        return "\n".join(map(describe, errors[self._earlier_errors :]))

    def timeline(self) -> str:
        try:
            return str(self._internal(f"timeline?after={self._earlier_requests}")["text"])
        except AdminError as error:
            return str(error)

    def end(self) -> None:
        self.project._close()
        if not self._shared:
            with suppress(AdminError):
                self.project.delete()

    def _internal(self, path: str) -> dict[str, object]:
        return dict(self.project._admin.call("GET", f"/internal/projects/{self.project.id}/{path}"))


class Trials:
    """One server per worker, or else the one that `run` or `sweep` has started."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        url, self._shared_id = map(os.environ.get, ("MOCK_COMPUTER_URL", "MOCK_COMPUTER_PROJECT"))
        if not (url and self._shared_id):
            self._shared_id = None
            self._server = MockComputer(folders)
        elif int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1:
            pytest.fail(
                "Under `mock-computer run` or `sweep` all tests share one project, so they can't "
                "run in parallel. Add `-n 0`, and use `sweep --jobs` for speed.",
                pytrace=False,
            )
        else:
            self._server = MockComputer.connect(url)

    def begin(self, options: dict[str, object]) -> Trial:
        audited = bool(options.pop("audit", True))
        try:
            project = self._renewed(options) if self._shared_id else self._server.project(**options)
        except (AdminError, StartError) as error:
            raise pytest.fail.Exception(f"mock-computer: {error}", pytrace=False) from None
        return Trial(project, audited=audited, shared=bool(self._shared_id))

    def close(self) -> None:
        self._server.stop()

    def _renewed(self, options: dict[str, object]) -> Project:
        admin, path = self._server._open(), f"/internal/projects/{self._shared_id}/renew"
        body = {"options": options, "scenarios": [str(path.resolve()) for path in self._folders]}
        return Project(admin, admin.call("POST", path, json=body))
