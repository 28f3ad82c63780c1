"""Being the agent from outside: the routes for turns, through the Python API."""

import asyncio
import base64
import re

import httpx
import pytest

from mock_computer import AdminError, MockComputer
from mock_computer.history import project as history
from tests.support import ROOT, Session, admin, bearer, ok, problem, serving
from tests.support.calls import answer, cancel, content, result, said, steer
from tests.support.sdk import Sdk, Store

pytestmark = pytest.mark.mock_computer(agent="live")


def refusal(action, *arguments, **options):
    with pytest.raises(AdminError) as refused:
        action(*arguments, **options)
    return refused.value.status, str(refused.value)


def test_a_whole_turn(project, any_session):
    session = any_session
    ok(session.http.put(f"{session.v1}/files", params={"path": "ledger.csv"}, content=b"x"))
    goal = "Total the ledger with hunter2! " + "and on " * 2000
    session.run(goal, context="For Ann", secrets={"PASSWORD": "hunter2!"})
    turn = project.next_turn()
    assert turn.goal == goal.replace("hunter2!", "$PASSWORD")
    assert (turn.session, turn.scenario, turn.context) == ("main", "live", "For Ann")
    assert (turn.attachments, turn.state, turn.result) == (["ledger.csv"], "running", None)

    turn.say("{{ goal }} stays as it is.")
    assert turn.waiting_for == "its next steps"
    turn.ask("Which quarter?")
    assert (turn.state, turn.waiting_for) == ("asking", "an answer")
    assert said(session.follow()) == ["{{ goal }} stays as it is."]
    answer(session, "Q3")
    steer(session, "Use hunter2! again")
    assert [turn.next_message(), turn.next_message()] == ["Q3", "Use $PASSWORD again"]
    assert [message["kind"] for message in turn.messages] == ["answer", "steer"]

    turn.write("out/report.bin", bytes(range(256)))
    turn.finish("Done", artifacts=["out/report.bin", "missing"])
    assert content(session, session.artifacts()[0]) == bytes(range(256))
    ending = {"terminal_reason": "completed", "status": "ok", "summary": "Done"}
    assert turn.result == ending | {"artifacts": ["out/report.bin"]}
    assert result(session.follow())["summary"] == "Done"
    assert refusal(turn.say, "More") == (
        409,
        "This turn has ended as `completed`, so it plays no more steps.",
    )


