"""A turn that is saved as a scenario plays the same again."""

import pytest

from tests.support import Session, types
from tests.support.calls import answer, asks, cancel, content, steer

pytestmark = pytest.mark.mock_computer(agent="live")


def replayed(server, original, text, client, name="saved"):
    """The events and artifacts of the original and of its replay, given the same client."""
    project = server.project(clock="manual")
    project.add_scenario(name, text)
    session = Session(project, generation=original.generation, artifact_access="read_write")
    client(session)
    outcomes = [
        (each.history(), [(a["filename"], content(each, a)) for a in each.artifacts()])
        for each in (original, session)
    ]
    project.delete()
    return outcomes


ODD = "no\r\n{{ a }} {% b %} 1e3 \x85 \U0001f600 # x: \x00 "


@pytest.mark.parametrize("generation", [1, 2])
def test_a_saved_turn_plays_the_same_again(server, project, generation):
    any_session = Session(project, generation=generation, artifact_access="read_write")
    project.store_write("request", "")
    any_session.run("Total the ledger")
    turn = project.next_turn()
    turn.play(
        {"reasoning": ODD},
        {"step": "1.10"},
        {"visit": "https://example.com/{{"},
        {"screenshot": None},
        {"shell": {"run": 'echo "{{ $A" > shell.txt', "env": {"A": "{{ b }}"}}},
        {"usage": {"input_tokens": 7, "cost": 0.25}},
        {"usage": {"additional": [{"description": "{{"}], "after": "2s"}},
        {"activity": {"title": ODD, "id": "{{", "state": "running", "facts": {"steps": ["1"]}}},
        {"activity": {"title": "Over", "id": "{{", "kind": "skill", "state": "declined"}},
        {"read_store": "request"},
        {"store": {"path": "{{", "text": ODD}},
        {"incident": {"kind": "lose_terminal", "after": "1s"}},
        {"remember": {"content": "{{ c }}"}},
        {"download": {"filename": "d.txt", "text": ODD}},
        {"emit": {"type": "x.{{", "payload": {"n": 1, "s": "1", "t": "{{", "none": None}}},
        {"repeat": 2, "steps": [{"if": "index == 2", "then": [{"step": "Second"}]}]},
    )
    turn.write("odd.txt", ODD.replace("\0", "").replace("\x85", ""))
    turn.write("big.bin", bytes(range(256)) * 8192)
    turn.ask("Which {{ one }}?", options=["no", "{{"], context="null", artifacts=["odd.txt"])
    answer(any_session, "no")
    turn.play({"wait": "3s"})
    project.advance("3s")
    steer(any_session, "Left")
    files = {"artifacts": ["big.bin", "shell.txt"], "stored": ["{{"]}
    turn.finish(ODD, **files, findings={"n": 1}, status="partial")

    def client(session):
        session.run("Total the ledger")
        answer(session, "no")
        session.project.advance("3s")
        steer(session, "Left")

    original, replay = replayed(server, any_session, turn.as_scenario(), client)
    assert original == replay
    assert len(original[1]) >= 3 and "result" in types(original[0])


@pytest.mark.parametrize("name", ["report", "question", "long-running", "services-restart"])
def test_a_scripted_turn_is_saved_too(server, project, any_session, name):
    def client(session):
        session.run(f"[scenario:{name}]")
        session.project.advance("1m")
        if asks(last := session.history()[-1]):
            answer(session, "Q3")
        elif last["type"] != "result":
            cancel(session)

    client(any_session)
    any_session.history()
    text = project.next_turn().as_scenario()
    original, replay = replayed(server, any_session, text, client, name)
    assert original == replay


def test_a_saved_turn_holds_no_secret(project, session):
    session.run("Log in with hunter2! now", secrets={"PASSWORD": "hunter2!"})
    turn = project.next_turn()
    turn.play({"reasoning": "hunter2!"}, {"shell": "echo hunter2!"})
    turn.write("a.txt", "hunter2!")
    text = turn.as_scenario()
    assert ("hunter2" in text, text.count("$PASSWORD")) == (False, 3)


@pytest.mark.parametrize(
    ("goal", "hit", "misses"),
    [
        ("a", "A", ["Pay a bill", "a b"]),
        ("Go [scenario:live] on", "Go on", ["Go", "Go on and on"]),
        ("a (hunter2!)\nb", "a (other)\nb", ["a", "Pay a (bill) b"]),
        ("hunter2!", None, ["Pay"]),
    ],
)
def test_a_saved_turn_matches_only_its_own_goal(server, project, session, goal, hit, misses):
    session.run(goal, secrets={"PASSWORD": "hunter2!"})
    other = server.project()
    other.add_scenario("saved", project.next_turn().as_scenario())
    expected = dict.fromkeys(misses, "default") | ({hit: "saved"} if hit else {})
    for number, text in enumerate(expected):
        Session(other, f"s{number}").run(text)
    assert [turn.scenario for turn in other.turns()] == list(expected.values())
    other.delete()
