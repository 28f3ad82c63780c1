from typing import Literal

from mock_computer.faults.rule import RewritingRule


class CrlfLines(RewritingRule):
    """Every line of an event ends in CRLF, which the SSE standard allows."""

    effect: Literal["crlf_lines"]

    def rewrite(self, frame: bytes) -> bytes:
        return frame.replace(b"\n", b"\r\n")
