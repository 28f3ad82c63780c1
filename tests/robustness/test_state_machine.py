"""Whatever is done to a session, in whatever order, some things always hold."""

import hashlib
from contextlib import suppress
from itertools import groupby

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support import CUT, Session, ok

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
MISHAPS = [
    {"effect": "lose_request"},
    {"effect": "lose_response"},
    {"effect": "error", "status": 502, "applied": True},
    {"effect": "truncate", "after_bytes": 5},
]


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

    def send(self, action, mishap, **body):
        if mishap:
            self.project.fault(f"agent.{action}", **mishap)
        turn = self.events[-1]["turn_id"] if self.events else ""
        with suppress(*CUT):
            response = self.session.post(
                action, turn_id=turn or "none", secrets={"KEY": SECRET}, **body
            )
            assert response.status_code != 500
            assert "p@ss" not in response.text

    maybe_mishap = st.none() | st.sampled_from(MISHAPS)

    @rule(
        mishap=maybe_mishap, limit=st.sampled_from([{}, {"max_wall_ms": 15_000}, {"max_tokens": 5}])
    )
    def run(self, mishap, limit):
        self.send("run", mishap, goal=f"Use {SECRET}", constraints=limit)

    @rule(mishap=maybe_mishap)
    def steer(self, mishap):
        self.send("steer", mishap, text=f"Try {SECRET}")

    @rule(mishap=maybe_mishap)
    def answer(self, mishap):
        asked = [event["payload"] for event in self.events if event["type"] == "needs_input"]
        self.send(
            "answer", mishap, request_id=asked[-1]["request_id"] if asked else "x", answer=SECRET
        )

    @rule(mishap=maybe_mishap)
    def cancel(self, mishap):
        self.send("cancel", mishap)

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
            content = self.session.http.get(f"{self.session.v1}/artifacts/{artifact_id}").content
            assert hashlib.sha256(content).hexdigest() == digest
        self.contents = listed


@pytest.mark.parametrize("generation", [1, 2])
def test_the_invariants_hold(server, generation):
    run_state_machine_as_test(
        lambda: Client(server, generation),
        settings=settings(
            max_examples=15,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
