import json
from typing import ClassVar, Literal

from pydantic import Field

from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.faults.rule import RewritingRule


class OmitTurnId(RewritingRule):
    """Events have no `turn_id`."""

    applies_to: ClassVar[frozenset[str]] = RESUMABLE_STREAMS
    idle_when = "no event of that `type` had a `turn_id`"

    effect: Literal["omit_turn_id"]
    type: str | None = Field(default=None, description="Changes only events of this type.")

    def rewrite(self, frame: bytes) -> bytes:
        head, marker, line = frame.partition(b"\ndata: ")
        fields = json.loads(line)
        if self.type in (None, fields["type"]) and fields.pop("turn_id", None):
            return b"".join([head, marker, json.dumps(fields).encode(), b"\n\n"])
        return frame
