"""Whatever is done to a session, in whatever order, some things always hold."""

import hashlib
import shutil
from collections import Counter
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from mock_computer import MockComputer
from tests.support import CUT, Session, admin, ok, problem
from tests.support.observed import Observed
from tests.support.os_errors import REASONS, failing
from tests.support.stored_state import run_sql

pytestmark = pytest.mark.slow
SECRET = 'p@ss"w0rd!\\'
SCENARIO = """
steps:
  - reasoning: "{{ goal }}"
  - write: {path: out.txt, text: "begun {{ turn }}"}
  - wait: 10s
  - ask: "Which, for {{ goal }}?"
  - reasoning: "{{ answer }} {{ steers | join(' ') }}"
  - write: {path: out.txt, text: "answered {{ turn }}"}
  - usage: {input_tokens: 10}
  - wait: 10s
result: {summary: "{{ goal }}", artifacts: [out.txt]}
"""
FAULTS = [
    {"effect": "lose_request"},
    {"effect": "lose_response"},
    {"effect": "error", "status": 502, "applied": True},
    {"effect": "truncate", "after_bytes": 5},
]
REFUSE_COMMITS = (
    "CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'no room'); END"
)
MET = Counter()  # the failures that a play came to, since it might miss some


class Client(RuleBasedStateMachine):
    def __init__(self, server, generation):
        super().__init__()
        self.project = server.project(clock="manual")
        self.project.add_scenario("default", SCENARIO)
        self.session = Session(self.project, generation=generation)
        self.events = []
        self.contents = {}

    def teardown(self):
        self.project.delete()

    def send(self, action, fault, **body):
        if fault:
            self.project.fault(f"agent.{action}", **fault)
        turn = self.events[-1]["turn_id"] if self.events else ""
        with suppress(*CUT):
            response = self.session.post(
                action, turn_id=turn or "none", secrets={"KEY": SECRET}, **body
            )
            assert response.status_code != 500
            assert "p@ss" not in response.text

    maybe_fault = st.none() | st.sampled_from(FAULTS)

    @rule(
        fault=maybe_fault, limit=st.sampled_from([{}, {"max_wall_ms": 15_000}, {"max_tokens": 5}])
    )
    def run(self, fault, limit):
        self.send("run", fault, goal=f"Use {SECRET}", constraints=limit)

    @rule(fault=maybe_fault)
    def steer(self, fault):
        self.send("steer", fault, text=f"Try {SECRET}")

    @rule(fault=maybe_fault)
    def answer(self, fault):
        asked = [event["payload"] for event in self.events if event["type"] == "needs_input"]
        self.send(
            "answer", fault, request_id=asked[-1]["request_id"] if asked else "x", answer=SECRET
        )

    @rule(fault=maybe_fault)
    def cancel(self, fault):
        self.send("cancel", fault)

    @rule(controller=st.sampled_from(["human", "agent"]))
    def hand_over(self, controller):
        self.session.set_controller(controller)

    @rule(by=st.sampled_from(["4s", "10s", "20m"]))
    def advance(self, by):
        self.project.advance(by)

    @rule(by=st.just("10s"))
    def work(self, by):
        """A second way to let time pass, so that turns often get to their question and end."""
        self.project.advance(by)

    @rule()
    def restart(self):
        self.project.incident("restart_services")

    @rule(cursor=st.integers(0, 40), cut_every=st.integers(1, 4))
    def resume(self, cursor, cut_every):
        """From any cursor, through any number of cuts, every later event arrives."""
        wanted, got = [event for event in self.events if event["event_id"] > cursor], []
        while len(got) < len(wanted):
            self.project.fault("agent.events", "drop_stream", after_events=cut_every)
            with suppress(*CUT), self.session.stream(cursor) as opened:
                for event in opened:
                    if event["event_id"] > cursor:
                        got.append(event)
                        cursor = event["event_id"]
                    if len(got) == len(wanted):
                        break
        assert got == wanted

    @invariant()
    def the_log_only_grows_in_order_and_holds_no_secret(self):
        events = self.session.history()
        assert events[: len(self.events)] == self.events
        ids = [event["event_id"] for event in events]
        assert ids == sorted(set(ids))
        assert "p@ss" not in str(events)
        self.events = events

    @invariant()
    def turns_come_one_at_a_time_and_end_with_one_result(self):
        turns = ok(self.session.get("/turns"))["turns"]
        assert "p@ss" not in str(turns)
        in_turns = (event for event in self.session.history() if event["turn_id"])
        runs = [(turn_id, list(run)) for turn_id, run in groupby(in_turns, lambda e: e["turn_id"])]
        assert [turn_id for turn_id, _ in runs] == [turn["turn_id"] for turn in turns]
        assert all("result" in turn for turn in turns[:-1])
        for turn, (_, events) in zip(turns, runs, strict=True):
            results = [event["payload"] for event in events if event["type"] == "result"]
            assert results == ([turn["result"]] if "result" in turn else [])
            assert events[0]["type"] == "input"
            assert not results or events[-1]["type"] == "result"

    @invariant()
    def artifacts_never_change(self):
        listed = {artifact["id"]: artifact["sha256"] for artifact in self.session.artifacts()}
        assert self.contents.items() <= listed.items()
        for artifact_id, digest in listed.items():
            self.check_artifact(artifact_id, digest)
        self.contents = listed

    def check_artifact(self, artifact_id, digest):
        content = self.session.http.get(f"{self.session.v1}/artifacts/{artifact_id}").content
        assert hashlib.sha256(content).hexdigest() == digest