def test_the_pages_examples_run_as_written(pytester):
    page = (ROOT / "docs/guides/live-agent.md").read_text()
    pytester.makeconftest("""
import asyncio

import pytest

class App:
    def __init__(self, http):
        self.http, self.agent = http, "/v2/sessions/main/agent"
        http.post("/sessions", json={"name": "main"})

    def send(self, goal):
        self.turn = self.http.post(f"{self.agent}/run", json={"goal": goal}).json()["turn_id"]

    def reply(self, text):
        self.http.post(f"{self.agent}/answer", json={"turn_id": self.turn, "answer": text})

    async def send_and_give_up(self, goal):
        self.send(goal)
        while "progress" not in self.http.get(f"{self.agent}/events/page").text:
            await asyncio.sleep(0.01)
        self.http.post(f"{self.agent}/cancel", json={"turn_id": self.turn})

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.fixture
def app(mock_computer):
    return App(mock_computer.http)
""")
    pytester.makepyfile("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_an_async_test_shares_its_loop_with_the_app(project, session):
    async def app():
        async with httpx.AsyncClient(
            base_url=project.url, headers=bearer(project.token), trust_env=False
        ) as http:
            ok(await http.post(f"{session.agent}/run", json={"goal": "Go"}))
            for text in ("Left", "Right"):
                ok(await http.post(f"{session.agent}/steer", json={"text": text}))
            ok(await http.post(f"{session.agent}/cancel", json={}))

    async def test():
        abandoned = asyncio.create_task(project.next_turn_async(timeout=60))
        await asyncio.sleep(0)
        abandoned.cancel()
        running = asyncio.create_task(app())
        turn = await project.next_turn_async(timeout=60)
        texts = await asyncio.gather(*(turn.next_message_async(timeout=60) for _ in range(2)))
        assert sorted(texts) == ["Left", "Right"]
        assert (await turn.wait_for_end_async(timeout=60))["terminal_reason"] == "canceled"
        await running

    asyncio.run(test())


def test_each_run_is_given_once_and_outlives_its_session(project):
    sessions = {name: Session(project, name) for name in "abc"}
    for name, session in sessions.items():
        session.run(f"Goal {name}")
    assert project.next_turn(session="b").goal == "Goal b"
    ok(project.http.delete(sessions["a"].root))
    assert [project.next_turn().goal for _ in range(2)] == ["Goal a", "Goal c"]
    assert [(turn.session, turn.state) for turn in project.turns()] == [
        ("a", "ended"),
        ("b", "running"),
        ("c", "running"),
    ]
    for session in (None, "c"):
        with pytest.raises(TimeoutError, match=r"(?s)No run.* within 0.01s.*POST /sessions 201"):
            project.next_turn(session=session, timeout=0.01)


def test_a_wait_that_fails_says_why(project, session):
    session.run()
    turn = project.next_turn()
    for wait in (turn.next_message, turn.wait_for_end):
        with pytest.raises(TimeoutError, match=r"(?s)10ms.*is waiting for its next steps"):
            wait(timeout="10ms")
    cancel(session)
    with pytest.raises(TimeoutError, match="came before the turn ended"):
        turn.next_message(timeout="1h")


def test_a_tag_outranks_the_option_and_a_match_does_not(project, session):
    project.add_scenario("all", "match: {}")
    session.run("[scenario:default]")
    session.follow()
    session.run()
    assert [turn.scenario for turn in project.turns()] == ["default", "live"]


CUT_PICTURE = base64.b64encode(b"P5 4 4 255 only half").decode()  # its header is whole


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"stpe": "a"}, "Unknown key `stpe`"),
        ({"write": {"path": "a", "from": "/etc/hostname"}}, "`write.from` works only in a"),
        ({"write": {"path": "../a", "text": ""}}, "`path` must stay inside"),
        *(({"write": {"path": path, "text": ""}}, "`path` is blank") for path in ("", " ")),
        *(({"write": {"path": path, "text": ""}}, "a folder") for path in (".", "a/", "a/.")),
        ({"write": {"path": "a" * 300, "text": ""}}, "too long"),
        ({"repeat": 2, "steps": [{"download": {"filename": "a/b", "text": ""}}]}, "Send one file"),
        ({"screenshot": {"base64": "AAAA"}}, "`base64` gives a file that isn't a picture"),
        ({"screenshot": {"base64": CUT_PICTURE}}, "`base64` gives a file that isn't a picture"),
        ({"finish": {"terminal_reason": "complete"}}, "Did you mean `completed`"),
    ],
)
def test_an_invalid_step_changes_nothing(project, session, step, cause):
    session.run()
    turn, before = project.next_turn(), session.history()
    status, detail = refusal(turn.play, {"step": "Fine"}, step)
    assert (status, detail[:8], cause in detail) == (400, "Step 2: ", True), detail
    assert (session.history(), turn.state) == (before, "running")


def test_no_shell_holds():
    with MockComputer(no_shell=True, agent="live") as server:
        project = server.project()
        Session(project).run()
        assert refusal(project.next_turn().play, {"shell": "true"}) == (
            400,
            "Step 1: The server runs with --no-shell.",
        )


def write(path):
    return {"write": {"path": path, "text": ""}}


@pytest.mark.parametrize(("first", "second"), [("a/b", "a"), ("a", "a/b")])
def test_a_file_and_a_folder_cannot_share_a_name(project, session, first, second):
    session.run()
    turn = project.next_turn()
    assert refusal(turn.play, write(first), write(second))[0] == 400
    assert session.sh("ls") == "attachments"
    turn.play(write(first), write(first))
    status, detail = refusal(turn.play, write(second))
    assert (status, detail.startswith(f"Step 1: `{second}` can't be written")) == (400, True)
    turn.play({"shell": "rm -r a"}, write(second))
    assert turn.state == "running"


FINISH = {"finish": {}}


@pytest.mark.parametrize(
    "finish",
    [FINISH, {"repeat": 1, "steps": [FINISH]}, {"if": "goal", "then": [FINISH], "else": [FINISH]}],
)
def test_steps_behind_a_finish_are_refused(project, session, finish):
    session.run()
    turn = project.next_turn()
    assert refusal(turn.play, finish, {"step": "Never"})[0] == 400
    turn.play({"hold": "go"}, {"if": "not goal", "then": [FINISH]})
    turn.play({"reasoning": "Played"}, finish)
    assert refusal(turn.say, "Never")[0] == 409
    project.open_gate("go")
    assert said(session.follow()) == ["Played"]


