"""TypeScript declarations for parts of the OpenAPI document."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]
_SCALARS = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "null": "null",
}
_WIDTH = 96


class Declarations:
    def __init__(self, document: Schema) -> None:
        self._paths = document["paths"]
        self._schemas = document["components"]["schemas"]
        self._used: dict[str, str] = {}

    def routes(self, routes: Iterable[str]) -> str:
        """What each takes and gives. A route is like `GET /projects/{id}`, under `/__mock`."""
        members = (f'"{route}": {_block(self._route(route))};' for route in routes)
        return f"interface Routes {_block(members)}"

    def schemas(self) -> list[str]:
        """Those that the routes lead to."""
        return [self._used[name] for name in sorted(self._used)]

    def _route(self, route: str) -> Iterator[str]:
        method, path = route.split()
        entry = self._paths[f"/__mock{path}"][method.lower()]
        parameters = entry["parameters"]
        for place in ("path", "query"):
            if here := [parameter for parameter in parameters if parameter["in"] == place]:
                fields = {
                    "properties": {each["name"]: each["schema"] for each in here},
                    "required": [each["name"] for each in here if each["required"]],
                }
                yield f"{place}{'' if fields['required'] else '?'}: {self._object(fields)};"
        if content := entry.get("requestBody", {}).get("content"):
            if as_json := content.get("application/json"):
                yield f"json?: {self._type(as_json['schema'])};"
            if content.keys() - {"application/json"}:
                yield "content?: string | Uint8Array;"
        answer = next(each for code, each in entry["responses"].items() if code.startswith("2"))
        if as_json := answer.get("content", {}).get("application/json"):
            yield f"answer: {self._type(as_json['schema'])};"
        else:
            yield "answer: unknown;"

    def _named(self, name: str) -> str:
        if name not in self._used:
            self._used[name] = ""  # steps hold steps
            schema = self._schemas[name]
            if schema.get("properties"):
                text = f"export interface {name} {self._object(schema)}"
            else:
                text = f"export type {name} = {self._type(schema)};"
            self._used[name] = _comment(schema) + text
        return name

    def _type(self, schema: Schema) -> str:
        return " | ".join(self._alternatives(schema))

    def _alternatives(self, schema: Schema) -> list[str]:
        if "$ref" in schema:
            found = [self._named(schema["$ref"].rpartition("/")[2])]
        elif "const" in schema or "enum" in schema:
            found = [json.dumps(value) for value in schema.get("enum", [schema.get("const")])]
        elif kinds := schema.get("type"):
            found = [self._of_kind(k, schema) for k in ([kinds] if type(kinds) is str else kinds)]
        elif members := schema.get("anyOf") or schema.get("oneOf"):
            found = [each for member in members for each in self._alternatives(member)]
        else:
            found = ["unknown"]
        if "unknown" in found:
            return ["unknown"]
        excluded = "null" if schema.get("not") == {"type": "null"} else None
        return [each for each in dict.fromkeys(found) if each != excluded]

    def _of_kind(self, kind: str, schema: Schema) -> str:
        if kind == "array":
            items = self._alternatives(schema.get("items", {}))
            return f"{items[0]}[]" if len(items) == 1 else f"({' | '.join(items)})[]"
        return self._object(schema) if kind == "object" else _SCALARS[kind]

    def _object(self, schema: Schema) -> str:
        if fields := schema.get("properties"):
            required = schema.get("required", ())
            return _block(
                f"{_comment(field)}{_key(name)}{'' if name in required else '?'}: "
                f"{self._type(field)};"
                for name, field in fields.items()
            )
        patterns = schema.get("patternProperties", {})
        values = next(iter(patterns.values()), schema.get("additionalProperties", True))
        if isinstance(values, bool):
            return f"Record<string, {'unknown' if values else 'never'}>"
        return f"Record<string, {self._type(values)}>"


def union_of_texts(name: str, texts: Iterable[str]) -> str:
    members = textwrap.fill(" ".join(f"|{json.dumps(text)}" for text in texts), _WIDTH - 10)
    return f"export type {name} =\n{textwrap.indent(members.replace('|', '| '), '  ')};"


def _block(members: Iterable[str]) -> str:
    return "{\n" + textwrap.indent("\n".join(members), "  ") + "\n}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else json.dumps(name)


def _comment(schema: Schema) -> str:
    text = schema.get("description", "")
    if text and schema.get("default") is not None:
        text += f" Default: {json.dumps(schema['default'])}."
    lines = textwrap.wrap(text.replace("*/", "*\\/"), _WIDTH - 6)
    if len(lines) > 1:
        return "/**\n" + "".join(f" * {line}\n" for line in lines) + " */\n"
    return f"/** {lines[0]} */\n" if lines else ""
