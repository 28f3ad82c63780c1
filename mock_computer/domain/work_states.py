"""The states of a piece of work, and the transitions between them."""

from typing import Literal

WorkState = Literal[
    "starting",
    "running",
    "paused_at_question",  # `/v1`: the turn goes on
    "ended_at_question",  # `/v2`: the turn has its result, and an answer opens the next
    "stopping",  # its ending is decided, and its files are being delivered
    "stopping_before_start",
    "over",
]
Move = Literal["begin", "act", "steer", "ask", "ask_and_end_turn", "answer", "stop", "finish"]

# Anyone may `stop` work at any time, and the first to do so decides its ending.
TRANSITIONS: dict[WorkState, dict[Move, WorkState]] = {
    "starting": {"begin": "running", "steer": "starting", "stop": "stopping_before_start"},
    "running": {
        "act": "running",
        "steer": "running",
        "ask": "paused_at_question",
        "ask_and_end_turn": "ended_at_question",
        "stop": "stopping",
    },
    "paused_at_question": {"steer": "paused_at_question", "answer": "running", "stop": "stopping"},
    "ended_at_question": {"answer": "running", "stop": "over"},
    "stopping": {"stop": "stopping", "finish": "over"},
    "stopping_before_start": {"stop": "stopping_before_start", "finish": "over"},
    "over": {"stop": "over"},
}


class IllegalMove(Exception):
    """A bug in the mock. An invalid request raises a Problem before it gets this far."""


def state_after(state: WorkState, move: Move) -> WorkState:
    try:
        return TRANSITIONS[state][move]
    except KeyError:
        raise IllegalMove(f"Work that is `{state}` can't `{move}`.") from None
