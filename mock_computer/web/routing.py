"""Operations, and how a request finds one.

A tree of path segments finds the operation. Its handler is inspected when it is first called, so
the number of routes adds nothing to a request or to the server's start.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Send

from mock_computer.domain.events import Generation
from mock_computer.domain.operations import STREAMS
from mock_computer.domain.problems import Problem, suggestion
from mock_computer.faults.rule import FaultRule
from mock_computer.web.call import Call
from mock_computer.web.errors import Style
from mock_computer.web.parameters import Endpoint

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True, slots=True)
class Access:
    """Who may call. `check` notes the caller on the call, and raises a Problem to refuse."""

    check: Callable[[Call], object]
    schemes: tuple[str, ...] = ()  # for the OpenAPI document
    errors: Style = "problem"
    observed: bool = True  # by the journal, faults and the audit


@dataclass(eq=False)
class Operation:
    """A route and its handler. The handler's return type is the schema of the response."""

    method: str
    path: str
    name: str
    access: Access
    handler: Callable[..., Awaitable[Any]]
    status: int = 200
    accepts: str | None = None  # the media type of a raw body
    produces: str | None = None  # the media type of a response that isn't JSON
    shape: Any = None  # the type of a response or an event that the handler encodes itself
    also: tuple[int, ...] = ()  # other statuses of success
    documented: bool = True
    max_body: int | None = None  # for a JSON body that may pass the usual limit
    open_ended: bool = False  # the path's last parameter may hold slashes
    # Returns the fault rules of the scenario that this request selects.
    arms: Callable[[Call], Awaitable[Sequence[FaultRule]]] | None = None

    def __post_init__(self) -> None:
        self.streams = self.name in STREAMS
        self.generation: Generation = 2 if self.path.startswith("/v2/") else 1
        self.in_session = "/sessions/{name}" in self.path

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.handler, self.path)

    async def serve(self, call: Call, send: Send) -> None:
        response = await self.endpoint(call)
        if response is None:
            response = Response(status_code=self.status)
        elif not isinstance(response, Response):
            body = to_json(response, inf_nan_mode="null")
            response = Response(body, self.status, media_type="application/json")
        await response(call.scope, call.receive, send)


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
