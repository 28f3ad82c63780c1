"""Reads a handler's arguments from a request, and validates them with pydantic.

A handler declares its parameters as a FastAPI endpoint does, so FastAPI can describe it in the
OpenAPI document. The parameter `call` gets the request, and `body` gets the JSON body.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from fastapi import params
from pydantic import BaseModel, TypeAdapter, ValidationError

from mock_computer.domain.validation import field_problem
from mock_computer.faults.rule import known_fields
from mock_computer.web.call import Call


@dataclass(frozen=True, slots=True)
class _Parameter:
    place: Literal["path", "query", "header"]
    key: str  # its name in the request
    adapter: TypeAdapter[Any]
    default: Any
    is_list: bool

    def read(self, call: Call) -> Any:
        given: object
        if self.place == "path":
            given = call.path_params[self.key]
        elif self.place == "header":
            given = call.headers.get(self.key)
        elif self.is_list:
            given = call.query_params.getlist(self.key) or None
        else:
            given = call.query_params.get(self.key)
        if given is None and self.default is inspect.Parameter.empty:
            raise field_problem({"type": "missing", "loc": [self.key]})
        try:
            return self.default if given is None else self.adapter.validate_python(given)
        except ValidationError as failure:
            raise field_problem({**failure.errors()[0], "loc": [self.key]}) from None


class Endpoint:
    """A handler, with what it takes from a request to `path`."""

    def __init__(self, handler: Callable[..., Awaitable[Any]], path: str) -> None:
        self._handler = handler
        hints = get_type_hints(handler, include_extras=True)
        self.body_model: type[BaseModel] | None = hints.get("body")
        self._takes_call = "call" in hints
        self._parameters: dict[str, _Parameter] = {}
        self._dependencies: dict[str, Endpoint] = {}
        for name, declared in inspect.signature(handler).parameters.items():
            if name in ("call", "body"):
                continue
            hint = hints[name]
            kind, marker = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
            if isinstance(marker, params.Depends) and marker.dependency:
                self._dependencies[name] = Endpoint(marker.dependency, path)
            else:
                self._parameters[name] = _parameter(name, kind, marker, declared.default, path)

    @property
    def query_keys(self) -> list[str]:
        return [item.key for item in self._parameters.values() if item.place == "query"]

    async def __call__(self, call: Call) -> Any:
        """Returns what the handler returns. An invalid argument raises `invalid-field`."""
        arguments: dict[str, Any] = {"call": call} if self._takes_call else {}
        for name, parameter in self._parameters.items():
            arguments[name] = parameter.read(call)
        for name, dependency in self._dependencies.items():
            arguments[name] = await dependency(call)
        if model := self.body_model:
            try:
                arguments["body"] = model.model_validate(call.payload)
            except ValidationError as failure:
                raise field_problem(failure.errors()[0], known_fields(model)) from None
        return await self._handler(**arguments)


def _parameter(
    name: str, kind: Any, marker: params.Param | None, default: Any, path: str
) -> _Parameter:
    place: Literal["path", "query", "header"] = "path" if f"{{{name}}}" in path else "query"
    if isinstance(marker, params.Header):
        place, name = "header", name.replace("_", "-")
    is_list = get_origin(kind) in (list, tuple)
    if marker and marker.metadata:  # limits, such as `ge=0`
        kind = Annotated[kind, *marker.metadata]
    return _Parameter(place, (marker and marker.alias) or name, TypeAdapter(kind), default, is_list)
