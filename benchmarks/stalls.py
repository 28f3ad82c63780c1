"""How long one project's heaviest requests keep another's waiting.

Each case prepares what it needs, yields, and then makes the requests that are watched.
"""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from PIL import Image

from benchmarks.clients import Client
from benchmarks.method import AGENT, MIB, Row, milliseconds_each, new_session, play, steps
from benchmarks.servers import OURS, Contender, started

Case = Callable[[Client], Iterator[None]]
CASES: dict[str, Case] = {}
_SESSION = "/v1/sessions/bench"
_SECRETS = {f"KEY_{number}": f"sk-{number:02}-{'x' * (number % 8)}z" for number in range(64)}
_LEAK = " ".join(_SECRETS.values())
_PICTURES = "steps:\n- screenshot: {from: photo.png}\n- screenshot: {from: photo.png}\n"
_COPIES = """
steps:
- write: {path: big.bin, from: big.bin}
- download: {filename: big.bin, from: big.bin}
result: {artifacts: [big.bin]}
"""


def case(name: str) -> Callable[[Case], Case]:
    return lambda function: CASES.setdefault(name, function)


def _expect(client: Client, reason: str, agent: str = AGENT) -> None:
    """Waits for the turn's end."""
    while f'"terminal_reason":"{reason}"'.encode() not in (
        turns := client.call("GET", f"{agent}/turns")
    ):
        if b"terminal_reason" in turns:
            raise RuntimeError(f"The turn didn't end as {reason}: {turns[-600:]!r}")
        time.sleep(0.02)


def _turn(client: Client, scenario: object, reason: str, **run: object) -> Iterator[None]:
    client.call("PUT", f"{new_session(client)}/scenarios/heavy", scenario)
    yield
    client.call("POST", f"{AGENT}/run", {"goal": "[scenario:heavy]", **run})
    _expect(client, reason)


@case("the server's first run")
def _first_run(client: Client) -> Iterator[None]:
    new_session(client)
    yield
    client.call("POST", f"{AGENT}/run", {"goal": "Go"})
    _expect(client, "completed")


@case("`/openapi.json`")
def _openapi(client: Client) -> Iterator[None]:
    yield
    client.call("GET", "/openapi.json")


@case("64 secrets in 8 MB of output")
def _secrets_in_output(client: Client) -> Iterator[None]:
    command = f"yes '{_LEAK}' | head -c 8000000"
    return _turn(client, {"steps": [{"shell": command}]}, "completed", secrets=_SECRETS)


@case("64 secrets in a goal of 1 MB")
def _secrets_in_goal(client: Client) -> Iterator[None]:
    goal = "[scenario:heavy] " + "Total the ledger for the third quarter. " * 24_000 + _LEAK
    return _turn(client, {"steps": []}, "completed", goal=goal, secrets=_SECRETS)


@case("a body of 100,000 values")
def _many_values(client: Client) -> Iterator[None]:
    context = [{"n": number % 10} for number in range(50_000)]
    return _turn(client, {"steps": []}, "completed", context=context, secrets={"KEY": "sk-1"})


@case("listing and deleting 20,000 files")
def _many_files(client: Client) -> Iterator[None]:
    project = new_session(client)
    client.call("POST", "/sessions/bench/exec", {"command": "seq 20000 | xargs touch"})
    yield
    if client.call("GET", f"{_SESSION}/files/list").count(b'"name"') != 20_000:
        raise RuntimeError("The listing is short.")
    client.call("DELETE", project)


@case("screenshots from a 12-megapixel picture")
def _pictures(client: Client) -> Iterator[None]:
    new_session(client)
    client.call("POST", "/sessions", {"name": "newer"})
    yield
    for agent in (AGENT, "/v2/sessions/newer/agent"):
        client.call("POST", f"{agent}/run", {"goal": "[scenario:pictures]"})
        _expect(client, "completed", agent)


@case("screenshots of 100 pages")
def _pages(client: Client) -> Iterator[None]:
    visit = [{"visit": "https://example.com/{{ index }}"}, {"screenshot": {}}]
    return _turn(client, {"steps": [{"repeat": 100, "steps": visit}]}, "completed")


@case("adding a scenario of 10,000 steps")
def _large_scenario(client: Client) -> Iterator[None]:
    project = new_session(client)
    texts = (f"Row {n} of {{{{ goal }}}}" if n % 10 == 0 else f"Row {n}" for n in range(10_000))
    scenario = {"steps": [{"step": text} for text in texts]}
    yield
    client.call("PUT", f"{project}/scenarios/large", scenario)


@case("handing over 10,000 steps, and saving them")
def _handed(client: Client) -> Iterator[None]:
    project = play(client, [{"live": {}}])
    turn = f"{project}/turns/{client.json('GET', f'{project}/turns')['turns'][0]['id']}"
    yield
    client.call("POST", f"{turn}/steps", [{"step": f"Row {n}"} for n in range(10_000)])
    client.call("GET", f"{turn}/scenario")


@case("a pattern that runs away")
def _pattern(client: Client) -> Iterator[None]:
    scenario = {"match": {"goal_regex": r"^(\w|\w\w|\s)+$"}, "steps": []}
    return _turn(client, scenario, "error", goal="Total the ledger " * 20 + "!")


