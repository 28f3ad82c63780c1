import json
from typing import Literal

from mock_computer.faults.rule import RewritingRule

_NEW_FIELD = {"added_later": "A field that this client has never seen"}


class UnknownFields(RewritingRule):
    """Every event, and its payload, has a field that no client knows."""

    effect: Literal["unknown_fields"]

    def rewrite(self, frame: bytes) -> bytes:
        head, marker, line = frame.partition(b"data: ")
        fields = json.loads(line) | _NEW_FIELD
        if isinstance(fields.get("payload"), dict):
            fields["payload"] |= _NEW_FIELD
        return b"".join([head, marker, json.dumps(fields, separators=(",", ":")).encode(), b"\n\n"])
