"""Error responses. Each of Pine's three APIs has its own format."""

from typing import Literal

from starlette.responses import JSONResponse, PlainTextResponse, Response
from typing_extensions import TypedDict

from mock_computer.domain.problems import Problem, UntypedProblem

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
