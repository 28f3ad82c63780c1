"""What an adapter writes on stdout. docs/guides/conform.md describes it for users."""

import json
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import Base64Bytes, BaseModel, TypeAdapter, ValidationError

from mock_computer.conform.outcomes import AdapterProtocolError, CaseFailed, CaseSkipped
from mock_computer.wording import quoted

Value = TypeVar("Value")
ApiVersion = Literal["v1", "v2"]


class SdkError(BaseModel):
    kind: Literal["api", "connection", "other"]
    message: str | None = None
    status: int | None = None
    problem_type: str | None = None
    request_id: str | None = None

    def __str__(self) -> str:
        details = [f"kind `{self.kind}`"]
        details += [f"status {self.status}"] if self.status else []
        details += [f"type `{self.problem_type}`"] if self.problem_type else []
        return f"an error ({', '.join(details)}): {quoted(self.message or '', 200)}"


class SdkInfo(BaseModel):
    name: str
    generation: ApiVersion


# A field that the SDK leaves out is null in these four. The case decides whether that is wrong.


class SdkEvent(BaseModel):
    event_id: int | None = None
    type: str | None = None
    turn_id: str | None = None
    payload: Any = None


class SdkResult(BaseModel):
    terminal_reason: str | None = None
    summary: str | None = None


class SdkOutput(BaseModel):
    stdout: str | None = None
    exit_code: int | None = None


class SdkArtifact(BaseModel):
    id: str | None = None
    filename: str | None = None
    created_by: str | None = None


class SdkFile(BaseModel):
    base64: Base64Bytes


class _AnswerLine(BaseModel):
    value: Any = None
    error: SdkError | None = None
    unsupported: bool = False


@dataclass(frozen=True)
class CallResult(Generic[Value]):
    """The adapter's answer to one call. Only `events` may have both a value and an error."""

    call: str
    value: Value | None
    error: SdkError | None

    def expect_success(self) -> None:
        if self.error:
            raise CaseFailed(f"`{self.call}` to succeed", str(self.error))

    def expect_value(self) -> Value:
        self.expect_success()
        if self.value is None:
            raise CaseFailed(f"a value from `{self.call}`", "null")
        return self.value

    def expect_error(self) -> SdkError:
        if self.error is None:
            raise CaseFailed(f"`{self.call}` to fail", "no error")
        return self.error


def parse_answer(call: str, line: bytes, shape: TypeAdapter[Value | None]) -> CallResult[Value]:
    shown = quoted(line[:1000].decode(errors="replace"), 200)
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not fields.keys() & _AnswerLine.model_fields.keys():
        raise AdapterProtocolError(
            f"The adapter printed something on stdout that is not an answer to `{call}`: {shown}. "
            "An answer is one line of JSON with `value`, `error` or `unsupported`. "
            "Send all other output to stderr."
        )
    place: tuple[str, ...] = ()
    try:
        answer = _AnswerLine.model_validate(fields)
        if answer.unsupported:
            raise CaseSkipped(f"The adapter answered `{call}` with `unsupported`.")
        place = ("value",)
        return CallResult(call, shape.validate_python(answer.value), answer.error)
    except ValidationError as failure:
        error = failure.errors()[0]
        field = ".".join(map(str, (*place, *error["loc"])))
        reason = "Input should be an object" if error["type"] == "model_type" else error["msg"]
        raise AdapterProtocolError(
            f"The adapter's answer to `{call}` has an invalid `{field}`. {reason}. "
            f"The answer was {shown}."
        ) from None
