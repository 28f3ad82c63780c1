"""Routes for a Computer's saved state, capabilities and health."""

from typing import Literal

from starlette.responses import PlainTextResponse, Response
from typing_extensions import TypedDict

from mock_computer.api.access import COMPUTER, NO_TOKEN
from mock_computer.domain.problems import Problem
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("", COMPUTER)
_FEATURES = {
    "agent": ("Agent", "Turns played from scenarios."),
    "artifacts": ("Artifacts", "Session artifacts and the Computer's artifact store."),
    "browser": ("Browser", "Simulated tabs, observations and actions."),
    "shell": ("Shell", "Commands in real bash."),
    "skills": ("Skills", "Learned skills and their versions."),
}


class Captured(TypedDict):
    snapshot_id: str
    skipped: bool


class Finished(TypedDict):
    saved: bool


class SavedState(TypedDict):
    snapshot_id: str
    computer_id: str
    component: Literal["live"]
    envelope_version: int
    size_bytes: int


class Protocols(TypedDict):
    agent: list[int]


class Feature(TypedDict):
    id: str
    title: str
    description: str


class ComputerLimit(Feature):
    value: int
    unit: str
    scope: str
    kind: str


class Capabilities(TypedDict):
    protocols: Protocols
    features: list[Feature]
    limits: list[ComputerLimit]


class Health(TypedDict):
    ok: bool


@routes.add("POST /v1/coord/capture", "state.capture")
async def capture(call: Call) -> Captured:
    snapshot, skipped = call.sandbox.capture()
    return Captured(snapshot_id=snapshot.id, skipped=skipped)


@routes.add("POST /v1/coord/finish", "state.finish")
async def finish(call: Call) -> Finished:
    call.sandbox.finish()
    return Finished(saved=not call.sandbox.ephemeral)


@routes.add("GET /state", "state.get")
async def get(call: Call) -> SavedState:
    computer = call.sandbox.computer
    if computer.snapshot is None:
        raise Problem(
            "no-snapshot",
            "This Computer has no saved state yet. Save it with `POST /v1/coord/capture`.",
        )
    return SavedState(
        snapshot_id=computer.snapshot.id,
        computer_id=computer.id,
        component="live",
        envelope_version=3,
        size_bytes=computer.snapshot.size,
    )


@routes.add("GET /v1/capabilities", "capabilities")
async def capabilities(call: Call) -> Capabilities:
    options = call.project.options
    features = [
        Feature(id=name, title=title, description=description)
        for name, (title, description) in _FEATURES.items()
        if name != "shell" or call.machine.shell_enabled
    ]
    sessions = ComputerLimit(
        id="sessions.concurrent",
        title="Sessions",
        description="The most sessions that this Computer can have at once.",
        value=options.max_sessions,
        unit="count",
        scope="computer",
        kind="maximum",
    )
    protocols = Protocols(agent=[number for number in (1, 2) if options.serves(number)])
    return Capabilities(protocols=protocols, features=features, limits=[sessions])


@routes.add("GET /health", "health", NO_TOKEN)
async def health() -> Health:
    return {"ok": True}


@routes.add("GET /metrics", "metrics", NO_TOKEN, produces="text/plain")
async def metrics(call: Call) -> Response:
    sessions = call.sandbox.sessions.values()
    gauges = {"sessions": len(sessions), "turns_in_progress": sum(s.busy for s in sessions)}
    lines = (f"# TYPE computer_{name} gauge\ncomputer_{name} {n}\n" for name, n in gauges.items())
    return PlainTextResponse("".join(lines), media_type="text/plain; version=0.0.4")
