"""The fixture's trials, on a server in a process of its own."""

from contextlib import suppress

import httpx

from mock_computer.testing.admin import Admin
from mock_computer.testing.server_process import ServerProcess, ServerProcessError
from mock_computer.testing.trials import Trial, Trials, _failure


class ProcessTrials(Trials):
    _server: ServerProcess | None = None

    def begin(self, options: dict[str, object]) -> Trial:
        if self._server:
            self._server.take_output()  # which belongs to earlier tests
            if self._server.has_ended():  # some suites kill all children after each test
                self.close()
                self._admin = Admin(self._start_server())
                self._cleanup.callback(self._admin.close)
        return super().begin(options)

    def audit_errors(self, trial: Trial) -> str:
        try:
            return trial.audit_errors()
        except httpx.TransportError as error:
            raise _failure(f"The server is gone, and the audit with it: {error}") from None

    def sections(self, trial: Trial) -> list[tuple[str, str]]:
        """It never raises, since that would end the whole run."""
        sections = []
        with suppress(httpx.TransportError):
            sections += trial.sections()
        if self._server and "Traceback" in (output := self._server.take_output()):
            sections.append(("mock-computer server", output))
        return sections

    def _start_server(self) -> str:
        try:
            self._server = ServerProcess([f"--scenarios={folder}" for folder in self._folders])
        except ServerProcessError as error:
            raise _failure(error) from None
        self._cleanup.callback(self._server.stop)
        return self._server.url
