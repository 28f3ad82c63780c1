"""Steps from outside, through the interface that code inside the server uses."""

import pytest

from mock_computer import MockComputer
from mock_computer.domain.problems import Problem
from mock_computer.scenario.playing.live_steps import literal_steps
from mock_computer.scenario.playing.player import ScenarioPlayer
from tests.support import Session
from tests.support.calls import answer, result


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def disturbed(request, monkeypatch):
    """Gives a session whose playbacks are shown to a listener as they start."""
    players, make = [], ScenarioPlayer.__init__
    monkeypatch.setattr(ScenarioPlayer, "__init__", lambda *a: make(*a) or players.append(a[0]))
    with MockComputer() as server:

        def session(listener):
            players[0].playback_started.connect(listener)
            return Session(server.project(clock="manual"), generation=request.param)

        yield session


def test_a_handed_question_leaves_the_scenarios_names_alone(disturbed):
    steps = literal_steps([{"ask": {"question": "{{ sure }}?", "as": "mine"}}])
    session = disturbed(lambda playback: playback.hand(steps))
    events = session.play("result: {summary: '{{ answer is defined }} {{ mine is defined }}'}")
    assert "{{ sure }}?" in events[-1]["payload"].values()
    answer(session, "yes")
    assert result(session.follow())["summary"] == "False False"


def test_another_reason_keeps_the_summary_and_the_files(disturbed):
    session = disturbed(lambda playback: playback.end_with_reason("budget"))
    events = session.play("""
steps: [write: {path: a.txt, text: a}]
result: {summary: All written, artifacts: [a.txt]}
""")
    assert (result(events)["terminal_reason"], result(events)["summary"]) == (
        "budget",
        "All written",
    )
    assert [item["filename"] for item in session.artifacts()] == ["a.txt"]


def test_a_later_start_adds_to_the_scenarios_own(disturbed):
    session = disturbed(lambda playback: playback.delay_start(1000))
    session.start("{start_after: 1s, steps: [reasoning: Begun]}")
    session.project.advance("1999ms")
    assert len(session.history()) == 1
    session.project.advance("1ms")
    assert session.history()[-1]["type"] == "result"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"stpe": "a"}, "Step 2: Unknown key `stpe`. Did you mean `step`"),
        ({"write": {"path": "a", "from": "b"}}, "Step 2: `write.from` works only in a scenario's"),
        ({"wait": "soon"}, "Step 2: `wait`"),
    ],
)
def test_an_invalid_step_is_named(step, cause):
    with pytest.raises(Problem) as refused:
        literal_steps([{"step": "Fine"}, step])
    assert refused.value.detail.startswith(cause)
