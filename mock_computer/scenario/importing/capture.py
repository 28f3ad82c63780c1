"""Reads a capture in any format, and picks one turn from its events."""

from pathlib import Path

from mock_computer.domain.problems import suggestion
from mock_computer.scenario.importing.events import (
    CapturedEvent,
    CaptureError,
    decode,
    events_in,
    json_values,
)
from mock_computer.scenario.importing.har import har_events

_FORMATS = "Give an SSE dump of the agent's events, JSON Lines, an events page or a HAR file."


def read_capture(data: bytes, folder: Path | None) -> tuple[list[CapturedEvent], list[str]]:
    """Returns the events, and notes for the user. `folder` is where the capture's file is."""
    if data.startswith(b"PK\x03\x04"):
        raise CaptureError("The capture is a zip file. Unzip it, and import the `.har` file in it.")
    events: list[CapturedEvent] = []
    notes: list[str] = []
    for line, value in json_values(decode(data)):
        match value:
            case {"log": {"entries": list(entries)}}:
                found, notes = har_events(entries, line, folder)
                events += found
            case _:
                events += events_in(value, line)
    return events, notes


def pick_turn(events: list[CapturedEvent], turn_id: str | None) -> list[CapturedEvent]:
    """Returns one turn's events in order, once each. On /v2, answers continue the turn."""
    works = _works(events)
    if not works:
        raise CaptureError(f"The capture holds no event of a turn. {_FORMATS}")
    if turn_id is not None:
        for work in works:
            if any(event.turn_id == turn_id for event in work):
                return work
        hint = suggestion(turn_id, (str(work[0].turn_id) for work in works))
        raise CaptureError(f"The capture has no turn `{turn_id}`. {hint}")
    if len(works) > 1:
        choices = "".join(
            f"\n  {work[0].turn_id}  {str(work[0].field('text') or '')[:60]!r}" for work in works
        )
        raise CaptureError(f"The capture holds {len(works)} turns. Pick one with --turn:{choices}")
    return works[0]


def _works(events: list[CapturedEvent]) -> list[list[CapturedEvent]]:
    """Groups the events by the run that they belong to."""
    if any(event.turn_id for event in events):
        events = [event for event in events if event.turn_id]
    if all(event.event_id is not None for event in events):
        once = {(event.task_id or "", event.event_id or 0): event for event in events}
        events = [once[key] for key in sorted(once)]
    turns: dict[str | None, list[CapturedEvent]] = {}
    for event in events:
        turns.setdefault(event.turn_id, []).append(event)
    works: list[list[CapturedEvent]] = []
    asked = False
    for turn in turns.values():
        # A scenario can send nothing but usage after its result.
        end = next((at for at, event in enumerate(turn) if event.type == "result"), len(turn))
        turn[end:] = sorted(turn[end:], key=lambda e: {"result": 1, "usage": 2}.get(e.type, 0))
        answers = turn[0].type == "input" and turn[0].field("kind") == "answer"
        if answers and asked:
            works[-1] += turn
        else:
            works.append(turn)
        asked = any(event.field("terminal_reason") == "needs_input" for event in turn[end:])
    return works
