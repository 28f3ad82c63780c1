"""A fault rule, as scenarios, the admin API and the command line spell it."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from mock_computer.domain.operations import (
    OPERATIONS,
    RESUMABLE_STREAMS,
    STREAMS,
    checked_pattern,
    selects,
)
from mock_computer.domain.problems import CATALOGUE, suggestion
from mock_computer.domain.times import Duration

Effect = Literal[
    "lose_response",
    "lose_request",
    "error",
    "delay",
    "hang",
    "truncate",
    "drop_stream",
    "stall_stream",
    "duplicate_events",
    "rewind_stream",
    "fragment",
]
Count = Annotated[int, Field(ge=0, le=2**53)]
Positive = Annotated[int, Field(ge=1, le=2**53)]

_COMMON = {"operation", "effect", "session", "skip", "times"}
OPTIONS: dict[Effect, tuple[str, ...]] = {
    "lose_response": ("how",),
    "lose_request": ("how",),
    "error": ("problem", "status", "applied", "retry_after"),
    "delay": ("by",),
    "hang": (),
    "truncate": ("after_bytes", "how"),
    "drop_stream": ("after_events", "mid_event", "how"),
    "stall_stream": ("after_events",),
    "duplicate_events": (),
    "rewind_stream": ("events",),
    "fragment": ("bytes",),
}
_ONLY_ON: dict[Effect, frozenset[str]] = {
    "drop_stream": STREAMS,
    "stall_stream": STREAMS,
    "duplicate_events": STREAMS,
    "rewind_stream": RESUMABLE_STREAMS,
}


class FaultRule(BaseModel):
    """Lets `skip` matching requests pass, and strikes the next `times`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    operation: Annotated[str, AfterValidator(checked_pattern)] = Field(
        description="An operation's name, which may end in `*`."
    )
    effect: Effect = Field(description="What happens to a request that is struck.")
    session: str | None = Field(default=None, description="Strikes this session only.")
    skip: Count = Field(default=0, description="Matching requests that pass first.")
    times: Positive | Literal["always"] = Field(default=1, description="Requests to strike.")
    how: Literal["close", "reset"] = Field(default="close", description="How a connection is cut.")
    problem: str | None = Field(default=None, description="`error`: a slug from the catalogue.")
    status: Annotated[int, Field(ge=400, le=599)] | None = Field(
        default=None, description="`error`: a status. Without `problem`, a gateway's plain reply."
    )
    applied: bool = Field(default=False, description="`error`: whether the request takes effect.")
    retry_after: Duration | None = Field(default=None, description="`error`: sets `Retry-After`.")
    by: Duration | None = Field(default=None, description="`delay`: how long, in real time.")
    after_bytes: Count = Field(default=0, description="`truncate`: bytes of the body to send.")
    after_events: Count = Field(default=0, description="Events past the cursor to send first.")
    mid_event: bool = Field(default=False, description="`drop_stream`: adds half of the next one.")
    events: Positive | Literal["all"] = Field(
        default="all", description="`rewind_stream`: how far before the cursor to start."
    )
    bytes: Positive = Field(default=1, description="`fragment`: the size of each piece.")

    @field_validator("effect", mode="before")
    @classmethod
    def _known_effect(cls, effect: object) -> object:
        if isinstance(effect, str) and effect not in OPTIONS:
            raise ValueError(f"names no effect. {suggestion(effect, OPTIONS)}")
        return effect

    @field_validator("times", "events", mode="wrap")
    @classmethod
    def _number_or_word(
        cls, value: object, validate: ValidatorFunctionWrapHandler, field: ValidationInfo
    ) -> object:
        try:
            return validate(value)
        except ValidationError:  # which would tell of one half of the union only
            word = "always" if field.field_name == "times" else "all"
            raise ValueError(f"must be `{word}`, or a whole number from 1.") from None

    @field_validator("problem")
    @classmethod
    def _known_problem(cls, problem: str | None) -> str | None:
        slug = problem and problem.removeprefix("/errors/")
        if slug is not None and slug not in CATALOGUE:
            raise ValueError(f"names no problem. {suggestion(slug, CATALOGUE)}")
        return slug

    @model_validator(mode="after")
    def _options_suit_effect(self) -> Self:
        own = OPTIONS[self.effect]
        if stray := sorted(self.model_fields_set - _COMMON - set(own)):
            takes = ", ".join(f"`{name}`" for name in own) or "no options"
            raise ValueError(f"`{self.effect}` has no use for `{stray[0]}`. It takes {takes}.")
        if self.effect == "error" and not (self.problem or self.status):
            raise ValueError("`error` needs `problem` or `status`.")
        if self.effect == "delay" and self.by is None:
            raise ValueError("`delay` needs `by`.")
        streams = _ONLY_ON.get(self.effect)
        if streams and not any(self.covers(operation) for operation in streams):
            needed = "a stream" if streams == STREAMS else "a stream with a cursor"
            nearest = suggestion(self.operation, streams)
            raise ValueError(
                f"`{self.effect}` needs {needed}, unlike `{self.operation}`. {nearest}"
            )
        return self

    def covers(self, operation: str) -> bool:
        suitable = _ONLY_ON.get(self.effect, OPERATIONS)
        return operation in suitable and selects(self.operation, operation)
