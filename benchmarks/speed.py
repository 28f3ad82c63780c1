"""What everyday use costs. `builds` are this checkout and, if one was named, a release."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import servers
from benchmarks.clients import Client, answers_per_second, request, seconds_to_drain
from benchmarks.method import (
    AGENT,
    MIB,
    SHORT_ROUNDS,
    Row,
    against_release,
    in_turns,
    milliseconds_each,
    new_session,
    play,
    steps,
)
from benchmarks.servers import AIMOCK, BASELINE, OURS, PRISM, REPLAYED, WIREMOCK, Contender, started

Trials = dict[str, Callable[[], float]]
_TESTS = """
import time
import pytest

moments = []

@pytest.mark.parametrize("number", range(201))
def test_nothing({fixture}number):
    moments.append(time.perf_counter())
    if number == 200:
        open("each", "w").write(str((moments[-1] - moments[0]) * 1000 / number))
"""


def start(builds: Sequence[Contender]) -> Iterator[Row]:
    memory: dict[str, float] = {}

    def trial(contender: Contender) -> float:
        with started(contender) as server:
            time.sleep(0.2)
            memory[contender.name] = server.memory() / MIB
            return server.seconds_to_answer * 1000

    present = [item for item in (*builds, BASELINE, WIREMOCK, PRISM) if item.program]
    took = in_turns({item.name: partial(trial, item) for item in present})
    for other, limit in ((BASELINE, 1.5), (WIREMOCK, 0.5), (PRISM, 0.5)):
        theirs = took.get(other.name)
        yield Row("Start to first answer", "ms", took[OURS.name], other.name, theirs, limit)
    yield from against_release("Start to first answer", "ms", took)
    yield Row("Idle memory", "MiB", memory[OURS.name], BASELINE.name, memory[BASELINE.name], 1.4)
    yield from against_release("Idle memory", "MiB", memory)


def run(builds: Sequence[Contender]) -> Iterator[Row]:
    def run_true(build: Contender) -> None:
        command = [sys.executable, "-P", "-m", "mock_computer", "run", "--", "true"]
        done = subprocess.run(command, env=build.environment, capture_output=True, text=True)
        if "Traceback" in done.stderr or done.returncode > 2:  # 2 is for making no request
            raise RuntimeError(done.stderr)

    def start_baseline() -> float:
        with started(BASELINE) as server:
            return server.seconds_to_answer * 1000

    trials: Trials = {b.name: partial(milliseconds_each, partial(run_true, b), 1) for b in builds}
    took = in_turns(trials | {BASELINE.name: start_baseline}, 9)
    measure = "`run -- true`, start to exit"
    yield Row(measure, "ms", took[OURS.name], "the baseline's start", took[BASELINE.name], 1.3)
    yield from against_release(measure, "ms", took)


def reads(_: Sequence[Contender]) -> Iterator[Row]:
    logging, prism_logging = servers.OURS_LOGGING, servers.PRISM_LOGGING
    trials: Trials = {}
    with ExitStack() as stack:
        for contender in (OURS, logging, BASELINE, prism_logging):
            if contender.program:
                port = stack.enter_context(started(contender)).port
                message = request("GET", "/status")
                if contender in (OURS, logging):
                    client = stack.enter_context(Client(port))
                    play(client, steps(1))
                    message = request("GET", AGENT, client.token)
                trials[contender.name] = partial(answers_per_second, port, message, 1.5)
        rates = in_turns(trials)
    ours, theirs = rates[OURS.name], rates[BASELINE.name]
    yield Row("Status reads", "a second", ours, BASELINE.name, theirs, at_least=1)
    ours, theirs = rates[logging.name], rates.get(prism_logging.name)
    yield Row("Status reads, logging", "a second", ours, prism_logging.name, theirs, at_least=2)


def _round_trips(stack: ExitStack) -> Callable[[], float]:
    port = stack.enter_context(started(BASELINE)).port

    def trial() -> float:
        with Client(port) as client:  # anew, since the baseline closes an idle connection
            return milliseconds_each(partial(client.call, "GET", "/status"), 2000)

    return trial


def cycle(builds: Sequence[Contender]) -> Iterator[Row]:
    def one_test(client: Client) -> None:
        project = new_session(client)
        client.call("POST", f"{AGENT}/run", {"goal": "Go"})
        if b"event: result" not in client.call("GET", f"{AGENT}/events"):
            raise RuntimeError("The stream ended without a result.")
        client.call("DELETE", project)

    with ExitStack() as stack:
        trials: Trials = {"trip": _round_trips(stack)}
        for build in builds:
            client = stack.enter_context(Client(stack.enter_context(started(build)).port))
            trials[build.name] = partial(milliseconds_each, partial(one_test, client), 20)
        took = in_turns(trials, SHORT_ROUNDS)
    yield Row("One test's cycle", "ms", took[OURS.name], "a baseline round trip", took["trip"], 25)
    yield from against_release("One test's cycle", "ms", took)


def fixture(builds: Sequence[Contender]) -> Iterator[Row]:
    def each_test(build: Contender, arguments: str) -> float:
        Path(folder, "test_each.py").write_text(_TESTS.format(fixture=arguments))
        command = [sys.executable, "-m", "pytest", "-p", "mock_computer.testing.plugin"]
        environment = build.environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        return float(Path(folder, "each").read_text())

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        trials: Trials = {b.name: partial(each_test, b, "mock_computer, ") for b in builds}
        trials |= {"bare": partial(each_test, OURS, ""), "trip": _round_trips(stack)}
        took = in_turns(trials, 3)
    added = {build.name: took[build.name] - took["bare"] for build in builds}
    measure = "The fixture, for each test after the first"
    yield Row(measure, "ms", added[OURS.name], "a baseline round trip", took["trip"], 25)
    yield from against_release(measure, "ms", added)


def live(_: Sequence[Contender]) -> Iterator[Row]:
    with started(OURS) as server, Client(server.port) as client:
        project = play(client, [{"live": {}}])
        [turn] = client.json("GET", f"{project}/turns")["turns"]
        calls = {
            "step": (f"{project}/turns/{turn['id']}/steps", [{"reasoning": "Thinking"}]),
            "advance": (f"{project}/clock/advance", {"by": 0}),
        }
        took = in_turns(
            {
                name: partial(milliseconds_each, partial(client.call, "POST", *call), 500)
                for name, call in calls.items()
            }
        )
    yield Row("Handing over a step", "ms", took["step"], "advancing the clock", took["advance"], 2)


def replay(builds: Sequence[Contender]) -> Iterator[Row]:
    """The round that isn't counted makes the first read, which encodes the events."""
    with ExitStack() as stack:
        trials: Trials = {}
        for build in builds:
            client = stack.enter_context(Client(stack.enter_context(started(build)).port))
            play(client, steps(REPLAYED))
            message = request("GET", f"{AGENT}/events", client.token)
            trials[build.name] = partial(seconds_to_drain, client.port, message, REPLAYED)
        size = len(client.call("GET", f"{AGENT}/events").split(b"data: ")[3].partition(b"\n")[0])
        plain = stack.enter_context(started(servers.SSE_STARLETTE)).port
        one_by_one = request("GET", f"/events?count={REPLAYED}&size={size}")
        trials["sse-starlette"] = partial(seconds_to_drain, plain, one_by_one, REPLAYED)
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
    measure = f"Replaying {REPLAYED:,} events again"
    for other, floor in (("sse-starlette", 5), (AIMOCK.name, 1)):
        yield Row(measure, "a second", rates[OURS.name], other, rates.get(other), at_least=floor)
    yield from against_release(measure, "a second", rates)