@case("a template that runs away")
def _template(client: Client) -> Iterator[None]:
    loops = "{% for a in context %}{% for b in context %}{% endfor %}{% endfor %}"
    return _turn(client, {"steps": [{"step": loops}]}, "error", context="x" * 100_000)


@case("a template of 500,000 rows")
def _rows(client: Client) -> Iterator[None]:
    rows = "{% for n in range(500000) %}{{ n }},42\n{% endfor %}"
    return _turn(client, {"steps": [{"write": {"path": "a.csv", "text": rows}}]}, "completed")


@case("100,000 events, played, read and deleted")
def _events(client: Client) -> Iterator[None]:
    yield
    project = play(client, steps(100_000))
    for _ in ("first", "later"):
        client.call("GET", f"{AGENT}/events")
    client.call("DELETE", project)


@case("a page of 100 events of 1 MB")
def _page(client: Client) -> Iterator[None]:
    play(client, [{"repeat": 100, "steps": [{"step": "{{ 'x' * 1000000 }}"}]}])
    yield
    client.call("GET", f"{AGENT}/events/page")
    client.call("GET", f"{AGENT}/events")


@case("advancing past 20,000 waits")
def _waits(client: Client) -> Iterator[None]:
    project = new_session(client, clock="manual")
    scenario = {"steps": [{"repeat": 20_000, "steps": [{"wait": "1ms"}]}]}
    client.call("PUT", f"{project}/scenarios/default", scenario)
    client.call("POST", f"{AGENT}/run", {"goal": "Go"})
    yield
    client.call("POST", f"{project}/clock/advance", {"by": "1m"})
    _expect(client, "completed")


@case("the journal of 10,000 requests")
def _journal(client: Client) -> Iterator[None]:
    project = play(client, steps(1))
    for _ in range(10_000):
        client.call("GET", AGENT)
    yield
    for report in ("journal", "journal?full=true", "timeline", "audit"):
        client.call("GET", f"{project}/{report}")
    client.call("DELETE", project)


@case("100 MiB uploaded, read and zipped")
def _uploads(client: Client) -> Iterator[None]:
    new_session(client)
    content = os.urandom(100 * MIB)
    yield
    client.call("PUT", f"{_SESSION}/files?path=big.bin", content[: 64 * MIB])
    artifact = client.json("POST", f"{_SESSION}/artifacts?filename=big.bin", content)
    client.call("GET", f"{_SESSION}/artifacts/{artifact['id']}")
    client.call("GET", f"{_SESSION}/artifacts/zip")


@case("100 MiB written and downloaded by a scenario")
def _copies(client: Client) -> Iterator[None]:
    new_session(client)
    yield
    client.call("POST", f"{AGENT}/run", {"goal": "[scenario:copies]"})
    _expect(client, "completed")


@case("a million lines from `exec`")
def _flood(client: Client) -> Iterator[None]:
    new_session(client)
    yield
    client.call("POST", "/sessions/bench/exec", {"command": "seq 1000000"})


@case("deleting 1,000 sessions")
def _sessions(client: Client) -> Iterator[None]:
    project = new_session(client, max_sessions=1001)
    for number in range(1000):
        client.call("POST", "/sessions", {"name": f"s{number}"})
        client.call("POST", f"/v1/sessions/s{number}/agent/run", {"goal": "Go"})
    yield
    client.call("GET", "/sessions")
    client.call("DELETE", project)


def _watch(port: int, path: str, pipe: Connection) -> None:
    """In a process of its own, so that the heavy client can't hold it up."""
    with Client(port) as client:
        client.call("GET", path)
        pipe.send("watching")
        longest = 0.0
        while not pipe.poll(0.002):
            longest = max(longest, milliseconds_each(partial(client.call, "GET", path), 1))
        pipe.send(longest)


def longest_wait(heavy: Case, folder: Path) -> float:
    """In milliseconds, on a new server."""
    flags = ["--scenarios", folder] if heavy in (_pictures, _copies) else []
    with started(OURS.with_flags(*flags)) as server, Client(server.port) as client:
        client.call("POST", "/sessions", {"name": "bench"})
        if (path := "/sessions/bench" if heavy is _first_run else AGENT) == AGENT:
            client.call("POST", f"{AGENT}/run", {"goal": "Go"})
        next(requests := heavy(client))
        pipe, theirs = multiprocessing.Pipe()
        watcher = multiprocessing.Process(target=_watch, args=(server.port, path, theirs))
        watcher.start()
        theirs.close()
        try:
            pipe.recv()
            next(requests, None)
        finally:
            pipe.send("stop")
            watcher.join()
        return float(pipe.recv())


def write_scenarios(folder: Path) -> None:
    noise = Image.effect_noise((500, 375), 64).convert("RGB")
    noise.resize((4000, 3000), Image.Resampling.NEAREST).save(folder / "photo.png")
    (folder / "big.bin").write_bytes(bytes(100 * MIB))
    (folder / "pictures.yaml").write_text(_PICTURES)
    (folder / "copies.yaml").write_text(_COPIES)


def stalls(_: Sequence[Contender]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_scenarios(folder := Path(name))
        for during, heavy in CASES.items():
            waited = longest_wait(heavy, folder)
            yield Row(f"Longest wait during {during}", "ms", waited, "the budget", 100, 1)
