import pytest

from mock_computer.typescript.declarations import Declarations


def declared(schema):
    answer = {"application/json": {"schema": {"$ref": "#/components/schemas/It"}}}
    entry = {"parameters": [], "responses": {"200": {"content": answer}}}
    schemas = {"It": schema, "Unused": {"type": "string"}}
    document = {"paths": {"/__mock/it": {"get": entry}}, "components": {"schemas": schemas}}
    declarations = Declarations(document)
    assert "answer: It;" in declarations.routes(["GET /it"])
    [text] = declarations.schemas()
    return text


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"type": ["integer", "number", "null"]}, "number | null"),
        ({"type": "array", "items": {"enum": ['a"', 1]}}, '("a\\"" | 1)[]'),
        ({"anyOf": [{"type": "string"}, {"type": "null"}], "not": {"type": "null"}}, "string"),
        ({"anyOf": [{}, {"type": "null"}]}, "unknown"),
        ({"type": "object", "additionalProperties": False}, "Record<string, never>"),
        ({"type": "object", "patternProperties": {".": {"const": 1}}}, "Record<string, 1>"),
    ],
)
def test_a_schema_becomes_its_type(schema, expected):
    assert declared(schema) == f"export type It = {expected};"


def test_names_and_descriptions_stay_text():
    field = {"type": "string", "description": "Such as */*.", "default": "a"}
    fields = {"media-type": field, "next": {"$ref": "#/components/schemas/It"}}
    assert declared({"type": "object", "properties": fields, "required": ["next"]}) == (
        'export interface It {\n  /** Such as *\\/*. Default: "a". */\n'
        '  "media-type"?: string;\n  next: It;\n}'
    )
