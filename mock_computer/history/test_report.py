from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class TestReport(BaseModel):
    """How the test that used a project ended. For `explore` it stands in for an exit status."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    outcome: Literal["passed", "skipped", "failed", "error"] = Field(
        description="The worst that the test runner reports, apart from the audit. `failed` is "
        "for an assertion, and `error` for any other exception."
    )
    output: str | None = Field(default=None, description="The test's stdout, if it is known.")
    stderr: str | None = Field(default=None, description="The test's stderr, if it is known.")
    output_hidden: str | None = Field(
        default=None, description="Why `output` is not known, and how to make it visible."
    )
    error: str | None = Field(default=None, description="The test's failure, in one line.")
