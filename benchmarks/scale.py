"""Whether a thing costs more when there are ten times as many."""

import resource
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.clients import Client, request, seconds_to_drain
from benchmarks.method import (
    AGENT,
    SHORT_ROUNDS,
    Row,
    against_release,
    in_turns,
    milliseconds_each,
    new_project,
    new_session,
    play,
    steps,
)
from benchmarks.servers import OURS, Contender, started

# Each of these is the whole life of so many items on one server: made, used and deleted.
Life = Callable[[Client, int], None]


def _events(client: Client, count: int) -> None:
    project = play(client, steps(count))
    seconds_to_drain(client.port, request("GET", f"{AGENT}/events", client.token), count)
    client.call("DELETE", project)


def _use_session(client: Client, name: str) -> None:
    client.call("POST", "/sessions", {"name": name})
    client.call("POST", f"/v1/sessions/{name}/agent/run", {"goal": "Go"})
    client.call("GET", f"/v1/sessions/{name}/agent/events")


def _sessions(client: Client, count: int) -> None:
    project = new_project(client, max_sessions=count)
    for number in range(count):
        _use_session(client, f"s{number}")
    client.call("DELETE", project)


def _projects(client: Client, count: int) -> None:
    made = []
    for _ in range(count):
        made.append(new_project(client))
        _use_session(client, "bench")
    for project in made:
        client.call("DELETE", project)


def _zipped(client: Client, count: int) -> None:
    project = new_session(client)
    for _ in range(count):
        client.call("POST", "/v1/sessions/bench/artifacts?filename=report.csv", b"Q3,42\n")
    client.call("GET", "/v1/sessions/bench/artifacts/zip")
    client.call("DELETE", project)


def _attachments(client: Client, count: int) -> None:
    project = new_session(client)
    for number in range(count):
        client.call("PUT", f"/v1/sessions/bench/files?path=page-{number}.txt", b"Q3,42\n")
    client.call("POST", f"{AGENT}/run", {"goal": "Go"})
    client.call("DELETE", project)


def _secrets(client: Client, count: int) -> None:
    project = new_session(client)
    for number in range(count):
        client.call("POST", f"{AGENT}/run", {"goal": "Go", "secrets": {"KEY": f"sk-{number:020}"}})
        client.call("POST", f"{project}/clock/advance", {"by": 0})
    client.call("DELETE", project)


def _rules(client: Client, count: int) -> None:
    project = new_project(client, max_sessions=count)
    rule = {"operation": "sessions.list", "effect": "delay", "by": 0}
    for _ in range(count):
        client.call("POST", f"{project}/faults", rule)
        client.call("GET", "/sessions")
        client.call("POST", "/sessions", {"name": "bench"})
        client.call("DELETE", "/sessions/bench")
    client.call("DELETE", project)


_LIVES: list[tuple[Life, str, int]] = [
    (_events, "events", 10_000),
    (_sessions, "sessions", 100),
    (_projects, "projects", 100),
    (_zipped, "artifacts of one name, zipped", 400),
    (_attachments, "attachments, with a data directory", 400),
    (_secrets, "rotated secrets", 200),
    (_rules, "spent fault rules", 200),
]
_COMPARED = (_events, _sessions, _projects)  # for the others, a release may take minutes


def scale(builds: Sequence[Contender]) -> Iterator[Row]:
    def microseconds_each(life: Life, client: Client, count: int) -> float:
        return milliseconds_each(partial(life, client, count), 1) * 1000 / count

    for life, items, few in _LIVES:
        flags = ["--data-dir", "data"] if life is _attachments else []
        with ExitStack() as stack:
            trials: dict[str, Callable[..., float]] = {}
            for build in builds if life in _COMPARED else [OURS]:
                server = stack.enter_context(started(build.with_flags(*flags)))
                client = stack.enter_context(Client(server.port))
                trials[build.name] = partial(microseconds_each, life, client, count=few)
            by_build = in_turns(trials, SHORT_ROUNDS) if len(trials) > 1 else {}
            ours = trials[OURS.name]
            cost = in_turns({"few": ours, "many": partial(ours, count=10 * few)}, 3)
        measure = f"Cost of each of {10 * few:,} {items}"
        yield Row(measure, "µs", cost["many"], f"each of {few:,}", cost["few"], 1.5)
        yield from against_release(f"Cost of each of {few:,} {items}", "µs", by_build)


def reloading(_: Sequence[Contender]) -> Iterator[Row]:
    def milliseconds_to_reload(folder: Path, client: Client) -> float:
        news = f"Edited at {time.time_ns()}"
        began = time.perf_counter()
        (folder / "0.yaml").write_text(f"description: {news}\nsteps: []\n")
        while news.encode() not in client.call("GET", "/__mock/projects/default/scenarios"):
            if time.perf_counter() - began > 60:
                raise RuntimeError("The edit wasn't noticed.")
            time.sleep(0.02)
        return (time.perf_counter() - began) * 1000

    with tempfile.TemporaryDirectory() as name:
        for number in range(2000):
            scenario = f"match: {{goal: case {number}}}\nsteps:\n- step: '{number}: {{{{ goal }}}}'"
            Path(name, f"{number}.yaml").write_text(scenario)
        with started(OURS.with_flags("--scenarios", name)) as server, Client(server.port) as client:
            took = in_turns({"edit": partial(milliseconds_to_reload, Path(name), client)})
    yield Row("Reloading one of 2,000 scenario files", "ms", took["edit"], "the budget", 500, 1)


def streams(_: Sequence[Contender]) -> Iterator[Row]:
    count = 2000
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * count), hard))

    def read_until(connection: socket.socket, text: bytes) -> bool:
        received = b""
        while text not in received and (chunk := connection.recv(65536)):
            received += chunk
        return text in received

    def subscribe() -> socket.socket:
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
        connection.sendall(request("GET", f"{AGENT}/events", client.token))
        read_until(connection, b"event: status")
        return connection

    with started(OURS) as server, Client(server.port) as client, ExitStack() as stack:
        project = play(client, [{"hold": "go"}, {"step": "News"}, {"hold": "never"}])
        subscribe()
        before = server.memory()
        connections = [subscribe() for _ in range(count)]
        each = (server.memory() - before) / count / 1024
        client.call("POST", f"{project}/gates/go/open")
        reached = sum(read_until(connection, b"News") for connection in connections)
    yield Row(f"Memory for each of {count:,} open streams", "KiB", each, "the budget", 60, 1)
    yield Row("Of them, got a new event", "streams", reached, "all", count, at_least=1)
