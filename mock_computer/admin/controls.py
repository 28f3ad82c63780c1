"""The admin routes for scenarios, gates, the clock, faults and incidents."""

import binascii
from typing import Any, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypeAliasType, TypedDict

from mock_computer.domain.artifacts import check_filename
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.sandbox import FailedState
from mock_computer.domain.times import HOUR, Duration, rfc3339
from mock_computer.faults.rule import FaultRule
from mock_computer.observers import history_of, observer_of
from mock_computer.runtime import incidents
from mock_computer.scenario.language.loader import MAX_BYTES, Scenario
from mock_computer.web.bodies import small_body
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("/__mock/projects/{id}", ADMIN)
FaultInForce = TypeAliasType("FaultInForce", dict[str, Any])  # `web/schemas.py` details it
_KIND_BY_OPTION = {
    "reason": "fail_sandbox",
    "state": "fail_sandbox",
    "through": "prune_history",
    "stops_in": "age_sandbox",
}


class AdminBody(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


class Advance(AdminBody):
    by: Duration


class Incident(AdminBody):
    kind: Literal[incidents.IncidentKind, "age_sandbox", "download"]
    sandbox_id: str | None = None
    session: str | None = None
    filename: str | None = None
    text: str | None = None
    base64: str | None = None
    reason: str | None = Field(default=None, min_length=1, description="For `fail_sandbox`.")
    state: FailedState | None = Field(
        default=None, description="For `fail_sandbox`: the state to report. `Failed` by default."
    )
    through: int | None = Field(
        default=None, ge=1, description="For `prune_history`: the last event id to go."
    )
    stops_in: Duration | None = Field(
        default=None, description="For `age_sandbox`: the running time that is left. 1h by default."
    )

    @model_validator(mode="after")
    def _fields_suit_kind(self) -> Self:
        contents = (self.text is not None) + (self.base64 is not None)
        if self.kind != "download" and (contents or self.filename is not None):
            raise ValueError("Only `download` takes `filename`, `text` or `base64`.")
        if self.kind == "download" and (contents != 1 or self.filename is None):
            raise ValueError("`download` needs `filename`, and either `text` or `base64`.")
        for field, kind in _KIND_BY_OPTION.items():
            if self.kind != kind and getattr(self, field) is not None:
                raise ValueError(f"Only `{kind}` takes `{field}`.")
        return self

    def content(self) -> bytes:
        if self.base64 is None:
            return (self.text or "").encode()
        try:
            return binascii.a2b_base64("".join(self.base64.split()), strict_mode=True)
        except ValueError:
            raise invalid("base64", "must be standard base64, with its padding.") from None


class ScenarioInfo(TypedDict):
    name: str
    description: str
    source: str


class Scenarios(TypedDict):
    scenarios: list[ScenarioInfo]


class Now(TypedDict):
    now: str


class FaultsInForce(TypedDict):
    faults: list[FaultInForce]


class Happened(TypedDict):
    kind: str
    sandbox_id: str
    artifact_id: NotRequired[str]
    guid: NotRequired[str]


def _describe(scenario: Scenario) -> ScenarioInfo:
    return ScenarioInfo(
        name=scenario.name, description=scenario.description, source=scenario.source
    )


@routes.add("GET /scenarios", "admin.scenarios.list")
async def list_scenarios(call: Call) -> Scenarios:
    await call.services.library.load(call.project)
    return {"scenarios": [_describe(item) for item in call.services.library.listing(call.project)]}


@routes.add("PUT /scenarios/{name}", "admin.scenarios.put", accepts="application/yaml")
async def put_scenario(call: Call, name: str) -> ScenarioInfo:
    """The body is YAML or JSON."""
    text = await small_body(call, MAX_BYTES)
    return _describe(await call.services.library.add(call.project, name, text))


@routes.add("DELETE /scenarios/{name}", "admin.scenarios.delete", status=204)
async def delete_scenario(call: Call, name: str) -> None:
    call.services.library.remove(call.project, name)


@routes.add("POST /gates/{name}/open", "admin.gates.open", status=204)
async def open_gate(call: Call, name: str) -> None:
    call.project.open_gate(name)


@routes.add("POST /gates/{name}/close", "admin.gates.close", status=204)
async def close_gate(call: Call, name: str) -> None:
    call.project.open_gates.discard(name)


@routes.add("POST /clock/advance", "admin.clock.advance")
async def advance(call: Call, body: Advance) -> Now:
    """Responds once everything that was ready or fell due has happened, in order."""
    await call.machine.clock_driver(call.project).advance(body.by)
    return {"now": rfc3339(call.project.clock.now())}


@routes.add("POST /faults", "admin.faults.add", status=201)
async def add_fault(call: Call, body: FaultRule) -> FaultInForce:
    call.check_can_arm([body])
    return history_of(call).faults.arm(body).describe()


@routes.add("GET /faults", "admin.faults.list")
async def list_faults(call: Call) -> FaultsInForce:
    every = observer_of(call).imposed_faults.all + history_of(call).faults.all
    return {"faults": [armed.describe() for armed in every]}


@routes.add("DELETE /faults", "admin.faults.clear", status=204)
async def clear_faults(call: Call, operation: str | None = None) -> None:
    """All rules, or those that were armed with exactly this `operation`."""
    faults = history_of(call).faults
    if operation is None:
        faults.clear()
        return
    armed_with = dict.fromkeys(armed.rule.operation for armed in faults.all)
    if operation not in armed_with:
        listed = ", ".join(f"`{name}`" for name in armed_with) or "none"
        raise invalid("operation", f"must be that of an armed rule. There are: {listed}.")
    faults.remove(lambda armed: armed.rule.operation == operation)


@routes.add("POST /incidents", "admin.incidents.cause")
async def cause_incident(call: Call, body: Incident) -> Happened:
    """On the project's first Computer, unless `sandbox_id` names another."""
    sandbox = call.project.first_sandbox()
    if body.sandbox_id or body.kind != "spend_limit":  # which needs no sandbox to be running
        sandbox = call.project.sandbox(body.sandbox_id or sandbox.id)
    session = None if body.session is None else sandbox.session(body.session)
    happened = Happened(kind=body.kind, sandbox_id=sandbox.id)
    if body.kind == "age_sandbox":
        incidents.age(sandbox, HOUR if body.stops_in is None else body.stops_in)
        return happened
    if body.kind != "download":
        incidents.cause(
            body.kind, sandbox, session, reason=body.reason, state=body.state, through=body.through
        )
        return happened
    if sandbox.computer_id is None:
        raise Problem("not-bound", "Nothing downloads on a sandbox that has no Computer yet.")
    filename = check_filename(body.filename or "")
    if session:
        filename = session.secrets.redaction().text(filename)
    landed = call.machine.land_download(sandbox, session, filename, body.content())
    call.world.incident_caused.emit(body.kind, sandbox, session)
    return {**happened, "artifact_id": landed.id} if session else {**happened, "guid": landed.id}
