"""Runs `serve` as a child process, where a test's patches can't reach it.

Tests also patch `subprocess`, `os` and `socket`, so this module uses the C modules beneath them.
"""

import _socket
import json
import os
import posix
import re
import selectors
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from mock_computer.runtime.descriptors import fill_standard_streams
from mock_computer.start_error import StartError
from mock_computer.testing.transport import wait_for

_START_SECONDS = 120
_STOP_SECONDS = 30
_GREETING = re.compile(r" is listening on (\S+)\n(?:  Key, made up for this start: (\S+)\n)?")
# These describe the machine. Any other MOCK_COMPUTER_ variable is meant for another server.
_INHERITED = ("MOCK_COMPUTER_ISOLATE", "MOCK_COMPUTER_NO_SHELL", "MOCK_COMPUTER_UNCONFINED")
# It must import the same packages as this process, however that came to find them.
_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(input()); "
    "from mock_computer.cli import main; main()"
)


class ServerProcess:
    def __init__(self, flags: Sequence[str], api_key: str | None) -> None:
        """Returns once it listens. Raises StartError, with what the server said."""
        fill_standard_streams()
        # The server lives while this end of its standard input is open, which no kill outlasts.
        self._lifeline, stdin = _socket.socketpair()
        os.register_at_fork(after_in_child=self._lifeline.close)
        self._output, stdout = _socket.socketpair()
        for end in (stdin, stdout):
            end.setblocking(True)  # whatever default timeout the tests have set
        self._unread = b""
        self._ended = False
        serve = ["serve", "--port=0", "--quiet", "--until-stdin-closes", *flags]
        try:
            self._pid = posix.posix_spawn(
                sys.executable,
                [sys.executable, "-P", "-c", _PROGRAM, *serve],
                _environment(api_key),
                file_actions=[
                    (posix.POSIX_SPAWN_DUP2, end.fileno(), number)
                    for number, end in enumerate((stdin, stdout, stdout))
                ],
                setpgroup=0,  # or Ctrl-C would end it before the tests' cleanup, and inside pdb
            )
        finally:
            stdin.close()
            stdout.close()
        try:
            with suppress(OSError):  # it has died, and its output says why
                self._lifeline.sendall(json.dumps(sys.path, default=str).encode() + b"\n")
            self.url, made_up_key = self._await_greeting()
            self.api_key = api_key or made_up_key
        except BaseException:
            self.stop()
            raise

    def has_ended(self) -> bool:
        while self._receive(0):
            pass
        return self._ended

    def take_output(self) -> str:
        """What it has printed since the last call."""
        self.has_ended()
        text, self._unread = self._unread.decode(errors="replace"), b""
        return text

    def stop(self) -> None:
        self._lifeline.close()
        while self._receive(_STOP_SECONDS):
            pass
        self._output.close()
        with suppress(ChildProcessError, ProcessLookupError):  # a test may reap all children
            if not self._ended:
                posix.kill(self._pid, signal.SIGKILL)
            posix.waitpid(self._pid, 0)

    def _await_greeting(self) -> tuple[str, str | None]:
        while not (found := _GREETING.search(self._unread.decode(errors="replace"))):
            if not self._receive(_START_SECONDS):
                said = self.take_output().strip().removeprefix("mock-computer: ")
                raise StartError(said or "The server didn't start, and said nothing.")
        return found[1], found[2]

    def _receive(self, timeout: float) -> bool:
        """Whether more output came."""
        if self._ended or not wait_for(self._output, selectors.EVENT_READ, timeout):
            return False
        received = self._output.recv(65536)
        self._unread += received
        self._ended = not received
        return not self._ended


def _environment(api_key: str | None) -> dict[str, str]:
    """The key is a variable, because `ps` shows a flag to every user."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or not name.startswith("MOCK_COMPUTER_")
    }
    return variables | ({"MOCK_COMPUTER_API_KEY": api_key} if api_key else {})
