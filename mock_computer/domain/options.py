"""A project's options, with their defaults and limits."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from mock_computer.domain.skills import NAME_PATTERN, not_a_route
from mock_computer.domain.store import LIMIT_BYTES
from mock_computer.domain.times import LONGEST, MINUTE, Duration, format_duration

MIN_IDLE = MINUTE
STOP_BEFORE_DEADLINE = 12 * MINUTE


class VendorSkill(BaseModel):
    """One of Pine's own skills, which comes with the account."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    name: Annotated[str, Field(pattern=NAME_PATTERN), AfterValidator(not_a_route)]
    description: str = ""


class ProjectConfig(BaseModel):
    """How a project behaves. The command line's flags and their help are generated from these."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    seed: int = Field(
        default=0,
        ge=-(2**63),
        lt=2**63,
        description="The seed for generated ids and for the gaps between event ids.",
    )
    clock: Literal["real", "manual"] = Field(
        default="real",
        description="The project's clock. A manual clock moves only when you advance it.",
    )
    gaps: bool = Field(default=True, description="Whether event ids skip numbers.")
    redeliver: int = Field(
        default=1,
        ge=0,
        le=1_000_000,
        description="How many events are sent again when a stream resumes.",
    )
    keepalive: Duration = Field(
        default="20s",  # as a caller spells it, since the OpenAPI document shows it as it is here
        validate_default=True,
        description="The real time between keep-alive comments on a stream.",
    )
    max_sessions: int = Field(
        default=100, ge=1, le=1_000_000, description="The most sessions that a Computer can have."
    )
    unmatched: Literal["default", "error"] = Field(
        default="default",
        description="What a run does when no scenario matches its goal: play the default scenario, "
        "or fail.",
    )
    skills: tuple[VendorSkill, ...] = Field(
        default=(),
        strict=False,
        description="Pine's built-in skills. Each has a name and a description.",
    )
    sandbox_start: Duration = Field(
        default="0s", validate_default=True, description="How long a new sandbox stays Pending."
    )
    sandbox_stop: Duration = Field(
        default="0s", validate_default=True, description="How long a sandbox takes to stop."
    )
    max_idle: Duration = Field(
        default="24h",
        validate_default=True,
        description="The longest idle timeout that a client may set. "
        "It applies only with `lifecycle`.",
    )
    max_age: Duration = Field(
        default="168h",
        validate_default=True,
        description="How long a sandbox may run. It applies only with `lifecycle`.",
    )
    lifecycle: bool = Field(
        default=True,
        description="Whether the project has a lifecycle policy, which limits a sandbox's age and "
        "lets clients change its idle timeout.",
    )
    max_computers: int | None = Field(
        default=None,
        ge=0,
        le=1_000_000,
        description="The most sandboxes at one time. The project's first sandbox doesn't count.",
    )
    store_limit: int = Field(
        default=LIMIT_BYTES,
        ge=0,
        le=2**53,
        description="The size in bytes at which an artifact store is full.",
    )
    agent: Literal["scripted", "live"] = Field(
        default="scripted",
        description="With `live`, a run that names no scenario waits for you to supply its steps.",
    )
    generations: tuple[Literal["v1", "v2"], ...] = Field(
        default=("v1", "v2"),
        strict=False,
        description="The versions of the agent API to serve. Pine's current runtimes deny v1.",
    )
    pace: Duration = Field(
        default="0s",
        validate_default=True,
        description="How long the agent pauses before each step.",
    )

    @field_validator("keepalive")
    @classmethod
    def _not_zero(cls, interval: int) -> int:
        if not interval:
            raise ValueError("must be at least 1ms")
        return interval

    @field_validator("max_idle", "max_age")
    @classmethod
    def _leaves_time_to_work(cls, limit: int, info: ValidationInfo) -> int:
        least = MIN_IDLE + (STOP_BEFORE_DEADLINE if info.field_name == "max_age" else 0)
        if limit < least:
            raise ValueError(f"must be at least {format_duration(least)}")
        return limit

    @field_validator("skills")
    @classmethod
    def _distinct(cls, skills: tuple[VendorSkill, ...]) -> tuple[VendorSkill, ...]:
        for name, count in Counter(skill.name for skill in skills).items():
            if count > 1:
                raise ValueError(f"names `{name}` more than once")
        return skills

    @field_validator("generations")
    @classmethod
    def _at_least_one(cls, generations: tuple[str, ...]) -> tuple[str, ...]:
        if not generations:
            raise ValueError("must include `v1`, `v2` or both")
        return tuple(sorted(set(generations)))

    @property
    def longest_idle(self) -> int:
        """`max_idle` is part of the lifecycle policy, so it applies only with one."""
        return self.max_idle if self.lifecycle else LONGEST

    def serves(self, generation: int) -> bool:
        return f"v{generation}" in self.generations

    def overlaid(self, other: "ProjectConfig") -> "ProjectConfig":
        """Returns these options, overridden by those that were set explicitly in `other`."""
        return self.model_copy(
            update={name: getattr(other, name) for name in other.model_fields_set}
        )
