"""Charges besides the model's, and usage that settles late."""

from tests.support import ok
from tests.support.calls import answer, payloads, result


def costs(events, *keys):
    return [tuple(p["usage"]["cost"].get(key) for key in keys) for p in payloads(events, "usage")]


def test_charges_add_up_and_an_unknown_one_leaves_the_total_open(session_v2):
    events = session_v2.play("""steps:
      - usage: {additional: [{description: Video, amount: 0.1}]}
      - usage: {cost: 1}
      - usage: {additional: [{description: Video}, {description: Voice, amount: 3}]}
      - usage: {additional: [{description: Video, amount: 0.2}]}
    """)
    assert costs(events, "total", "llm", "additional") == [
        (None, None, 0.1),
        (1.1, 1, 0.1),
        (None, 1, None),
        (4.3, 1, 3.3),
    ]
    assert result(events)["usage"]["cost"]["additional_details"] == [
        {"description": "Video", "amount": 0.3},
        {"description": "Voice", "amount": 3},
    ]


def test_a_late_cost_belongs_to_its_own_turn(project, any_session):
    session = any_session
    session.run("[scenario:late-cost]")
    first = session.follow()[-1]
    [before] = ok(session.get("/turns"))["turns"]
    session.start("steps: [hold: go, usage: {cost: 1}]")
    project.advance("1s")
    project.open_gate("go")
    events = session.follow()
    assert costs(events, "total") == [(2.75,), (1,)]
    late = next(event for event in events if event["type"] == "usage")
    assert late["turn_id"] == first["turn_id"]
    after = ok(session.get("/turns"))["turns"][0]
    assert after == before | {"result": first["payload"] | late["payload"]}
    assert first in session.history()


def test_the_v1_stream_still_closes_at_the_result(project, session):
    session.run("[scenario:late-cost]")
    project.advance("1s")
    with session.stream() as stream:
        *_, last = stream
    with session.stream(last["event_id"]) as stream:
        assert (last["type"], next(stream)["type"]) == ("result", "usage")


def test_late_tokens_count_toward_the_budget(project, any_session):
    steps = "steps: [usage: {input_tokens: 11, after: 1s}, ask: Why?, hold: never]"
    any_session.play(steps, constraints={"max_tokens": 10})
    answer(any_session, "So")
    project.advance("1s")
    assert result(any_session.follow())["terminal_reason"] == "budget"


def test_what_is_put_off_ends_with_its_session(project, session):
    session.play("steps: [usage: {cost: 1, after: 1s}, incident: {kind: lose_sandbox, after: 1s}]")
    ok(project.http.delete(session.root))
    project.advance("1s")
    assert ok(project.http.get("/sessions"))["sessions"] == []
