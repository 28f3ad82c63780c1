import asyncio
import re
from itertools import islice, pairwise
from typing import Literal

from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import StreamRule

_PACED_EVENTS = 30
_PAUSE_SECONDS = 0.005  # keeps two pieces apart at the receiver
_CUTS_IN_CHARACTERS = 12
_CONTINUATION_BYTE = re.compile(rb"[\x80-\xbf]")


class SplitEvents(StreamRule):
    """Every event arrives in pieces. Characters of several bytes are split too."""

    idle_when = "the response held no event"

    effect: Literal["split_events"]

    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        size = len(event.data)
        found = islice(_CONTINUATION_BYTE.finditer(event.data), _CUTS_IN_CHARACTERS)
        cuts = {0, size // 2, size - 1, size, *(byte.start() for byte in found)}
        for start, stop in pairwise(sorted(cuts)):
            await injection.send(event.part(start, stop))
            await asyncio.sleep(_PAUSE_SECONDS if injection.new_events < _PACED_EVENTS else 0)
