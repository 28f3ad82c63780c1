"""Clients and servers that the tests share. Everything goes over real sockets."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
CLI = [sys.executable, "-m", "mock_computer"]
CUT = (httpx.RemoteProtocolError, httpx.ReadError)
# Many images set this. Each of the hundreds of child processes would then compile our source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Keeps a run under `mock-computer run`, or a developer's own settings, out of the tests.
CLEAN_ENV = {k: v for k, v in os.environ.items() if not k.startswith(("MOCK_COMPUTER_", "PYTEST_"))}
_LEAVE = "import os, time; os.setsid(); print(os.getpid(), flush=1); time.sleep(300)"
# Starts a process that leaves its parent and process session, and prints its id.
DAEMON = f"head -n 1 <({shlex.quote(sys.executable)} -Sc {shlex.quote(_LEAVE)} &)"


def ok(response, status=None):
    """The parsed body of a response that must have succeeded."""
    assert response.status_code == status if status else response.is_success, response.text
    return response.json() if response.content else None


def problem(response, status, slug):
    """The `detail` of a response that must be this problem."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    document = response.json()
    assert (response.status_code, document["type"]) == (status, f"/errors/{slug}"), document
    return document["detail"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def admin(project, method, path="", **arguments):
    """Calls the project's admin API, and returns the response."""
    return project.http.request(method, f"/__mock/projects/{project.id}{path}", **arguments)


def types(events):
    return [event["type"] for event in events]


def eventually(condition, seconds=30):
    """For what only the operating system can tell, such as that a process is gone."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def with_growing_timeout(attempt, got_far_enough, first=0.25):
    """For a real timeout that must expire, but only after some work. A busy machine gets longer."""
    for factor in (1, 4, 16):
        if got_far_enough(result := attempt(first * factor)):
            return result
    raise AssertionError(f"No attempt got far enough: {result}")


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def all_end(pids):
    assert pids
    eventually(lambda: not any(map(alive, pids)))


class Stream:
    """An open event stream. Iterating gives each event's parsed data."""

    def __init__(self, response):
        assert response.status_code == 200, response.read()
        self.response = response
        self._lines = response.iter_lines()

    def __iter__(self):
        return self

    def __next__(self):
        for line in self._lines:
            if line.startswith("data: "):
                return json.loads(line.removeprefix("data: "))
        raise StopIteration

    def until(self, *kinds):
        """The events up to and including the next of one of these types."""
        events = [next(self)]
        while events[-1]["type"] not in kinds:
            events.append(next(self))
        return events


@contextmanager
def stream(http, path, cursor=None, method="GET", **arguments):
    headers = {} if cursor is None else {"Last-Event-ID": str(cursor)}
    with http.stream(
        method, path, headers=headers | arguments.pop("headers", {}), **arguments
    ) as r:
        yield Stream(r)


class Session:
    """A new session of a project's first Computer, with shorthands for its agent."""

    def __init__(self, project, name="main", generation=1, **fields):
        self.project, self.http, self.name, self.generation = (
            project,
            project.http,
            name,
            generation,
        )
        self.info = ok(self.http.post("/sessions", json={"name": name, **fields}), 201)["session"]
        self.token = self.info["token"]
        self.root = f"/sessions/{name}"
        self.v1 = f"/v1/sessions/{name}"
        self.agent = f"/v{generation}/sessions/{name}/agent"
        self.cursor = 0  # moved on by `follow`

    def post(self, action, **body):
        return self.http.post(f"{self.agent}/{action}", json=body)

    def get(self, path="", **params):
        return self.http.get(f"{self.agent}{path}", params=params)

    def run(self, goal="Say hello", **fields):
        return ok(self.post("run", goal=goal, **fields), 202)

    def start(self, scenario, goal="", **fields):
        """Runs a scenario that is given as YAML text."""
        self.project.add_scenario(f"for-{self.name}", scenario)
        return self.run(f"{goal}[scenario:for-{self.name}]", **fields)

    def play(self, scenario, goal="", **fields):
        """Like `start`, and returns the events up to the result or a question."""
        self.start(scenario, goal, **fields)
        return self.follow()

    def stream(self, cursor=None, **arguments):
        return stream(self.http, f"{self.agent}/events", cursor, **arguments)

    def follow(self, *kinds):
        """The new events, up to one of these types: by default, a result or a question."""
        events = []
        with self.stream(self.cursor) as opened:
            for event in opened:
                if event["event_id"] > self.cursor:
                    events.append(event)
                    self.cursor = event["event_id"]
                    if event["type"] in (kinds or ("result", "needs_input")):
                        break
        return events

    def status(self):
        return ok(self.get())

    def history(self):
        """All events so far, once the agent has done what it can without time passing."""
        self.project.advance(0)
        events, page = [], {"next_after": 0, "latest_event_id": 1}
        while page["next_after"] < page["latest_event_id"]:
            page = ok(self.get("/events/page", after=page["next_after"], limit=500))
            events += page["events"]
        return events

    def set_controller(self, controller, **fields):
        body = {"actor_type": "user_click", "controller": controller, **fields}
        return ok(self.http.patch(f"{self.v1}/control?force=true", json=body))

    def exec_events(self, command, **fields):
        body = {"command": command, **fields}
        with stream(self.http, f"{self.root}/exec", method="POST", json=body) as opened:
            return list(opened)

    def exec_until_timeout(self, command, lines=1):
        """The events of a command that prints so many lines, and is then timed out."""
        return with_growing_timeout(
            lambda seconds: self.exec_events(command, timeout_ms=int(seconds * 1000)),
            lambda events: types(events).count("stdout") == lines,
            first=0.5,
        )

    def sh(self, command, **fields):
        """The output of a command that must succeed."""
        events = self.exec_events(command, **fields)
        assert events[-1]["type"] == "execution_complete", events
        return "\n".join(event["text"] for event in events if event["type"] == "stdout")

    def artifacts(self, **params):
        return ok(self.http.get(f"{self.v1}/artifacts", params=params))["artifacts"]


def cli(*arguments, env=None, timeout=120, **options):
    """Runs the command line to its end."""
    return subprocess.run(
        [*CLI, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=CLEAN_ENV | (env or {}),
        **options,
    )


@contextmanager
def serving(*flags, env=None, prefix=()):
    """`mock-computer serve` as a process of its own. The Popen has `url` and `first_line` added."""
    with subprocess.Popen(
        [*prefix, *CLI, "serve", "--port", "0", *map(str, flags)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=CLEAN_ENV | (env or {}),
    ) as process:
        try:
            process.first_line = process.stdout.readline()
            found = re.search(r"http://\S+", process.first_line)
            assert found, process.first_line + process.stderr.read()
            process.url = found[0]
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(10)
            finally:
                process.kill()