def exec_true(client: Client) -> None:
    answer = client.call("POST", "/sessions/bench/exec", {"command": "true"})
    if b"execution_complete" not in answer:
        raise RuntimeError(f"`true` failed: {answer!r}")


_UNCONFINED = replace(OURS.with_flags("--unconfined"), name="unconfined")


def shell(builds: Sequence[Contender]) -> Iterator[Row]:
    directly = partial(subprocess.run, ["bash", "-c", "true"], check=True)
    kinds: list[tuple[str, list[object], int]] = [("`exec` of `true`", [], 4)]
    if shutil.which("bwrap"):
        kinds.append(("`exec` of `true`, with `--isolate`", ["--isolate"], 5))
    for measure, flags, limit in kinds:
        with ExitStack() as stack:
            trials: Trials = {"bash": partial(milliseconds_each, directly, 20)}
            # The release has no confinement, whose cost is measured apart.
            for build in [*builds, *([] if flags else [_UNCONFINED])]:
                server = stack.enter_context(started(build.with_flags(*flags)))
                new_session(client := stack.enter_context(Client(server.port)))
                trials[build.name] = partial(milliseconds_each, partial(exec_true, client), 20)
            took = in_turns(trials, SHORT_ROUNDS)
        yield Row(measure, "ms", took[OURS.name], "`bash -c true`", took["bash"], limit)
        if not flags:
            measure, took[OURS.name] = f"{measure}, with `--unconfined`", took[_UNCONFINED.name]
        yield from against_release(measure, "ms", took)
