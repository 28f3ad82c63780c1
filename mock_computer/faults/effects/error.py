import math
from http import HTTPStatus
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message

from mock_computer.domain.problems import CATALOGUE, Problem, suggestion
from mock_computer.domain.times import Duration
from mock_computer.faults.rule import FaultRule
from mock_computer.faults.strike import Strike


class InjectError(FaultRule):
    """An error takes the place of the answer."""

    effect: Literal["error"]
    problem: str | None = Field(default=None, description="A slug from the catalogue.")
    status: Annotated[int, Field(ge=400, le=599)] | None = Field(
        default=None, description="A status. Without `problem`, a gateway's plain reply."
    )
    applied: bool = Field(default=False, description="Whether the request takes effect.")
    retry_after: Duration | None = Field(default=None, description="Sets `Retry-After`.")

    @field_validator("problem")
    @classmethod
    def _known_problem(cls, problem: str | None) -> str | None:
        slug = problem and problem.removeprefix("/errors/")
        if slug is not None and slug not in CATALOGUE:
            raise ValueError(f"names no problem. {suggestion(slug, CATALOGUE)}")
        return slug

    @model_validator(mode="after")
    def _names_an_error(self) -> Self:
        if not (self.problem or self.status):
            raise ValueError("`error` needs `problem` or `status`.")
        return self

    async def serve(self, strike: Strike) -> None:
        await (strike.run_handler() if self.applied else self._answer(strike))

    async def head(self, strike: Strike, message: Message) -> None:
        await self._answer(strike)

    async def _answer(self, strike: Strike) -> None:
        call, status = strike.call, self.status or 0
        strike.withhold()
        response: Response
        if self.problem:
            detail = "A fault rule asked for this error."
            response = call.error_response(Problem(self.problem, detail, status=status))
        else:
            phrase = next((known.phrase for known in HTTPStatus if known == status), "Error")
            response = PlainTextResponse(f"{status} {phrase}\n", status)
        strike.reply.delivery.problem = self.problem
        if self.retry_after is not None:
            strike.reply.delivery.retry_after = seconds = math.ceil(self.retry_after / 1000)
            response.headers["retry-after"] = str(seconds)
        await response(call.scope, call.receive, strike.reply.send)
