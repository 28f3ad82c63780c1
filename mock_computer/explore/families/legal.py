"""What Pine may do on a good day. A client must stand all of it."""

import asyncio
import json
import re
from itertools import pairwise

from mock_computer.domain.operations import RESUMABLE_STREAMS, STREAMS
from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.faults.effects.duplicate_events import DuplicateEvents
from mock_computer.faults.injection import Injection, Piece
from mock_computer.faults.rule import FaultRule, StreamRule
from mock_computer.history.requests import RequestEntry
from mock_computer.scenario.playing.live_steps import literal_steps
from mock_computer.scenario.playing.playback import Playback
from mock_computer.web.streaming import data_line

_PACED_EVENTS = 30
_PAUSE_SECONDS = 0.005  # keeps two pieces apart at the receiver
_NEW_FIELD = {"added_later": "A field that this client has never seen"}


class SplitEach(StreamRule):
    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        size = len(event.data)
        in_a_character = re.search(rb"[\x80-\xbf]", event.data)
        cuts = {0, in_a_character.start() if in_a_character else size // 2, size - 1, size}
        for start, stop in pairwise(sorted(cuts)):
            await injection.send(event.part(start, stop))
            await asyncio.sleep(_PAUSE_SECONDS if injection.new_events < _PACED_EVENTS else 0)


class KeepAliveBeforeEach(StreamRule):
    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        await injection.send(Piece(b": ka\n\n"))
        await injection.send(event)


class AddFields(StreamRule):
    async def event(self, injection: Injection, event: Piece) -> None:
        injection.fire()
        head, _, text = event.data.partition(b"data: ")
        value = json.loads(text) | _NEW_FIELD
        if isinstance(value.get("payload"), dict):
            value["payload"] |= _NEW_FIELD
        data = head + data_line(value)
        await injection.send(Piece(data, position=event.position, ends=[len(data)]))


class OnEachStream(Kind):
    family = "legal"
    operations = STREAMS
    effect: type[FaultRule]

    def suits(self, request: RequestEntry) -> bool:
        return request.delivery.event_count > 0

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return self.effect.model_validate({"operation": "*", "effect": self.name})


class EventsTwice(OnEachStream):
    name = "duplicate_events"
    story = "every event of {request} came twice"
    operations = RESUMABLE_STREAMS  # a command's events have no ids to tell a repeat by
    effect = DuplicateEvents


class BytesInPieces(OnEachStream):
    name = "split_events"
    story = "every event of {request} came in pieces"
    effect = SplitEach


class KeepAlives(OnEachStream):
    name = "keep_alives"
    story = "a keep-alive came between the events of {request}"
    effect = KeepAliveBeforeEach


class UnknownFields(OnEachStream):
    name = "unknown_fields"
    story = "the events of {request} had a field that is new"
    effect = AddFields


class UnknownEvent(Kind):
    name = "unknown_event"
    family = "legal"
    turn_story = "{turn} had an event of a type that is new"
    changes_the_story = True

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        playback.hand(literal_steps([{"emit": {"type": "added_later", "payload": _NEW_FIELD}}]))


class SlowTurn(Kind):
    name = "slow"
    family = "legal"
    turn_story = "{turn} started late, and worked a second longer"
    waits = changes_the_story = needs_real_clock = True

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        playback.delay_start(500)
        playback.hand(literal_steps([{"wait": "1s"}]))
