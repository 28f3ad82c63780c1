import json
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import StreamRule


class OmitTurnId(StreamRule):
    """Events don't say which turn they belong to."""

    applies_to: ClassVar[frozenset[str]] = RESUMABLE_STREAMS
    idle_when = "no event of that `type` had a `turn_id`"

    effect: Literal["omit_turn_id"]
    type: str | None = Field(default=None, description="Strikes events of this type only.")

    async def event(self, injection: Injection, event: Piece) -> None:
        head, marker, line = event.data.partition(b"\ndata: ")
        fields = json.loads(line)
        if self.type in (None, fields["type"]) and fields.pop("turn_id", None):
            injection.fire()
            data = b"".join([head, marker, json.dumps(fields).encode(), b"\n\n"])
            event = replace(event, data=data, ends=[len(data)])
        await injection.send(event)
