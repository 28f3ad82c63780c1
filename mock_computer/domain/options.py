from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from mock_computer.domain.times import Duration


class ProjectOptions(BaseModel):
    """How a project behaves. The command line takes its flags and their help from here."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    seed: int = Field(default=0, ge=-(2**63), lt=2**63, description="Decides ids and gaps.")
    clock: Literal["real", "manual"] = Field(
        default="real", description="A manual clock moves only when advanced."
    )
    gaps: bool = Field(default=True, description="Whether event ids skip numbers.")
    redeliver: int = Field(
        default=1, ge=0, le=1_000_000, description="Events repeated when a stream resumes."
    )
    keepalive: Duration = Field(
        default="20s",  # as a caller spells it, since the OpenAPI document shows it as it is here
        validate_default=True,
        description="Real time between keep-alive comments on a stream.",
    )
    max_sessions: int = Field(default=100, ge=1, le=1_000_000, description="Sessions per Computer.")
    unmatched: Literal["default", "error"] = Field(
        default="default", description="What a goal gets when no scenario matches it."
    )

    @field_validator("keepalive")
    @classmethod
    def _not_zero(cls, interval: int) -> int:
        if not interval:
            raise ValueError("must be at least 1ms")
        return interval

    def overlaid(self, other: "ProjectOptions") -> "ProjectOptions":
        """These options, but for those that were given explicitly in `other`."""
        return self.model_copy(
            update={name: getattr(other, name) for name in other.model_fields_set}
        )
