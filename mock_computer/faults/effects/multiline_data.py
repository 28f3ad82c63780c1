import json
from typing import Literal

from mock_computer.faults.rule import RewritingRule


class MultilineData(RewritingRule):
    """Every event's JSON is spread over several `data:` lines, which the SSE standard allows."""

    effect: Literal["multiline_data"]

    def rewrite(self, frame: bytes) -> bytes:
        head, _, line = frame.partition(b"data: ")
        lines = json.dumps(json.loads(line), indent=0).encode().split(b"\n")
        return b"".join([head, *(b"data: %s\n" % line for line in lines), b"\n"])
