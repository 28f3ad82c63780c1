import json
from dataclasses import replace
from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import StreamRule

_NEW_FIELD = {"added_later": "A field that this client has never seen"}


class UnknownFields(StreamRule):
    """Every event, and its payload, has a field that no client knows."""

    idle_when = "the response held no event"

    effect: Literal["unknown_fields"]

    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        head, marker, line = event.data.partition(b"data: ")
        fields = json.loads(line) | _NEW_FIELD
        if isinstance(fields.get("payload"), dict):
            fields["payload"] |= _NEW_FIELD
        data = b"".join([head, marker, json.dumps(fields).encode(), b"\n\n"])
        await injection.send(replace(event, data=data, ends=[len(data)]))
