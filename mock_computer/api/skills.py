"""Routes for a Computer's skills and their versions."""

from typing import Annotated, Any, cast

from pydantic import AfterValidator, Field, field_validator
from typing_extensions import TypedDict

from mock_computer.api.access import COMPUTER
from mock_computer.domain.options import VendorSkill
from mock_computer.domain.problems import Problem
from mock_computer.domain.skills import (
    NAME_PATTERN,
    SkillShelf,
    SkillVersion,
    Status,
    not_a_route,
)
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("/v1", COMPUTER)
_ROLE_GUIDE = "computer-agent"  # the one skill of Pine's whose text is served


class NewSkill(Body):
    name: Annotated[str, Field(pattern=NAME_PATTERN), AfterValidator(not_a_route)]
    skill_md: Text
    reason: Text
    origin: str | None = None
    tainted: bool | None = None


class Activation(Body):
    version: int

    @field_validator("version", mode="before")
    @classmethod
    def _not_text(cls, version: Any) -> Any:
        if isinstance(version, str):
            raise ValueError(
                "must be a JSON integer, as at Pine. Go SDKs before 0.3.18 send a string, so "
                "they can't activate a skill. Upgrade the SDK"
            )
        return version


class Switch(Body):
    enabled: bool


class Version(TypedDict):
    name: str
    version: int
    status: Status
    created_at: str
    activated_at: str | None
    reason: str
    origin: str
    tainted: bool
    body: str


class Skill(TypedDict):
    name: str
    description: str
    origin: str
    enabled: bool
    switchable: bool


class SkillWithBody(Skill):
    version: int
    body: str


class Skills(TypedDict):
    skills: list[Skill]


class Draft(TypedDict):
    draft: Version


class Drafts(TypedDict):
    drafts: list[Version]


class Versions(TypedDict):
    versions: list[Version]


class SkillSwitch(TypedDict):
    name: str
    enabled: bool


class Switched(TypedDict):
    skill: SkillSwitch
    changed: bool


def _shelf(call: Call) -> SkillShelf:
    return call.sandbox.computer.skills


def _version(version: SkillVersion) -> Version:
    return cast(Version, version.describe())


def _skill(version: SkillVersion) -> Skill:
    return Skill(
        name=version.name,
        description=version.description,
        origin="learned",  # apps take any other value for one of Pine's own skills
        enabled=version.enabled,
        switchable=True,
    )


def _vendor_skill(shelf: SkillShelf, skill: VendorSkill) -> Skill:
    return Skill(
        name=skill.name,
        description=skill.description,
        origin="pine",
        enabled=shelf.usable(skill.name),
        switchable=True,
    )


@routes.add("POST /sessions/{name}/skills", "skills.register")
async def register(call: Call, body: NewSkill) -> Draft:
    redaction = call.agent_session.secrets.redaction()
    redaction.strings(body.model_dump())
    if redaction.names:
        names = ", ".join(f"${name}" for name in sorted(redaction.names))
        raise Problem(
            "secret-in-skill", f"This skill contains the value of a secret. Write {names} instead."
        )
    origin, tainted = body.origin or "authored", bool(body.tainted)
    draft = _shelf(call).draft(body.name, body.skill_md, body.reason, origin, tainted=tainted)
    return {"draft": _version(draft)}


@routes.add("GET /skills", "skills.list")
async def list_active(call: Call) -> Skills:
    shelf = _shelf(call)
    learned = [_skill(version) for version in shelf.all_versions() if version.status == "active"]
    return {"skills": [_vendor_skill(shelf, skill) for skill in shelf.vendor.values()] + learned}


@routes.add("GET /skills/drafts", "skills.drafts")
async def drafts(call: Call) -> Drafts:
    return {"drafts": [_version(v) for v in _shelf(call).all_versions() if v.status == "pending"]}


@routes.add("GET /skills/versions", "skills.all_versions")
async def all_versions(call: Call) -> Versions:
    return {"versions": [_version(version) for version in _shelf(call).all_versions()]}


@routes.add("GET /skills/{name}", "skills.get")
async def get(call: Call, name: str) -> SkillWithBody:
    shelf = _shelf(call)
    if skill := shelf.vendor.get(name):
        if name != _ROLE_GUIDE:
            raise Problem("forbidden", "The text of Pine's own skills can't be read.")
        return {**_vendor_skill(shelf, skill), "version": 1, "body": skill.description}
    active = shelf.active(name)
    return {**_skill(active), "version": active.number, "body": active.body}


@routes.add("GET /skills/{name}/versions", "skills.versions")
async def versions(call: Call, name: str) -> Versions:
    return {"versions": [_version(version) for version in _shelf(call).versions(name)]}


@routes.add("GET /skills/{name}/versions/{version}", "skills.version")
async def get_version(call: Call, name: str, version: int) -> Version:
    return _version(_shelf(call).version(name, version))


@routes.add("DELETE /skills/{name}/versions/{version}", "skills.delete_version")
async def delete_version(call: Call, name: str, version: int) -> Version:
    found = _shelf(call).version(name, version)
    found.status = "deleted"
    return _version(found)


@routes.add("POST /skills/{name}/activate", "skills.activate")
async def activate(call: Call, name: str, body: Activation) -> Version:
    return _version(_shelf(call).activate(name, body.version))


@routes.add("POST /skills/{name}/deactivate", "skills.deactivate")
async def deactivate(call: Call, name: str) -> Versions:
    _shelf(call).deactivate(name)
    return await versions(call, name)


@routes.add("PUT /skills/{name}/enabled", "skills.set_enabled")
async def set_enabled(call: Call, name: str, body: Switch) -> Switched:
    changed = _shelf(call).switch(name, enabled=body.enabled)
    return Switched(skill=SkillSwitch(name=name, enabled=body.enabled), changed=changed)
