import math
import re
from http import HTTPStatus
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_core import to_json
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message

from mock_computer.domain.computer import revision_conflict
from mock_computer.domain.problems import (
    CATALOGUE,
    CODES,
    CodedProblem,
    Problem,
    history_expired,
    suggestion,
)
from mock_computer.domain.times import MINUTE, Duration
from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule

_DETAIL = "A fault rule asked for this error."
_USUAL_WAITS = {"COMPUTER_CREATE_RATE_LIMITED": MINUTE}


class InjectError(FaultRule):
    """The client gets an error in place of the response."""

    effect: Literal["error"]
    problem: str | None = Field(default=None, description="A problem type, such as `session-busy`.")
    code: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z][A-Za-z0-9_:.-]{0,99}$",
        description="A code of the portal or the control plane, such as `COMPUTER_CREATE_BUSY`.",
    )
    body: dict[str, JsonValue] | str | None = Field(
        default=None, description="A JSON object or a text, sent as it is with `status`."
    )
    status: Annotated[int, Field(ge=400, le=599)] | None = Field(
        default=None, description="The status. Alone, it gives a gateway's plain-text response."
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

    @field_validator("body", mode="wrap")
    @classmethod
    def _object_or_text(cls, body: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(body)
        except ValidationError:  # which would tell of one half of the union only
            raise ValueError("must be a JSON object or a text.") from None

    @model_validator(mode="after")
    def _names_an_error(self) -> Self:
        if sum(part is not None for part in (self.problem, self.code, self.body)) > 1:
            raise ValueError("`error` takes only one of `problem`, `code` and `body`.")
        if self.status or self.problem or self.code in CODES:
            return self
        if self.code:
            nearest = suggestion(self.code.upper(), CODES)
            raise ValueError(f"`code` needs `status` unless it is a known one. {nearest}")
        if self.body is not None:
            raise ValueError("`body` needs `status`.")
        raise ValueError("`error` needs `problem`, `code` or `status`.")

    async def serve(self, injection: Injection) -> None:
        await (injection.run_handler() if self.applied else self._answer(injection))

    async def head(self, injection: Injection, message: Message) -> None:
        await self._answer(injection)

    async def _answer(self, injection: Injection) -> None:
        call, delivery = injection.call, injection.reply.delivery
        injection.withhold()
        problem = self._problem(injection)
        response = call.error_response(problem) if problem else self._literal()
        delivery.problem = problem.slug if problem else None
        wait = _USUAL_WAITS.get(self.code or "") if self.retry_after is None else self.retry_after
        if wait is not None:
            delivery.retry_after = seconds = math.ceil(wait / 1000)
            response.headers["retry-after"] = str(seconds)
        await response(call.scope, call.receive, injection.reply.send)

    def _problem(self, injection: Injection) -> Problem | None:
        """With the further fields that the real one has."""
        call = injection.call
        if self.code:
            return CodedProblem(self.code, _DETAIL, status=self.status or 0)
        if not self.problem:
            return None
        problem = Problem(self.problem, _DETAIL, status=self.status or 0)
        assert call.operation
        if self.problem == "history-expired":
            query = call.query_params
            cursor = (
                call.header(b"last-event-id") or query.get("last_event_id") or query.get("after")
            )
            seen = int(cursor) if cursor and re.fullmatch(r"[0-9]{1,18}", cursor) else 0
            problem.extra = history_expired(seen + 1).extra
        elif self.problem == "precondition-failed" and call.operation.name == "computers.attach":
            computer = call.project.computers.get(call.path_params["id"])
            problem.extra = revision_conflict(computer).extra
        return problem

    def _literal(self) -> Response:
        assert self.status
        if isinstance(self.body, dict):
            media_type = "application/problem+json" if "type" in self.body else "application/json"
            return Response(to_json(self.body), self.status, media_type=media_type)
        phrase = next((known.phrase for known in HTTPStatus if known == self.status), "Error")
        text = f"{self.status} {phrase}\n" if self.body is None else self.body
        return PlainTextResponse(text, self.status)
