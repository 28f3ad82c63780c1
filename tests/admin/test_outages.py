"""What a test does to the network while it is the agent."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import CUT, Session
from tests.support.calls import result

pytestmark = pytest.mark.mock_computer(agent="live")


def test_a_turn_ends_while_the_network_is_down(project, any_session):
    any_session.run()
    turn = project.next_turn()
    with any_session.stream() as stream:
        stream.until("status")
        project.fault("*", "lose_request", times="always")
        project.incident("close_streams")
        assert list(stream) == []
    turn.finish("Meanwhile")
    with pytest.raises(CUT):
        any_session.follow()
    project.clear_faults()
    assert result(any_session.follow())["summary"] == "Meanwhile"


def test_the_streams_of_one_session_are_closed(project, session):
    Session(project, "other")
    session.run()
    with session.stream() as stream:
        project.incident("close_streams", session="other")
        project.next_turn().finish()
        assert list(stream)[-1]["type"] == "result"


def test_an_answer_is_held_until_it_is_stale(project, session_v2):
    project.fault("agent.run", "hold", gate="g", applied=True)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session_v2.run)
        project.next_turn(timeout=60).finish()
        assert not running.done()
        project.open_gate("g")
        assert running.result()["state"] == "running"
    assert session_v2.status()["turn"]["state"] == "completed"


def test_events_of_one_type_lose_their_turn(project, any_session):
    any_session.run("[scenario:late-cost]")
    project.fault("agent.events", "omit_turn_id", type="usage")
    struck = any_session.follow()
    assert [event["type"] for event in struck if "turn_id" not in event] == ["usage"]
    assert [{"turn_id": struck[0]["turn_id"]} | event for event in struck] == any_session.history()
