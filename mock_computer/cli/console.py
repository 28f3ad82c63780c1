"""The log of `serve`. A reader that doesn't read loses lines, and never stalls the server."""

import logging
import os
import threading
import time
from collections import deque
from contextlib import suppress

_LINES_KEPT = 10_000
_STDOUT = 1


class Console(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._held: deque[str] | None = deque(maxlen=_LINES_KEPT)
        self._waiting = threading.Event()
        self._closing = False
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._held is None:
            self.say(self.format(record))
        else:
            self._held.append(self.format(record))

    def start_log(self) -> None:
        """Records wait for this call, since scripts read the URL from the first line."""
        held, self._held = self._held, None
        for line in held or ():
            self.say(line)

    def say(self, text: str) -> None:
        self._lines.append(f"{text}\n")
        self._waiting.set()

    def close(self) -> None:
        self._closing = True
        self._waiting.set()
        self._writer.join(0.1)
        super().close()

    def _write(self) -> None:
        # Past sys.stdout, whose lock a blocked write would hold at exit.
        with suppress(OSError), os.fdopen(os.dup(_STDOUT), "wb", buffering=0) as out:
            while self._lines or not self._closing:
                self._waiting.wait()
                self._waiting.clear()
                text = "".join(self._lines.popleft() for _ in range(len(self._lines)))
                with suppress(OSError):  # a full disk costs these lines, and not the later ones
                    out.write(text.encode(errors="backslashreplace"))
                if self._closing:
                    self._waiting.set()
                else:
                    time.sleep(0.01)  # lets lines gather, so that a busy server is woken less
