"""Reads a handler's arguments from a request, and validates them with pydantic.

The parameter `call` gets the request, and `body` gets the JSON body. Any other comes from the path
if the path names it, from a header if it is marked with `Header`, and otherwise from the query.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from mock_computer.domain.validation import field_problem
from mock_computer.faults.rule import known_fields
from mock_computer.web.call import Call


class Query:
    """Marks a parameter. `options` are those of pydantic's `Field`, such as `ge`."""

    def __init__(self, alias: str | None = None, **options: Any) -> None:
        self.alias = alias
        self.options = options


class Header(Query):
    """Without an `alias`, the parameter `if_match` is the header `If-Match`."""


@dataclass(frozen=True, slots=True)
class Parameter:
    place: Literal["path", "query", "header"]
    key: str  # its name in the request
    kind: Any
    options: dict[str, Any]
    adapter: TypeAdapter[Any]
    default: Any

    def read(self, call: Call) -> Any:
        given: object
        if self.place == "path":
            given = call.path_params[self.key]
        elif self.place == "header":
            given = call.headers.get(self.key)
        elif get_origin(self.kind) in (list, tuple):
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
        self.parameters = {
            name: _parameter(name, hints[name], declared.default, path)
            for name, declared in inspect.signature(handler).parameters.items()
            if name not in ("call", "body")
        }

    async def __call__(self, call: Call) -> Any:
        """Returns what the handler returns. An invalid argument raises `invalid-field`."""
        arguments: dict[str, Any] = {"call": call} if self._takes_call else {}
        for name, parameter in self.parameters.items():
            arguments[name] = parameter.read(call)
        if model := self.body_model:
            try:
                arguments["body"] = model.model_validate(call.payload)
            except ValidationError as failure:
                raise field_problem(failure.errors()[0], known_fields(model)) from None
        return await self._handler(**arguments)


def _parameter(name: str, hint: Any, default: Any, path: str) -> Parameter:
    kind, marker = get_args(hint) if get_origin(hint) is Annotated else (hint, Query())
    if not isinstance(marker, Query):
        raise TypeError(f"Mark `{name}` with `Query` or `Header` from {__name__}.")
    place: Literal["path", "query", "header"] = "path" if f"{{{name}}}" in path else "query"
    if isinstance(marker, Header):
        place, name = "header", name.replace("_", "-")
    limited: Any = Annotated[kind, Field(**marker.options)]
    return Parameter(
        place, marker.alias or name, kind, marker.options, TypeAdapter(limited), default
    )
