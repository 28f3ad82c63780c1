"""The portal's routes: control tokens, Computers and attach credentials."""

import re
from typing import Annotated, Literal, NotRequired, Self, cast

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from mock_computer.api import tokens
from mock_computer.api.access import PORTAL
from mock_computer.domain.computer import CaptureKey, Computer, Persistence
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.records import Receipt
from mock_computer.domain.times import SECOND, real_now, rfc3339
from mock_computer.web.bodies import Body, Count, Text
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header
from mock_computer.web.routing import Routes

routes = Routes("/v1", PORTAL)
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_COUNTRIES = ("US", "CA", "DE", "GB", "JP")


class Location(Body):
    country: Annotated[str, Field(pattern=r"^[A-Z]{2}$")] | None = None
    mode: Literal["direct"] | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.country is None) == (self.mode is None):
            raise ValueError("must have either `country` or `mode`")
        return self


class Placement(Body):
    persistence_mode: Persistence | None = None
    location: Location | None = None

    def named_location(self) -> dict[str, str] | None:
        return self.location.model_dump(exclude_none=True) if self.location else None


class Registration(Placement):
    computer_id: Text


class AttachRequest(Placement):
    pod_uid: Text
    coord_boot_id: Text
    sandbox_id: Text
    expected_binding_revision: Count
    pk_computer: str | None = None
    key_generation: Count | None = None


class ControlToken(TypedDict):
    token: str
    expires_in: int


class ComputerInfo(TypedDict):
    computer_id: str
    binding_revision: int
    sandbox_id: NotRequired[str]


class AttachCredentials(TypedDict):
    bind_token: str
    broker_grant: str
    key_assertion: NotRequired[str]
    binding_revision: int
    location: dict[str, str]
    bind_token_expires_at: str
    broker_grant_expires_at: str


class Country(TypedDict):
    country: str


class Locations(TypedDict):
    locations: list[Country]
    default_location: Country


class LifecyclePolicy(TypedDict):
    max_idle_timeout_seconds: int
    max_runtime_age_seconds: int


class Policy(TypedDict):
    max_concurrent_computers: int | None
    lifecycle: LifecyclePolicy | None


def checked_computer_id(computer_id: str) -> str:
    if not _UUID7.fullmatch(computer_id):
        raise Problem("invalid-field", "`computer_id` must be a lowercase UUIDv7.", status=422)
    return computer_id


def _describe(computer: Computer) -> ComputerInfo:
    info = ComputerInfo(computer_id=computer.id, binding_revision=computer.revision)
    if computer.sandbox_id:
        info["sandbox_id"] = computer.sandbox_id
    return info


def _capture_key(body: AttachRequest) -> CaptureKey | None:
    from mock_computer.runtime import sealing

    if body.persistence_mode == "ephemeral":
        if body.pk_computer:
            raise invalid("pk_computer", "is not allowed for an ephemeral Computer. Leave it out.")
        return None
    if not body.pk_computer or body.key_generation is None:
        missing = "key_generation" if body.pk_computer else "pk_computer"
        raise invalid(missing, "is required unless `persistence_mode` is `ephemeral`.")
    try:
        sealing.seal(b"", tokens.from_base64url(body.pk_computer), "")
    except ValueError:
        raise invalid("pk_computer", "must be an X25519 key in unpadded base64url.") from None
    return CaptureKey(body.pk_computer, body.key_generation)


@routes.add("POST /control-token", "portal.control_token")
async def control_token(call: Call) -> ControlToken:
    token = tokens.mint(call.project, "control")
    return ControlToken(token=token, expires_in=tokens.LIFETIME // SECOND)


@routes.add("POST /computers", "computers.register", status=201)
async def register(call: Call, body: Registration) -> ComputerInfo:
    computer_id = checked_computer_id(body.computer_id)
    mode, location = body.persistence_mode, body.named_location()
    return _describe(Computer.register(call.project, computer_id, mode, location))


@routes.add("GET /computers/{id}", "computers.get")
async def get(call: Call) -> ComputerInfo:
    return _describe(call.project.computer(call.path_params["id"]))


@routes.add("DELETE /computers/{id}", "computers.delete", status=204)
async def delete(call: Call) -> None:
    """Deletes a Computer. Its id can never be used again, even if it was never registered."""
    project, computer_id = call.project, checked_computer_id(call.path_params["id"])
    (project.computers.get(computer_id) or Computer(id=computer_id, parent=project)).delete()


@routes.add("POST /computers/{id}/attach-credentials", "computers.attach")
async def attach(
    call: Call, body: AttachRequest, idempotency_key: Annotated[str, Header()] = ""
) -> AttachCredentials:
    project, computer_id = call.project, checked_computer_id(call.path_params["id"])
    key = _capture_key(body)
    known = project.computer(computer_id) if computer_id in project.computers else None
    if known and (receipt := known.receipts.get(idempotency_key)):
        return cast(AttachCredentials, receipt.answer)
    project.check_can_spend()
    computer = known or Computer(id=computer_id, parent=project)
    computer.check_revision(body.expected_binding_revision)
    Computer.register(
        project, computer_id, "persistent" if key else "ephemeral", body.named_location()
    )
    grant = computer.grant(body.sandbox_id, body.pod_uid, body.coord_boot_id, key)
    expiry = rfc3339(real_now() + tokens.LIFETIME)
    answer = AttachCredentials(
        bind_token=grant.id,
        broker_grant=grant.broker_grant,
        binding_revision=grant.revision,
        location=computer.location or {"country": _COUNTRIES[0]},
        bind_token_expires_at=expiry,
        broker_grant_expires_at=expiry,
    )
    if grant.key_assertion:
        answer["key_assertion"] = grant.key_assertion
    if idempotency_key:
        Receipt(id=idempotency_key, parent=computer, answer=answer)
    return answer


@routes.add("GET /locations", "portal.locations")
async def locations() -> Locations:
    countries = [Country(country=country) for country in _COUNTRIES]
    return Locations(locations=countries, default_location=countries[0])


@routes.add("GET /project-policy", "portal.policy")
async def policy(call: Call) -> Policy:
    options = call.project.options
    lifecycle = LifecyclePolicy(
        max_idle_timeout_seconds=options.max_idle // SECOND,
        max_runtime_age_seconds=options.max_age // SECOND,
    )
    return Policy(
        max_concurrent_computers=options.max_computers,
        lifecycle=lifecycle if options.lifecycle else None,
    )