def test_a_finish_that_waits_for_the_pace_takes_no_more_steps(server):
    project = server.project(agent="live", clock="manual", pace="1s")
    Session(project).run()
    turn = project.next_turn()
    turn.finish()
    assert (refusal(turn.say, "Never")[0], turn.state) == (409, "running")
    project.delete()


def test_the_stated_limit_of_a_file_is_the_real_one(project, session):
    session.run()
    turn = project.next_turn()
    status, detail = refusal(turn.write, "a", bytes(13_000_000))
    assert (status, "at most 12.5 MB" in detail) == (413, True)
    turn.write("a", bytes(12_500_000))
    assert session.sh("wc -c < a").strip() == "12500000"


def test_a_step_that_fails_as_it_plays_is_not_passed_over(project, session):
    session.run()
    turn = project.next_turn()
    status, detail = refusal(turn.play, {"shell": "mkdir a"}, write("a"))
    assert (status, "`a` can't be written" in detail) == (422, True)
    assert turn.result["terminal_reason"] == "error"


def test_steps_come_as_yaml_under_any_id_of_the_work(project, session_v2):
    first = session_v2.run()["turn_id"]
    path = f"/turns/{first}/steps"
    assert ok(admin(project, "POST", path, content="- ask: Sure?\n- shell: touch made")) == {
        "state": "asking",
        "waiting_for": "an answer",
        "result": None,
    }
    second = answer(session_v2, "yes")["turn_id"]
    done = admin(project, "POST", f"/turns/{second}/steps", content="- finish: {artifacts: [made]}")
    assert ok(done)["result"]["artifacts"] == ["made"]
    assert [turn.id for turn in project.turns()] == [first]
    problem(admin(project, "POST", "/turns/turn_0/steps", content="[]"), 404, "turn-not-found")


def test_a_question_can_deliver_files(project, session_v2):
    session_v2.run()
    turn = project.next_turn()
    turn.write("draft.md", "First")
    turn.ask("Good?", artifacts=["draft.md"])
    assert [f["relative_path"] for f in result(session_v2.follow())["artifacts"]] == ["draft.md"]
    answer(session_v2, "yes")
    turn.finish()
    assert result(session_v2.follow())["artifacts"] == []


@pytest.mark.parametrize("waiting", ["wait: 1m", "hold: never", "wait_for_steer: {}"])
def test_a_scripted_turn_takes_steps_while_it_waits_and_can_be_taken_over(
    project, session, waiting
):
    session.start(f"steps: [{waiting}, reasoning: Never]")
    turn = project.next_turn()
    turn.say("One")
    turn.play({"live": None})
    project.advance("2m")
    turn.play({"live": None}, {"reasoning": "Two"})
    turn.finish()
    assert said(session.follow()) == ["One", "Two"]


def test_a_takeover_holds_steps_back_and_the_budget_runs(project, session):
    session.run(constraints={"max_wall_ms": 1000})
    turn = project.next_turn()
    session.set_controller("human")
    turn.say("Later")
    assert (turn.waiting_for, said(session.history())) == ("a person to hand back control", [])
    session.set_controller("agent")
    project.advance("1s")
    assert (said(session.history()), turn.result["terminal_reason"]) == (["Later"], "timeout")


def test_a_live_turn_meets_a_restart_as_any_other(tmp_path):
    with serving("--data-dir", tmp_path, "--agent", "live") as server:
        with httpx.Client(base_url=server.url, headers=bearer("ct_local")) as http:
            ok(http.post("/sessions", json={"name": "a"}))
            ok(http.post("/v1/sessions/a/agent/run", json={"goal": "Go"}))
            ok(http.post("/v1/sessions/a/agent/steer", json={"text": "Left"}))
            [turn] = ok(http.get("/__mock/projects/default/turns"))["turns"]
            path = f"/__mock/projects/default/turns/{turn['id']}"
            ok(http.post(f"{path}/steps", json=[{"reasoning": "Kept"}]))
        server.kill()
    with (
        serving("--data-dir", tmp_path) as server,
        httpx.Client(base_url=server.url, headers=bearer("ct_local")) as http,
    ):
        events = ok(http.get("/v1/sessions/a/agent/events/page"))["events"]
        assert (said(events), result(events)["terminal_reason"]) == (
            ["Kept"],
            "coordinator_restarted",
        )
        after = ok(http.get(path))
        assert (after["state"], after["messages"]) == ("ended", turn["messages"])
        problem(http.post(f"{path}/steps", json=[]), 409, "no-active-turn")
        problem(http.get(f"{path}/scenario"), 410, "history-expired")
        ok(http.post("/v1/sessions/a/agent/run", json={"goal": "Again"}))
        assert ok(http.get("/__mock/projects/default/turns"))["turns"][1]["scenario"] == "live"


