"""Each measure yields rows of the report. Contenders take turns, so that noise hits all alike."""

import resource
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks import servers
from benchmarks.clients import Client, answers_per_second, request, seconds_to_drain
from benchmarks.servers import AIMOCK, BASELINE, OURS, PRISM, REPLAYED, WIREMOCK, started

ROUNDS = 5
MIB = 1024 * 1024
AGENT = "/v1/sessions/bench/agent"


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    ours: float
    against: str
    theirs: float | None  # None when it isn't installed
    at_most: float | None = None
    at_least: float | None = None


def in_turns(trials: dict[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each trial's median, after one round that isn't counted."""
    results = [{name: trial() for name, trial in trials.items()} for _ in range(rounds + 1)]
    return {name: median(result[name] for result in results[1:]) for name in trials}


def milliseconds_each(action: Callable[[], object], count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        action()
    return (time.perf_counter() - began) * 1000 / count


def new_project(client: Client, **options: object) -> str:
    project = client.json("POST", "/__mock/projects", options)
    client.token = project["computer"]["token"]
    return f"/__mock/projects/{project['id']}"


def play(client: Client, steps: list[object]) -> str:
    """Runs these steps in the session `bench` of a new project, as far as they get at once."""
    project = new_project(client)
    client.call("PUT", f"{project}/scenarios/default", {"steps": steps})
    client.call("POST", "/sessions", {"name": "bench"})
    client.call("POST", f"{AGENT}/run", {"goal": "Go"})
    client.call("POST", f"{project}/clock/advance", {"by": 0})
    return project


def steps(count: int) -> list[object]:
    return [{"repeat": count, "steps": [{"step": "Reading the ledger"}]}]


def start() -> Iterator[Row]:
    memory: dict[str, float] = {}

    def trial(contender: servers.Contender) -> float:
        with started(contender) as server:
            time.sleep(0.2)
            memory[contender.name] = server.memory() / MIB
            return server.seconds_to_answer * 1000

    present = [item for item in (OURS, BASELINE, WIREMOCK, PRISM) if item.program]
    took = in_turns({item.name: partial(trial, item) for item in present})
    for other, limit in ((BASELINE, 1.5), (WIREMOCK, 0.5), (PRISM, 0.5)):
        theirs = took.get(other.name)
        yield Row("Start to first answer", "ms", took[OURS.name], other.name, theirs, limit)
    yield Row("Idle memory", "MiB", memory[OURS.name], BASELINE.name, memory[BASELINE.name], 1.4)


def reads() -> Iterator[Row]:
    logging, prism_logging = servers.OURS_LOGGING, servers.PRISM_LOGGING
    trials: dict[str, Callable[[], float]] = {}
    with ExitStack() as stack:
        for contender in (OURS, logging, BASELINE, PRISM, prism_logging):
            if contender.program:
                port, message = (
                    stack.enter_context(started(contender)).port,
                    request("GET", "/status"),
                )
                if contender in (OURS, logging):
                    client = stack.enter_context(Client(port))
                    play(client, steps(1))
                    message = request("GET", AGENT, client.token)
                trials[contender.name] = partial(answers_per_second, port, message, 2)
        rates = in_turns(trials)
    for ours, other, floor in (
        (OURS, BASELINE, 0.5),
        (OURS, PRISM, 2),
        (logging, prism_logging, 2),
    ):
        measure, theirs = (
            "Status reads" + (", logging" if ours is logging else ""),
            rates.get(other.name),
        )
        yield Row(measure, "a second", rates[ours.name], other.name, theirs, at_least=floor)


def cycle() -> Iterator[Row]:
    def one_test() -> None:
        project = new_project(client)
        client.call("POST", "/sessions", {"name": "bench"})
        client.call("POST", f"{AGENT}/run", {"goal": "Go"})
        if b"event: result" not in client.call("GET", f"{AGENT}/events"):
            raise RuntimeError("The stream ended without a result.")
        client.call("DELETE", project)

    with (
        started(OURS) as ours,
        started(BASELINE) as baseline,
        Client(ours.port) as client,
        Client(baseline.port) as plain,
    ):
        took = in_turns(
            {
                "cycle": partial(milliseconds_each, one_test, 100),
                "trip": partial(milliseconds_each, partial(plain.call, "GET", "/status"), 2000),
            }
        )
    yield Row("One test's cycle", "ms", took["cycle"], "a baseline round trip", took["trip"], 25)


def replay() -> Iterator[Row]:
    def first_read() -> float:
        nonlocal project
        client.call("DELETE", project)
        project = play(client, steps(REPLAYED))
        return later_read()

    def later_read() -> float:
        return seconds_to_drain(ours, request("GET", f"{AGENT}/events", client.token), REPLAYED)

    with ExitStack() as stack:
        ours = stack.enter_context(started(OURS)).port
        client = stack.enter_context(Client(ours))
        project = play(client, steps(1))
        size = len(client.call("GET", f"{AGENT}/events").split(b"data: ")[3].partition(b"\n")[0])
        plain = stack.enter_context(started(servers.SSE_STARLETTE)).port
        one_by_one = request("GET", f"/events?count={REPLAYED}&size={size}")
        trials = {
            "first": first_read,
            "later": later_read,
            "sse-starlette": partial(seconds_to_drain, plain, one_by_one, REPLAYED),
        }
        if AIMOCK.program:
            chat = {
                "model": "gpt-4",
                "stream": True,
                "messages": [{"role": "user", "content": "replay"}],
            }
            message = request("POST", "/v1/chat/completions", body=chat)
            port = stack.enter_context(started(AIMOCK)).port
            trials[AIMOCK.name] = partial(seconds_to_drain, port, message, REPLAYED)
        rates = {name: REPLAYED / seconds for name, seconds in in_turns(trials).items()}
    for read in ("first", "later"):
        for other, floor in (("sse-starlette", 5), (AIMOCK.name, 1)):
            measure = f"Replaying {REPLAYED:,} events, {read} read"
            yield Row(measure, "a second", rates[read], other, rates.get(other), at_least=floor)


def shell() -> Iterator[Row]:
    def over_http() -> None:
        if b"execution_complete" not in client.call(
            "POST", "/sessions/bench/exec", {"command": "true"}
        ):
            raise RuntimeError("`true` failed.")

    with started(OURS) as server, Client(server.port) as client:
        client.call("POST", "/sessions", {"name": "bench"})
        directly = partial(subprocess.run, ["bash", "-c", "true"], check=True)
        took = in_turns(
            {
                "exec": partial(milliseconds_each, over_http, 200),
                "bash": partial(milliseconds_each, directly, 200),
            }
        )
    yield Row("`exec` of `true`", "ms", took["exec"], "`bash -c true`", took["bash"], 4)


def scale() -> Iterator[Row]:
    """The whole life of N items on one server: made, used and deleted."""

    def events(count: int) -> None:
        project = play(client, steps(count))
        seconds_to_drain(server.port, request("GET", f"{AGENT}/events", client.token), count)
        client.call("DELETE", project)

    def use_session(name: str) -> None:
        client.call("POST", "/sessions", {"name": name})
        client.call("POST", f"/v1/sessions/{name}/agent/run", {"goal": "Go"})
        client.call("GET", f"/v1/sessions/{name}/agent/events")

    def sessions(count: int) -> None:
        project = new_project(client, max_sessions=count)
        for number in range(count):
            use_session(f"s{number}")
        client.call("DELETE", project)

    def projects(count: int) -> None:
        made = []
        for _ in range(count):
            made.append(new_project(client))
            use_session("bench")
        for project in made:
            client.call("DELETE", project)

    def microseconds_each(life: Callable[[int], None], count: int) -> float:
        return milliseconds_each(partial(life, count), 1) * 1000 / count

    for life, few in ((events, 10_000), (sessions, 100), (projects, 100)):
        with started(OURS) as server, Client(server.port) as client:
            sizes = {"few": few, "many": 10 * few}
            cost = in_turns({k: partial(microseconds_each, life, n) for k, n in sizes.items()}, 3)
        measure = f"Cost of each of {10 * few:,} {life.__name__}"
        yield Row(measure, "µs", cost["many"], f"each of {few:,}", cost["few"], 1.5)


def streams() -> Iterator[Row]:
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


MEASURES = {item.__name__: item for item in (start, reads, cycle, replay, shell, scale, streams)}
