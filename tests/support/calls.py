"""The agent's calls, spelled for whichever generation a session is on."""

from tests.support import ok


def payloads(events, kind):
    return [event["payload"] for event in events if event["type"] == kind]


def said(events):
    """The texts of `reasoning` steps."""
    return [e["payload"]["text"] for e in events if e["type"] in ("reasoning", "progress")]


def result(events):
    assert events[-1]["type"] == "result", events[-1]
    return events[-1]["payload"]


def asks(event):
    if event["type"] == "result":
        return event["payload"]["terminal_reason"] == "needs_input"
    return event["type"] == "needs_input"


def answer(session, text):
    asked = next(event for event in reversed(session.history()) if asks(event))
    if session.generation == 1:
        return ok(session.post("answer", request_id=asked["payload"]["request_id"], answer=text))
    return ok(session.post("answer", turn_id=asked["turn_id"], answer=text))


def steer(session, text, **fields):
    return ok(session.post("steer", text=text, **fields, **_turn(session)))


def cancel(session):
    return ok(session.post("cancel", **_turn(session)))


def _turn(session):
    return {} if session.generation == 1 else {"turn_id": session.status()["turn"]["turn_id"]}


def play_out(session):
    """Does whatever the turn waits for, on a manual clock, and returns all events."""
    for attempt in range(6):
        session.project.advance("2h" if attempt > 1 else 0)
        events = session.history()
        if asks(events[-1]):
            answer(session, "the answer")
        elif events[-1]["type"] == "result":
            return events
        elif attempt < 2 and events[-1]["controller"] == "agent":
            steer(session, "the steer")
    raise AssertionError(f"the turn never ended: {events[-1]}")


def content(session, artifact):
    response = session.http.get(f"{session.v1}/artifacts/{artifact['id']}")
    assert response.status_code == 200
    return response.content
