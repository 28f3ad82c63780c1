"""The table of states, held against the work itself."""

import copy
from typing import get_args

import pytest

from mock_computer.domain.options import ProjectConfig
from mock_computer.domain.results import CANCELED
from mock_computer.domain.session import Session
from mock_computer.domain.task import Run, Task
from mock_computer.domain.work_states import TRANSITIONS, IllegalMove, Move, WorkState
from mock_computer.domain.world import World
from tests.support.stored_state import state_of

MOVES = {
    "begin": lambda work: work.begin(),
    "act": lambda work: work.report("step", {"text": "Reading"}),
    "steer": lambda work: work.steer("Faster", {"KEY": "hunter2"}),
    "ask": lambda work: work.ask("Sure?", {}, ()),
    "ask_and_end_turn": lambda work: work.ask("Sure?", {}, ()),
    "answer": lambda work: work.answer("Yes", {"KEY": "hunter2"}),
    "stop": lambda work: work.stop(CANCELED),
    "finish": lambda work: work.finish(CANCELED),
}
WAYS = {
    "starting": [],
    "running": ["begin"],
    "paused_at_question": ["begin", "ask"],
    "ended_at_question": ["begin", "ask_and_end_turn"],
    "stopping": ["begin", "stop"],
    "stopping_before_start": ["stop"],
    "over": ["begin", "stop", "finish"],
}


@pytest.mark.parametrize("move", get_args(Move))
@pytest.mark.parametrize("state", get_args(WorkState))
def test_work_moves_as_the_table_says_or_raises_unchanged(state, move):
    world = World(ProjectConfig(clock="manual"), None)
    world.open_default_project()
    session = Session.open(world.projects["default"].first_sandbox(), "main")
    generation = 2 if "ask_and_end_turn" in (*WAYS[state], move) and "ask" not in WAYS[state] else 1
    work = Task.admit(session, Run(generation, "Pay"), "default")
    for earlier in WAYS[state]:
        MOVES[earlier](work)
    assert work.state == state

    before = copy.deepcopy(state_of(world))
    if move in TRANSITIONS[state]:
        MOVES[move](work)
        assert work.state == TRANSITIONS[state][move]
    else:
        with pytest.raises(IllegalMove, match=state):
            MOVES[move](work)
        assert (state_of(world), session.secrets.values) == (before, {})
    assert work.in_progress == (work.leg.result is None)
    assert bool(work.question) == bool(work.leg.question and work.leg.question.status == "open")