class ClientOfAFailingMachine(Client):
    """The server has a data directory, and its disk, its files and its commits fail at any time."""

    def __init__(self, observed, generation, copy):
        super().__init__(observed.server, generation)
        self.folder = observed.data_dir
        self.check_stored = lambda: observed.check_stored(copy)
        self.lost = set()  # artifacts

    def teardown(self):
        try:
            self.project.advance(0)
            self.check_stored()
        finally:
            super().teardown()

    def snapshot(self):
        session = self.session
        attachment = session.http.get(f"{session.v1}/files?path=attachments/a")
        names = [info["name"] for info in ok(session.http.get("/sessions"))["sessions"]]
        return (
            session.history(),
            session.artifacts(),
            attachment.is_success and attachment.text,
            names,
        )

    def change(self, name):
        http, v1, count = self.session.http, self.session.v1, len(self.events)
        secrets = {"secrets": {"KEY": SECRET}}
        turn = {"turn_id": self.events[-1]["turn_id"] or "none"} if self.events else {}
        return {
            "run": lambda: self.session.post("run", goal=f"Use {SECRET}", **secrets),
            "steer": lambda: self.session.post("steer", text=SECRET, **turn, **secrets),
            "attach": lambda: http.put(f"{v1}/files?path=a", content=f"after {count}"),
            "upload": lambda: http.post(f"{v1}/artifacts?filename=a", content=f"after {count}"),
            "create": lambda: http.post("/sessions", json={}),
        }[name]()

    changes = st.sampled_from(["run", "steer", "attach", "upload", "create"])

    @rule(name=changes)
    def all_works_while_nothing_fails(self, name):
        assert self.change(name).status_code in (200, 201, 202, 400, 404, 409)

    @rule(name=changes, position=st.integers(0, 6), lasting=st.booleans())
    def a_system_call_fails_a_request(self, name, position, lasting):
        before = self.snapshot()
        with failing(position, lasting=lasting):
            response = self.change(name)
        if response.status_code >= 500:
            assert any(reason in response.text for reason in REASONS), response.text
            assert self.snapshot() == before
            MET["refused request"] += 1

    @rule(position=st.integers(0, 6), lasting=st.booleans())
    def a_system_call_fails_a_turn(self, position, lasting):
        with failing(position, lasting=lasting):
            self.session.post("run", goal="Go on")  # unless a turn is in progress
            self.project.advance("10s")
        for event in self.session.history()[len(self.events) :]:
            if event["payload"].get("terminal_reason") == "error":
                assert any(reason in event["payload"]["summary"] for reason in REASONS)
                MET["failed turn"] += 1

    @rule(first=changes, later=changes)
    def commits_fail_for_a_while(self, first, later):
        run_sql(self.folder, REFUSE_COMMITS)
        try:
            answers = [
                self.change(first),
                admin(self.project, "POST", "/clock/advance", json={"by": 1}),
            ]
            answers += [
                self.change(later),
                self.session.http.post("/sessions", json={"name": "never"}),
            ]
        finally:
            run_sql(self.folder, "DROP TRIGGER full")
        assert "no room" in problem(answers[1], 500, "internal")
        assert all("changed nothing" in problem(answer, 500, "internal") for answer in answers[2:])
        assert "never" not in self.snapshot()[-1]
        self.check_stored()
        MET["failed commit"] += 1

    @rule()
    def the_files_are_cleaned_away(self):
        self.lost |= self.contents.keys()
        shutil.rmtree(self.folder / "files", ignore_errors=True)

    def check_artifact(self, artifact_id, digest):
        if artifact_id not in self.lost:
            super().check_artifact(artifact_id, digest)
            return
        for path in (artifact_id, "zip"):
            refusal = self.session.http.get(f"{self.session.v1}/artifacts/{path}")
            assert "is missing" in problem(refusal, 500, "artifact-error")
        MET["lost artifact"] += 1


def play(machine, examples):
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


@pytest.mark.parametrize("generation", [1, 2])
def test_the_invariants_hold(server, generation):
    play(lambda: Client(server, generation), examples=15)


@pytest.mark.parametrize("generation", [1, 2])
def test_the_invariants_hold_while_the_machine_fails(tmp_path, generation):
    MET.clear()
    folder = tmp_path / "data"
    with MockComputer(data_dir=folder) as server:
        observed = Observed(server, folder)
        play(lambda: ClientOfAFailingMachine(observed, generation, tmp_path / "copy"), examples=8)
    assert len(MET) == 4, MET
