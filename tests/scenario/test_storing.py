"""The agent and the artifact store."""

import pytest

from mock_computer import AdminError
from tests.support import Session
from tests.support.calls import result


@pytest.mark.parametrize("generation", [1, 2])
def test_it_reads_saves_and_lists(project, generation):
    project.store_write("in/request.txt", "Q3 {{ as is }}")
    session = Session(project, generation=generation, artifact_access="read_write")
    events = session.play("""
steps:
  - read_store: {path: in/request.txt, as: request}
  - store: {path: "out/{{ session }}.txt", text: "Did {{ request }}"}
  - write: {path: a.txt, text: a}
result: {artifacts: [a.txt], stored: [out/main.txt, missing, out/main.txt]}
""")
    assert project.store_read("out/main.txt") == b"Did Q3 {{ as is }}"
    written, stored = result(events)["artifacts"]
    assert written["root"] == "workdir"
    assert stored == {
        "root": "artifact_store",
        "relative_path": "out/main.txt",
        "computer_id": events[0]["computer_id"],
    }


@pytest.mark.parametrize(
    ("access", "step", "cause"),
    [
        ("none", {"read_store": "a"}, "`artifact_access: read_only`; it has `none`"),
        ("none", {"finish": {"stored": ["a"]}}, "may not read"),
        ("read_only", {"store": {"path": "a", "text": "new"}}, "`artifact_access: read_write`"),
        ("read_write", {"store": {"path": "a//b", "text": ""}}, "`path` must be"),
    ],
)
def test_what_the_session_may_not_do_is_refused(project, access, step, cause):
    project.store_write("a", "old")
    session = Session(project, artifact_access=access)
    session.run("[scenario:live]")
    turn = project.next_turn()
    with pytest.raises(AdminError, match=cause) as refused:
        turn.play(step)
    assert (refused.value.status, turn.state) == (400, "running")
    turn.finish()
    session.follow()
    assert cause in result(session.play(f"steps: [{step}]"))["summary"]
    assert project.store_read("a") == b"old"


@pytest.mark.mock_computer(store_limit=0)
@pytest.mark.parametrize(
    ("step", "cause"), [("read_store: a", "has no `a`"), ("store: {path: a, text: b}", "no room")]
)
def test_a_missing_file_or_a_full_store_fails_the_turn(project, step, cause):
    ended = result(Session(project, artifact_access="read_write").play(f"steps: [{step}]"))
    assert (ended["terminal_reason"], cause in ended["summary"]) == ("error", True)
