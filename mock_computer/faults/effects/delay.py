from typing import Any, Literal

from pydantic import Field, model_validator
from starlette.types import Message

from mock_computer.domain.times import Duration
from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule


class Delay(FaultRule):
    """The request takes effect at once, and its response is delayed in real time."""

    effect: Literal["delay"]
    by: Duration = Field(description="How long, in real time.")

    @model_validator(mode="before")
    @classmethod
    def _says_how_long(cls, given: Any) -> Any:
        spelled_right = isinstance(given, dict) and given.keys() <= cls.model_fields.keys()
        if spelled_right and given.get("by") is None:
            raise ValueError("`delay` needs `by`.")
        return given

    async def head(self, injection: Injection, message: Message) -> None:
        injection.fire()
        await injection.reply.linger(self.by / 1000)
        await super().head(injection, message)
