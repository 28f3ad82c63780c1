from typing import Literal

from mock_computer.faults.rule import RewritingRule


class CompactFields(RewritingRule):
    """No space follows the colon in `id:`, `event:` and `data:`, which the SSE standard allows."""

    effect: Literal["compact_fields"]

    def rewrite(self, frame: bytes) -> bytes:
        return b"\n".join(line.replace(b": ", b":", 1) for line in frame.split(b"\n"))
