"""The OpenAPI document. FastAPI describes the handlers, and we add credentials and errors."""

import inspect
import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import Header, Path, Query
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute

from mock_computer import __version__
from mock_computer.web import schemas as exact
from mock_computer.web.errors import SHAPES
from mock_computer.web.routing import Operation
from mock_computer.web.streaming import EVENT_STREAM

INFO: dict[str, Any] = {
    "title": "mock-computer",
    "version": __version__,
    "description": "A local stand-in for Pine's Computer API. Not a product of Pine's.",
}
_MARKERS = {"path": Path, "query": Query, "header": Header}
_BINARY = {"type": "string", "format": "binary"}
# Of bodies that may be YAML, and so are read by their handlers.
_JSON_BODIES = {
    "admin.scenarios.put": exact.reference("Scenario"),
    "admin.turns.play": {"type": "array", "items": exact.reference("ScenarioStep")},
}
_BEARERS = {
    "token": "A Computer's `ct_` token or, where it is enough, the session's own `ps_` token.",
    "api_key": "A project's `pk_` key.",
    "control_token": "From `POST /v1/control-token`.",
    "store_token": "From `POST /v1/computers/{computer_id}/artifacts/token`.",
    "server_key": "The server's `--api-key`, if it has one.",
}


def document(
    users_routes: Iterable[BaseRoute],
    operations: Iterable[Operation],
    event_types: Mapping[type, Mapping[str, Mapping[str, Any]]],
) -> dict[str, Any]:
    """Describes our operations, and any routes that a user has added to the app."""
    documented = [operation for operation in operations if operation.documented]
    result = get_openapi(**INFO, routes=[*users_routes, *map(_route, documented)])
    schemas = result["components"]["schemas"]
    schemes = result["components"].setdefault("securitySchemes", {})
    schemes |= {
        "token_header": {"type": "apiKey", "in": "header", "name": "X-Pine-Auth"},
    } | {
        name: {"type": "http", "scheme": "bearer", "description": description}
        for name, description in _BEARERS.items()
    }
    references = {
        shape: exact.add_type(schemas, shape)
        for shape in {*(o.shape for o in documented if o.shape), *(s for _, s in SHAPES.values())}
    }
    for envelope, types in event_types.items():
        exact.split_events(schemas, envelope, types)
    exact.add_admin_answers(schemas)
    exact.add_scenario_language(schemas)
    for operation in documented:
        _complete(result["paths"][operation.path][operation.method.lower()], operation, references)
    if "HTTPValidationError" not in str(result["paths"]):  # only a user's routes answer with it
        del schemas["HTTPValidationError"], schemas["ValidationError"]
    result["components"]["schemas"] = dict(sorted(schemas.items()))
    return result


def _route(operation: Operation) -> APIRoute:
    """A route that FastAPI can describe. It is never called."""

    def endpoint() -> None: ...

    declared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=item.default,
            annotation=Annotated[item.kind, _MARKERS[item.place](alias=item.key, **item.options)],
        )
        for name, item in operation.endpoint.parameters.items()
    ]
    if model := operation.endpoint.body_model:
        model.model_config["defer_build"] = False  # FastAPI warns about a model that isn't built
        model.model_rebuild()
        declared.append(inspect.Parameter("body", inspect.Parameter.KEYWORD_ONLY, annotation=model))
    returns = inspect.signature(operation.handler, eval_str=True).return_annotation
    endpoint.__signature__ = inspect.Signature(declared, return_annotation=returns)  # type: ignore[attr-defined]
    return APIRoute(
        operation.path,
        endpoint,
        description=inspect.getdoc(operation.handler),
        methods=[operation.method],
        status_code=operation.status,
        operation_id=operation.name + (".v2" if operation.generation == 2 else ""),
    )


def _complete(entry: dict[str, Any], operation: Operation, references: dict[type, Any]) -> None:
    entry["tags"] = [operation.name.partition(".")[0]]
    entry["summary"] = operation.name
    entry["security"] = [{scheme: []} for scheme in operation.access.schemes]

    parameters = entry.setdefault("parameters", [])
    declared = {parameter["name"] for parameter in parameters if parameter["in"] == "path"}
    parameters[:0] = (
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", operation.path)
        if name not in declared
    )
    if operation.accepts:
        entry["requestBody"] = {"content": {operation.accepts: {"schema": _BINARY}}}
    if schema := _JSON_BODIES.get(operation.name):
        entry["requestBody"]["content"]["application/json"] = {"schema": schema}

    responses = entry["responses"]
    responses.pop("422", None)
    success = responses[str(operation.status)]
    if operation.produces == EVENT_STREAM:
        events = {"schema": {"type": "string"}, "x-event-data": references[operation.shape]}
        success["content"] = {EVENT_STREAM: events}
    elif operation.produces == "application/yaml":
        success["content"] = {operation.produces: {"schema": exact.reference("Scenario")}}
    elif operation.produces or operation.shape:
        success["content"] = {operation.produces: {"schema": _BINARY}} if operation.produces else {}
        if operation.shape:
            success["content"]["application/json"] = {"schema": references[operation.shape]}
    elif success.get("content") == {"application/json": {"schema": {}}}:
        del success["content"]
    for status in operation.also:
        responses[str(status)] = {"description": HTTPStatus(status).phrase}
    refusals = dict(SHAPES[style] for style in ("problem", operation.access.errors))
    responses["default"] = {
        "description": "A refusal",
        "content": {media: {"schema": references[shape]} for media, shape in refusals.items()},
    }