def test_the_steps_of_the_stillest_turns_make_room(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_TRANSCRIPT_BYTES", 25_000)
    for name in "abc":
        Session(project, name).run()
        project.next_turn().write("a", b"x" * 10_000)
    first, second, third = project.turns()
    third.write("b", b"x" * 30_000)
    assert [refusal(turn.as_scenario)[0] for turn in (first, third)] == [410, 410]
    assert "x" * 10_000 in second.as_scenario()
    first.finish()


def test_turns_go_with_the_sessions_that_make_room(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_ENDED_SESSIONS", 1)
    for name in "ab":
        session = Session(project, name)
        session.run()
        ok(project.http.delete(session.root))
    assert [turn.session for turn in project.turns()] == ["b"]


def test_the_full_journal_is_whole_and_masked(project, session):
    goal = "x" * 20_000 + "hunter2!"
    headers = {"X-Pine-Auth": project.token, "X-Trace": "hunter2!", "Cookie": "id=1"}
    body = {"goal": goal, "secrets": {"PASSWORD": "hunter2!"}}
    ok(session.http.post(f"{session.agent}/run?a=b%20c&empty=", json=body, headers=headers))
    [request] = project.journal(operation="agent.run", full=True)
    assert request["request"] == {
        "goal": "x" * 20_000 + "$PASSWORD",
        "secrets": {"PASSWORD": "***"},
    }
    assert request["query"] == {"a": "b c", "empty": ""}
    names = ("authorization", "x-pine-auth", "x-trace", "cookie")
    assert [request["headers"][n] for n in names] == ["Bearer ct_***", "ct_***", "$PASSWORD", "***"]
    assert "headers" not in project.journal()[0]


def test_the_full_journal_shows_what_it_no_longer_has(project, monkeypatch):
    monkeypatch.setattr(history, "MAX_RAW_BYTES", 5000)
    for name in "abc":
        Session(project, name)
    first, *_, last = project.journal(full=True)
    assert (first["headers"], first["request"]) == (None, {"name": "a"})
    assert "host" in last["headers"]


def test_the_agent_of_an_apps_own_computer_finds_its_store(project):
    computer = Sdk(project).create()
    store = Store(computer)
    store.upload("request", b"Draw")
    computer.session()
    computer.agent("run", goal="Go")
    turn = project.next_turn()
    assert project.store_read("request", computer_id=turn.computer_id) == b"Draw"
    project.store_write("return", "Drawn", computer_id=turn.computer_id)
    project.incident("stop_sandbox", sandbox_id=turn.sandbox_id)
    assert (store.read("return").content, turn.state) == (b"Drawn", "ended")


def test_the_store_is_the_one_that_clients_use(project):
    path = "turns/1 2/ü?#.json"
    project.store_write(path, "first")
    project.store_write(path, b"\xff" * 2_000_000)
    computer = ok(admin(project, "GET"))["computer"]["id"]
    minted = project.http.post(
        f"/v1/computers/{computer}/artifacts/token", headers=bearer(project.api_key)
    )
    token = ok(minted)
    listing = project.http.get(
        f"/storage/v1/b/{token['bucket']}/o",
        params={"prefix": token["prefix"]},
        headers=bearer(token["access_token"]),
    )
    [item] = ok(listing)["items"]
    assert (item["name"], item["contentType"]) == (token["prefix"] + path, "application/json")
    assert project.store_read(path, computer_id=computer) == b"\xff" * 2_000_000
    assert ok(admin(project, "PUT", "/store/a/b.txt", content=b"")) is None
    assert project.store_read("a/b.txt") == b""
    assert refusal(project.store_read, "nothing")[0] == 404
    assert refusal(project.store_read, path, computer_id="other")[0] == 404
    assert [refusal(project.store_write, bad, "")[0] for bad in ("a//b", "../b", "a/")] == [400] * 3
