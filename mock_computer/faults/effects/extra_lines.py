from typing import Literal

from mock_computer.faults.rule import RewritingRule


class ExtraLines(RewritingRule):
    """Every event has a comment, a `retry:` line and an unknown field, which SSE allows."""

    effect: Literal["extra_lines"]

    def rewrite(self, frame: bytes) -> bytes:
        return b"retry: 100\n%s: a comment\nadded-later: 1\n\n" % frame.removesuffix(b"\n")
