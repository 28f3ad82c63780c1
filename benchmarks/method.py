"""What the measures share. Contenders take turns, so that noise hits all alike."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import median

from benchmarks.clients import Client
from benchmarks.servers import OURS, RELEASE

ROUNDS = 5
SHORT_ROUNDS = 25  # for what uses the disk, whose speed drifts within seconds
MIB = 1024 * 1024
AGENT = "/v1/sessions/bench/agent"
_NOISE = 0.1  # by which a build may seem worse than an equal one


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    ours: float
    against: str
    theirs: float | None  # None when it isn't installed
    at_most: float | None = None
    at_least: float | None = None


def against_release(measure: str, unit: str, figures: Mapping[str, float]) -> Iterator[Row]:
    if RELEASE in figures:
        target = {"at_least": 1 - _NOISE} if unit == "a second" else {"at_most": 1 + _NOISE}
        yield Row(measure, unit, figures[OURS.name], RELEASE, figures[RELEASE], **target)


def in_turns(trials: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, float]:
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


def new_session(client: Client, **options: object) -> str:
    """Makes the session `bench` in a new project, and returns the project's path."""
    project = new_project(client, **options)
    client.call("POST", "/sessions", {"name": "bench"})
    return project


def play(client: Client, steps: list[object], **run: object) -> str:
    """Runs these steps in a `new_session`, as far as they get at once."""
    project = new_session(client)
    client.call("PUT", f"{project}/scenarios/default", {"steps": steps})
    client.call("POST", f"{AGENT}/run", {"goal": "Go", **run})
    client.call("POST", f"{project}/clock/advance", {"by": 0})
    return project


def steps(count: int) -> list[object]:
    return [{"repeat": count, "steps": [{"step": "Reading the ledger"}]}]
