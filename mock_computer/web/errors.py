"""How a refusal looks on the wire. Pine's three APIs each have their own way."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from starlette.responses import JSONResponse, PlainTextResponse, Response
from typing_extensions import TypedDict

from mock_computer.domain.problems import Problem, UntypedProblem, invalid, suggestion

PROBLEM_JSON = "application/problem+json"
Style = Literal["problem", "code", "storage"]


class ProblemDocument(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    request_id: str
    retryable: bool


class CodeError(TypedDict):
    code: str
    message: str


class StorageMessage(TypedDict):
    message: str


class StorageError(TypedDict):
    error: StorageMessage


SHAPES: dict[Style, tuple[str, type]] = {
    "problem": (PROBLEM_JSON, ProblemDocument),
    "code": ("application/json", CodeError),
    "storage": ("application/json", StorageError),
}


def problem_document(problem: Problem, request_id: str) -> dict[str, object]:
    document = ProblemDocument(
        type=f"/errors/{problem.slug}",
        title=problem.slug.replace("-", " ").capitalize(),
        status=problem.status,
        detail=problem.detail,
        request_id=request_id,
        retryable=problem.retryable,
    )
    return {**document, **problem.extra}


def error_response(problem: Problem, request_id: str, style: Style = "problem") -> Response:
    if isinstance(problem, UntypedProblem):
        return PlainTextResponse(problem.detail, problem.status)
    body: object
    code = problem.code
    if style == "code" and code == "SPEND_LIMIT_REACHED":  # which SDKs know by its `type`
        style = "problem"
    if style == "code":
        body = CodeError(code=code, message=problem.detail)
    elif style == "storage":
        body = StorageError(error=StorageMessage(message=problem.detail))
    else:
        body = problem_document(problem, request_id)
    return JSONResponse(body, problem.status, media_type=SHAPES[style][0])


def field_problem(error: Mapping[str, Any], known_fields: Iterable[str] = ()) -> Problem:
    """Turns one of pydantic's errors into a sentence that names the field but not its value."""
    kind, place = error["type"], error["loc"]
    # A union adds the name of its member, such as `constrained-int`, to the place.
    names = [str(part) for part in place if not re.match(r"constrained-|literal\[", str(part))]
    reason = re.sub(r"^(Value error, |(Input|String|List) (?=should))", "", error["msg"])
    reason = re.sub(r"^should", "must", reason)
    reason += "" if reason.endswith((".", "?")) else "."
    if kind == "missing":
        reason = "is required."
    elif kind == "extra_forbidden":
        reason = f"is not a field here. {suggestion(names[-1], known_fields)}"
    elif kind == "string_too_short" or error.get("ctx", {}).get("pattern") == r"\S":
        reason = "must not be empty."
    elif kind in ("int_parsing", "int_from_float"):
        reason = "must be a whole number."
    elif kind == "tuple_type":
        reason = "must be a list."
    elif kind in ("model_type", "model_attributes_type", "dict_type"):
        reason = "must be a JSON object."
    return invalid(".".join(names), reason) if names else Problem("invalid-field", reason)
