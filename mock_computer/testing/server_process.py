"""`serve` as a child process, out of reach of what a test patches in its own.

It is started and heard through the C modules beneath `subprocess`, `os` and `socket`, which tests
patch too.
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

from mock_computer.start_error import StartError
from mock_computer.testing.transport import wait_for

_START_SECONDS = 120
_STOP_SECONDS = 30
# It must import the same packages as this process, however that came to find them.
_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(input()); "
    "from mock_computer.cli import main; main()"
)


class ServerProcess:
    def __init__(self, flags: Sequence[str]) -> None:
        """Returns once it listens. Raises StartError, with what the server said."""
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
                {k: v for k, v in os.environ.items() if not k.startswith("MOCK_COMPUTER_")},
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
            self.url = self._await_url()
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

    def _await_url(self) -> str:
        while not (found := re.search(rb" is listening on (\S+)\n", self._unread)):
            if not self._receive(_START_SECONDS):
                said = self.take_output().strip().removeprefix("mock-computer: ")
                raise StartError(said or "The server didn't start, and said nothing.")
        return found[1].decode()

    def _receive(self, timeout: float) -> bool:
        """Whether more output came."""
        if self._ended or not wait_for(self._output, selectors.EVENT_READ, timeout):
            return False
        received = self._output.recv(65536)
        self._unread += received
        self._ended = not received
        return not self._ended
