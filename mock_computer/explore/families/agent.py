"""A turn takes another course than the one that the client was tried on."""

from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Kind
from mock_computer.explore.record import Record
from mock_computer.history.entries import WorkEntry
from mock_computer.scenario.playing.live_steps import literal_steps
from mock_computer.scenario.playing.playback import Playback

QUESTION = "Two accounts match. Shall I use the first one?"


class Surprise(Kind):
    family = "agent"
    changes_the_story = True


class Question(Surprise):
    name = "ask"
    turn_story = "the agent began {turn} with a question"

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        playback.hand(literal_steps([{"ask": QUESTION}]))


class BadEnding(Surprise):
    reason: str

    def suits_turn(self, clean: Record, work: WorkEntry) -> bool:
        return clean.reason_of(work) == "completed"

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        playback.end_with_reason(self.reason)


class Fails(BadEnding):
    name = "fail"
    turn_story = "{turn} ended as `failed`, with its usual summary and files"
    reason = "error"


class OutOfBudget(BadEnding):
    name = "out_of_budget"
    turn_story = "{turn} ran out of budget, with its usual summary and files"
    reason = "budget"


class Takeover(Surprise):
    name = "takeover"
    turn_story = "a person held control for the first second of {turn}"
    waits = needs_real_clock = True

    def surprise(self, disturber: Disturber, playback: Playback) -> None:
        playback.hand(literal_steps([{"takeover": "1s"}]))
