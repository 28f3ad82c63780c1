"""Splits a command's output into lines of text."""

import codecs

MAX_LINE_BYTES = 1024 * 1024


class LineSplitter:
    def __init__(self) -> None:
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> list[str]:
        """The lines that this chunk completes. A chunk is never longer than the longest line."""
        first, newline, rest = chunk.partition(b"\n")
        self._unfinished += first
        lines = []
        while len(self._unfinished) > MAX_LINE_BYTES:
            lines.append(self._take(MAX_LINE_BYTES, ends_line=False))
        if newline:
            lines.append(self._take(len(self._unfinished)))
            middle, another_newline, last = rest.rpartition(b"\n")
            if another_newline:
                lines += middle.decode(errors="replace").split("\n")
            self._unfinished += last
        return lines

    def finish(self) -> list[str]:
        """The last line, if it had no newline."""
        return [self._take(len(self._unfinished))] if self._unfinished else []

    def _take(self, size: int, *, ends_line: bool = True) -> str:
        """In the middle of a line, a character that `size` would split stays for the next piece."""
        text, used = codecs.utf_8_decode(self._unfinished[:size], "replace", ends_line)
        del self._unfinished[:used]
        return text
