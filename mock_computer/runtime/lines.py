"""Cutting a command's output into lines of text."""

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
            lines.append(self._take(self._last_character_boundary()))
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

    def _take(self, size: int) -> str:
        line = self._unfinished[:size].decode(errors="replace")
        del self._unfinished[:size]
        return line

    def _last_character_boundary(self) -> int:
        for cut in range(MAX_LINE_BYTES, MAX_LINE_BYTES - 4, -1):
            if self._unfinished[cut] & 0xC0 != 0x80:  # not the inside of a UTF-8 character
                return cut
        return MAX_LINE_BYTES
