"""Schemas for the OpenAPI document that are more exact than the types that handlers use.

Handlers keep to one loose type for all events, since checking each against a union would cost time.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from mock_computer.faults.rule import FaultRule, effects
from mock_computer.scenario.language.schema import json_schema

Schema = dict[str, Any]
_PLACE = "#/components/schemas/"


def reference(name: str) -> Schema:
    return {"$ref": _PLACE + name}


def add_type(schemas: dict[str, Schema], shape: type) -> Schema:
    schema = TypeAdapter(shape).json_schema(ref_template=_PLACE + "{model}", mode="serialization")
    for name, part in (schema.pop("$defs", {}) | {shape.__name__: schema}).items():
        schemas.setdefault(name, part)
    return reference(shape.__name__)


def split_events(
    schemas: dict[str, Schema], envelope: type, types: Mapping[str, Mapping[str, Any]]
) -> None:
    """Turns the envelope's schema into a union, of a member for each type and one for the rest."""
    union, members = envelope.__name__, {}
    particular = {field for fields in types.values() for field in fields}
    hints = get_type_hints(envelope, include_extras=True)
    shared = {field: hint for field, hint in hints.items() if field not in particular}
    for name, fields in types.items():
        members[name] = union + re.sub(r"[._]", "", name.title())
        all_fields = {**shared, "type": Literal[name], **fields}
        add_type(schemas, TypedDict(members[name], all_fields))  # type: ignore[operator]

    # Generators take a member's `type` from the mapping. Were this one's any string, it would
    # overlap the others, and checking `type` would narrow nothing.
    members["unknown"] = f"{union}Unknown"
    unknown = schemas[members["unknown"]] = schemas[union] | {"title": members["unknown"]}
    unknown["properties"]["type"] = {
        "type": "string",
        "not": {"enum": list(types)},
        "description": "Any other type, which a generated client may spell `unknown`. Ignore it.",
    }
    schemas[union] = _union("type", members)


def add_admin_answers(schemas: dict[str, Schema]) -> None:
    """An answer has the fields of the body that it echoes, with the defaults filled in."""
    options = {k: v for k, v in schemas["ProjectOptions"]["properties"].items() if k != "name"}
    schemas["OptionsInForce"] = {"type": "object", "properties": options, "required": list(options)}
    members = {effect: f"{model.__name__}InForce" for effect, model in effects().items()}
    for effect, model in effects().items():
        rule = schemas[model.__name__]
        filled = [name for name, field in model.model_fields.items() if field.default is not None]
        schemas[members[effect]] = rule | {
            "title": members[effect],
            "properties": rule["properties"] | {"fired": {"type": "integer"}},
            "required": [*filled, "fired"],
        }
    schemas["FaultInForce"] = _union("effect", members)


def add_scenario_language(schemas: dict[str, Schema]) -> None:
    """As `Scenario`. Its parts get that prefix, but for fault rules, which are there already."""
    language = json_schema()
    present = {FaultRule.__name__, *(model.__name__ for model in effects().values())}
    names = {name: name if name in present else f"Scenario{name}" for name in language["$defs"]}
    moved = re.sub(r"#/\$defs/(\w+)", lambda found: _PLACE + names[found[1]], json.dumps(language))
    language = json.loads(moved)
    for name, part in language.pop("$defs").items():
        schemas.setdefault(names[name], part)
    del language["$schema"]
    schemas["Scenario"] = language


def _union(key: str, members: Mapping[str, str]) -> Schema:
    mapping = {value: _PLACE + name for value, name in members.items()}
    return {
        "oneOf": [reference(name) for name in members.values()],
        "discriminator": {"propertyName": key, "mapping": mapping},
    }
