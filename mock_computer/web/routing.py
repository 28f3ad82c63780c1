"""Operations and how a request finds one.

FastAPI takes milliseconds to build a route and tries its routes one after another. So we find
the operation in a tree of path segments, and build its FastAPI route when it is first called.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar, get_type_hints
from urllib.parse import unquote

from fastapi.exceptions import RequestValidationError
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Send

from mock_computer.domain.events import Generation
from mock_computer.domain.operations import STREAMS
from mock_computer.domain.problems import Problem, suggestion
from mock_computer.faults.rule import FaultRule, known_fields
from mock_computer.web.call import Call
from mock_computer.web.errors import Style, field_problem

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True, slots=True)
class Access:
    """Who may call. `check` notes the caller on the call, and raises a Problem to refuse."""

    check: Callable[[Call], object]
    schemes: tuple[str, ...] = ()  # for the OpenAPI document
    errors: Style = "problem"
    observed: bool = True  # by the journal, faults and the audit


class _CallRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_call(request: Request) -> Response:
            return await handle(request.scope["call"])

        return handle_call


@dataclass(eq=False)
class Operation:
    """A handler's parameter `body` is its JSON body, and its return type is its answer's schema."""

    method: str
    path: str
    name: str
    access: Access
    handler: Callable[..., Awaitable[Any]]
    status: int = 200
    accepts: str | None = None  # the media type of a raw body
    produces: str | None = None  # the media type of an answer that isn't JSON
    shape: Any = None  # of an answer, or of each event, that the handler encodes itself
    also: tuple[int, ...] = ()  # other statuses of success
    documented: bool = True
    open_ended: bool = False  # the path's last parameter may hold slashes
    # The rules that this request would arm, were it to take effect.
    arms: Callable[[Call], Awaitable[Sequence[FaultRule]]] | None = None

    def __post_init__(self) -> None:
        self._parameters = self.handler.__annotations__.keys() - {"return"}
        self.streams = self.name in STREAMS
        self.generation: Generation = 2 if self.path.startswith("/v2/") else 1
        self.in_session = "/sessions/{name}" in self.path

    @cached_property
    def body_model(self) -> type[BaseModel] | None:
        # Under `from __future__ import annotations`, an annotation is text until it is resolved.
        return get_type_hints(self.handler)["body"] if "body" in self._parameters else None

    @cached_property
    def route(self) -> APIRoute:
        if self.body_model:  # put off until now, and FastAPI warns if it is put off any longer
            self.body_model.model_config["defer_build"] = False
            self.body_model.model_rebuild()
        return _CallRoute(
            self.path,
            self.handler,
            methods=[self.method],
            status_code=self.status,
            operation_id=self.name + (".v2" if self.generation == 2 else ""),
            strict_content_type=False,
        )

    @cached_property
    def _app(self) -> ASGIApp:
        return AsyncExitStackMiddleware(self.route.app)

    async def _answer(self, call: Call, send: Send, answer: object) -> None:
        if answer is None:
            answer = Response(status_code=self.status)
        elif not isinstance(answer, Response):
            if call.reply.sent_at_once(send, self.status, body := to_json(answer)):
                return
            answer = Response(body, self.status, media_type="application/json")
        await answer(call.scope, call.receive, send)

    async def serve(self, call: Call, send: Send) -> None:
        if self._parameters <= {"call", "body"}:  # little to parse, so no need to pay for FastAPI
            given: dict[str, object] = {"call": call} if "call" in self._parameters else {}
            if self.body_model:
                try:
                    given["body"] = self.body_model.model_validate(call.payload)
                except ValidationError as failure:
                    raise field_problem(
                        failure.errors()[0], known_fields(self.body_model)
                    ) from None
            await self._answer(call, send, await self.handler(**given))
            return
        call.scope["call"] = call
        try:
            await self._app(call.scope, call.receive, send)
        except RequestValidationError as failure:
            error = failure.errors()[0]
            fields = known_fields(self.body_model) if self.body_model else ()
            raise field_problem({**error, "loc": error["loc"][1:]}, fields) from None
        finally:
            del call.scope["call"]


class Routes:
    """The operations of one feature. Paths are relative to `prefix`."""

    def __init__(self, prefix: str, access: Access) -> None:
        self._prefix = prefix
        self._access = access
        self.operations: list[Operation] = []

    def add(
        self, line: str, name: str, access: Access | None = None, **options: Any
    ) -> Callable[[Handler], Handler]:
        """Declares a handler. `line` is a method and a path; `options` are Operation's."""
        method, _, path = line.partition(" ")

        def declare(handler: Handler) -> Handler:
            self.operations.append(
                Operation(
                    method, self._prefix + path, name, access or self._access, handler, **options
                )
            )
            return handler

        return declare


@dataclass(slots=True)
class _Node:
    children: dict[str, _Node] = field(default_factory=dict)
    anything: _Node | None = None
    by_method: dict[str, Operation] = field(default_factory=dict)
    open_ended: bool = False

    def matches(self, segments: list[str], depth: int = 0) -> Iterable[_Node]:
        """Literal segments first, so `/artifacts/zip` comes before `/artifacts/{id}`."""
        if depth == len(segments) or self.open_ended:
            yield self
            return
        if child := self.children.get(segments[depth]):
            yield from child.matches(segments, depth + 1)
        if self.anything and segments[depth]:
            yield from self.anything.matches(segments, depth + 1)


class Router:
    def __init__(self, groups: Iterable[Routes]) -> None:
        self.operations = [operation for routes in groups for operation in routes.operations]
        self._at = lru_cache(maxsize=256)(self._operations_at)
        self._root = _Node()
        self._parameters: dict[Operation, list[tuple[int, str]]] = {}
        for operation in self.operations:
            node, parameters = self._root, self._parameters.setdefault(operation, [])
            for position, segment in enumerate(operation.path.split("/")):
                if segment.startswith("{"):
                    parameters.append((position, segment[1:-1]))
                    node.anything = node = node.anything or _Node()
                else:
                    node = node.children.setdefault(segment, _Node())
            node.by_method[operation.method] = operation
            node.open_ended = operation.open_ended

    def serves(self, method: str, raw_path: bytes) -> bool:
        return ("GET" if method == "HEAD" else method) in self._at(raw_path)

    def find(self, call: Call) -> Operation:
        by_method = self._at(call.scope["raw_path"])
        if found := by_method.get("GET" if call.method == "HEAD" else call.method):
            operation, call.scope["path_params"] = found
            return operation
        if by_method:
            methods = ", ".join(sorted(by_method))
            call.reply.headers.append((b"allow", methods.encode()))
            raise Problem("method-not-allowed", f"This route takes {methods}.")
        paths = {operation.path for operation in self.operations if operation.documented}
        hint = suggestion(call.scope["path"], paths)
        hint = hint if hint.endswith("?") else "`/openapi.json` lists them."
        raise Problem("not-found", f"There is no such route. {hint}")

    def _operations_at(self, raw_path: bytes) -> dict[str, tuple[Operation, Mapping[str, str]]]:
        # Split before decoding: an object's name in the store holds encoded slashes.
        segments = [unquote(part) for part in raw_path.decode().split("/")]
        by_method: dict[str, tuple[Operation, Mapping[str, str]]] = {}
        for node in self._root.matches(segments):
            for method, operation in node.by_method.items():
                parameters = {name: segments[at] for at, name in self._parameters[operation]}
                if operation.open_ended:
                    at, name = self._parameters[operation][-1]
                    parameters[name] = "/".join(segments[at:])
                by_method.setdefault(method, (operation, parameters))
        return by_method
