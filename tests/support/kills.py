"""Kills a busy server at random moments. Whatever a client was told must come back."""

import hashlib
import itertools
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support import Session, ok
from tests.support.restarts import Store

SCENARIO = """
steps:
  - repeat: 8
    steps:
      - reasoning: "{{ goal }} {{ index }}"
      - wait: 1ms
      - write: {path: "out/{{ index % 2 }}.txt", text: "{{ goal }}"}
  - usage: {input_tokens: 5}
  - wait_for_steer:  # so that a slow client, too, spends most of its time in a turn
result: {artifacts: [out/0.txt, out/1.txt]}
"""


class Trigger:
    """Kills the server the moment that its clients have been told so many things."""

    def __init__(self, server, count):
        self._process, self._left, self._lock = server.process, count, threading.Lock()
        self.pulled = False

    def told(self):
        with self._lock:
            self._left -= 1
            if self._left == 0:
                self.pulled = True
                self._process.kill()


class Runner:
    """Runs turn after turn, and follows each on the stream."""

    def __init__(self, project, name, generation):
        self.session = Session(project, name, generation)
        self.numbers = itertools.count()
        self.goals = []
        self.events = {}

    def act(self, told):
        session, goal = self.session, f"[scenario:busy] {next(self.numbers)}"
        session.run(goal)
        self.goals.append(goal)
        told()
        cursor = max(self.events, default=0)
        with session.stream(cursor) as stream:
            for event in stream:
                assert self.events.setdefault(event["event_id"], event) == event
                told()
                if event["type"] == "usage" and event["event_id"] > cursor:
                    ok(session.post("steer", text="Go on", turn_id=event["turn_id"]))
                if event["type"] == "result" and event["event_id"] > cursor:
                    break

    def check(self):
        session = self.session
        history = session.history()
        events = {event["event_id"]: event for event in history}
        assert [event["event_id"] for event in history] == sorted(events)
        # Equal, not merely included: nothing may appear among the events that were seen.
        cursor = max(self.events, default=0)
        assert {key: event for key, event in events.items() if key <= cursor} == self.events
        self.events = events

        goals = [e["payload"]["text"] for e in history if e["payload"].get("kind") == "run"]
        assert [goal for goal in goals if goal in self.goals] == self.goals
        results = [event for event in history if event["type"] == "result"]
        assert len(results) == len(goals)
        self.reasons = {result["payload"]["terminal_reason"] for result in results}
        promised = [
            (result["turn_id"], file["sha256"])
            for result in results
            for file in result["payload"]["artifacts"]
        ]
        artifacts = session.artifacts()
        assert sorted((item["turn_id"], item["sha256"]) for item in artifacts) == sorted(promised)
        for artifact in artifacts:
            content = session.http.get(f"{session.v1}/artifacts/{artifact['id']}").content
            assert hashlib.sha256(content).hexdigest() == artifact["sha256"]


class Uploader:
    """Makes sessions, fills them and the store, and destroys some."""

    def __init__(self, server, project, seed):
        self.project, self.store = project, Store(server, project)
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.files = {}  # by the client that reads them, and their path
        self.destroyed = []

    def act(self, told):
        http, name = self.project.http, f"files-{next(self.numbers)}"
        content = self.random.randbytes(self.random.choice([0, 100, 300_000]))
        session = Session(self.project, name)
        told()
        artifact = ok(http.post(f"{session.v1}/artifacts?filename=a.bin", content=content))
        if self.random.random() < 0.3:
            ok(http.delete(f"{session.root}?clean=true"))
            self.destroyed.append(session.root)
            told()
            return
        self.files[http, f"{session.v1}/artifacts/{artifact['id']}"] = content
        told()
        ok(http.put(f"{session.v1}/files?path=a.bin", content=content))
        self.files[http, f"{session.v1}/files?path=attachments/a.bin"] = content
        told()
        self.store.put(name, content)
        self.files[self.store.http, self.store.path(name)] = content
        told()

    def check(self):
        for (client, path), content in self.files.items():
            response = client.get(path)
            assert (response.status_code, response.content == content) == (200, True), path
        for path in self.destroyed:
            assert self.project.http.get(path).status_code == 404
        # What was never acknowledged may be there too, but only whole.
        for item in self.store.listing():
            path = self.store.path(item["name"].removeprefix(self.store.prefix))
            assert len(self.store.http.get(path).content) == int(item["size"])


def act_until_killed(client, trigger):
    try:
        while True:
            client.act(trigger.told)
    except (httpx.TransportError, json.JSONDecodeError):
        assert trigger.pulled


def kill_repeatedly(server, seed, kills, told_between):
    """Each kill comes after the clients were told a number of things from this range.

    Returns the reasons for which turns ended, and how many files were checked at the end.
    """
    moments = random.Random(seed)
    with server:
        project = server.start().project(seed=seed, max_sessions=10_000)
        project.add_scenario("busy", SCENARIO)
        runners = [Runner(project, f"runner-{n}", generation=1 + n % 2) for n in range(4)]
        uploader = Uploader(server, project, seed)
        clients = [*runners, uploader]
        for _ in range(kills):
            trigger = Trigger(server, moments.choice(told_between))
            with ThreadPoolExecutor(len(clients)) as pool:
                outcomes = [pool.submit(act_until_killed, client, trigger) for client in clients]
            for outcome in outcomes:
                outcome.result()
            server.restart()
            for client in clients:
                client.check()
    return set().union(*(runner.reasons for runner in runners)), len(uploader.files)
