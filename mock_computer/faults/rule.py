"""The base classes of fault rules. Each effect is a subclass in a module of `effects`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from mock_computer.domain.operations import OPERATIONS, STREAMS, checked_pattern, selects
from mock_computer.domain.problems import suggestion
from mock_computer.units import units_in

if TYPE_CHECKING:
    from starlette.types import Message

    from mock_computer.faults.injection import Injection, Piece


def number_or(word: str) -> WrapValidator:
    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:  # which would tell of one half of the union only
            raise ValueError(f"must be `{word}`, or a whole number from 1.") from None

    return WrapValidator(validate)


Count = Annotated[int, Field(ge=0, le=2**53)]
Positive = Annotated[int, Field(ge=1, le=2**53)]
How = Annotated[Literal["close", "reset"], Field(description="How the connection is cut.")]


class FaultRule(BaseModel):
    """Lets `skip` matching requests pass, and injects a fault into the next `times`."""

    # Validating this class yields the subclass that `effect` names.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    applies_to: ClassVar[frozenset[str]] = OPERATIONS
    needs_socket: ClassVar[bool] = False  # it cuts the connection, which ASGI can't
    idle_when: ClassVar[str] = ""  # why it may leave a matching request unchanged

    operation: Annotated[str, AfterValidator(checked_pattern)] = Field(
        description="An operation's name, which may end in `*`."
    )
    effect: str
    session: str | None = Field(default=None, description="Matches only this session's requests.")
    contains: str | None = Field(
        default=None,
        min_length=1,
        description="Matches only requests with this text in their path, query or JSON body.",
    )
    skip: Count = Field(default=0, description="How many matching requests pass first.")
    times: Annotated[Positive | Literal["always"], number_or("always")] = Field(
        default=1, description="How many requests get the fault."
    )

    def covers(self, operation: str) -> bool:
        return operation in self.applies_to and selects(self.operation, operation)

    # These three pass everything on. An effect overrides the part that it breaks.

    async def serve(self, injection: Injection) -> None:
        await injection.run_handler()

    async def head(self, injection: Injection, message: Message) -> None:
        await injection.reply.send(message)

    async def piece(self, injection: Injection, piece: Piece) -> None:
        await injection.send(piece)

    @classmethod
    def options(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in FaultRule.model_fields]

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_effect(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Any:
        if cls is not FaultRule or not isinstance(given, Mapping):
            return handler(given)
        name = given.get("effect")
        if not (isinstance(name, str) and (model := effects().get(name))):
            return handler(given)  # which refuses it
        if stray := sorted((given.keys() & known_fields(cls)) - model.model_fields.keys()):
            takes = ", ".join(f"`{option}`" for option in model.options()) or "no options"
            raise ValueError(f"`{name}` has no use for `{stray[0]}`. It takes {takes}.")
        return model.model_validate(given)

    @field_validator("effect")
    @classmethod
    def _known_effect(cls, effect: str) -> str:
        if cls is FaultRule:
            raise ValueError(f"names no effect. {suggestion(effect, effects())}")
        return effect

    @model_validator(mode="after")
    def _can_strike(self) -> Self:
        if not any(map(self.covers, self.applies_to)):
            needed = "a stream" if self.applies_to == STREAMS else "a stream with a cursor"
            nearest = suggestion(self.operation, self.applies_to)
            raise ValueError(
                f"`{self.effect}` needs {needed}, unlike `{self.operation}`. {nearest}"
            )
        return self

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        reference = handler(core_schema)
        schema = handler.resolve_ref_schema(reference)
        if cls is FaultRule:
            members: Any = reduce(or_, effects().values())
            union = TypeAdapter[Any](Annotated[members, Field(discriminator="effect")])
            schema.clear()
            schema |= handler(union.core_schema)
        else:
            schema["properties"]["effect"]["description"] = cls.__doc__
        return reference


class StreamRule(FaultRule):
    """Sees a stream event by event. A refusal isn't a stream, and passes whole."""

    applies_to: ClassVar[frozenset[str]] = STREAMS

    async def event(self, injection: Injection, event: Piece) -> None:
        raise NotImplementedError

    async def piece(self, injection: Injection, piece: Piece) -> None:
        if not piece.ends:
            await injection.send(piece)
        for event in piece.events():
            if not injection.is_broken:
                await self.event(injection, event)


class RewritingRule(StreamRule):
    """Sends other bytes in place of each event."""

    idle_when = "the response held no event"

    def rewrite(self, frame: bytes) -> bytes:
        """`frame` is one event. It has one `data: ` line, which comes last, and a blank line."""
        raise NotImplementedError

    async def event(self, injection: Injection, event: Piece) -> None:
        if (data := self.rewrite(event.data)) != event.data:
            injection.fire()
        await injection.send(replace(event, data=data, ends=[len(data)]))


class AfterEventsRule(StreamRule):
    """Lets so many new events through, and then breaks the stream off."""

    idle_when = "the stream had too few new events for `after_events`"

    after_events: Count = Field(default=0, description="Events past the cursor to send first.")

    async def break_off(self, injection: Injection) -> None:
        raise NotImplementedError

    async def head(self, injection: Injection, message: Message) -> None:
        await super().head(injection, message)
        if message["status"] == 200 and not self.after_events:
            await self.break_off(injection)

    async def event(self, injection: Injection, event: Piece) -> None:
        await injection.send(event)
        if injection.is_new(event) and injection.new_events == self.after_events:
            await self.break_off(injection)


@cache
def effects() -> dict[str, type[FaultRule]]:
    models: list[type[FaultRule]] = units_in("mock_computer.faults.effects", FaultRule)
    return {get_args(model.model_fields["effect"].annotation)[0]: model for model in models}


def known_fields(model: type[BaseModel]) -> set[str]:
    """To suggest for a misspelt key. For a rule, those of every effect."""
    models = effects().values() if model is FaultRule else [model]
    return {name for each in models for name in each.model_fields}
