"""The kinds of value that a scenario's keys take, and the base of its models."""

import base64
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from mock_computer.scenario.language.document import Plain
from mock_computer.scenario.language.templates import Condition, Template

if TYPE_CHECKING:
    import regex

# An editor types `1.10` and `true` by YAML's rules, where we keep them as text.
TEXT_SCHEMA: JsonSchemaValue = {"type": ["string", "number", "boolean"]}
BUILT_IN_NAMES = frozenset(
    "attachments context goal index match memory range secrets session skills steers turn".split()  # noqa: SIM905
)
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_JSON_WORDS = {"true": True, "false": False, "null": None}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")


class Mistake(ValueError):
    """An error at `path` below the value that was being validated."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause)
        self.path = path


class Part(BaseModel):
    """A map with known keys. A key that was left empty counts as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shorthand: ClassVar[str | None] = None  # the key that bare text stands for

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, value: Any) -> Any:
        return cls.spelled_out(value)

    @classmethod
    def spelled_out(cls, value: Any) -> Any:
        if cls.shorthand and isinstance(value, str | list):
            return {cls.shorthand: value}  # a list, for its field to refuse with advice
        if isinstance(value, dict) and None in value.values():
            known = keys_of(cls)
            return {k: item for k, item in value.items() if item is not None or k not in known}
        return value

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        reference = handler(core_schema)
        schema = handler.resolve_ref_schema(reference)
        if cls.shorthand and "properties" in schema:
            long_form = dict(schema)
            schema.clear()
            schema["anyOf"] = [long_form["properties"][cls.shorthand], long_form]
        return reference


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """The keys as people write them, each with its type."""
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def optional(description: str, **options: Any) -> Any:
    return Field(default=None, description=description, **options)


def text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if value is None:
        raise ValueError('is empty. Write "" for no text')
    if isinstance(value, list):
        raise ValueError("must be text, not a list. Put text that starts with `[` in quotes")
    raise ValueError("must be text, not a map. Put text that holds `: ` or `{` in quotes")


def json_scalar(value: Any) -> Any:
    """What unquoted text means in JSON, if it means anything."""
    if not isinstance(value, Plain):
        return value
    if number := _JSON_NUMBER.fullmatch(value):
        if not any(number.groups()):
            return int(value)
        if math.isfinite(float(value)):
            return float(value)
    return _JSON_WORDS.get(value, str(value))


def _template(value: Any, info: ValidationInfo) -> Template:
    return Template(text(value), literal=bool(info.context and info.context.get("literal")))


def _data(value: Any, info: ValidationInfo, scalar: Callable[[Any], Any], *path: str | int) -> Any:
    if isinstance(value, dict):
        return {key: _data(item, info, scalar, *path, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_data(item, info, scalar, *path, index) for index, item in enumerate(value)]
    value = scalar(value)
    try:
        return _template(value, info) if isinstance(value, str) else value
    except ValueError as error:
        raise Mistake(str(error), *path) from None


def _typed_data(value: Any, info: ValidationInfo) -> Any:
    return _data(value, info, json_scalar)


def _text_data(value: Any, info: ValidationInfo) -> Any:
    return _data(value, info, lambda item: item or "")


# A brace or colon that `regex` would take for a fuzzy match or a POSIX class, unless it is escaped.
_PLAIN_TO_RE = re.compile(r"(\\N\{|\\.)|\{(?![0-9,]*\})|(?<=\[):")


def _regex(value: Any) -> "regex.Pattern[str]":
    import regex  # whose search, unlike `re`'s, can be given a time limit

    try:
        re.compile(pattern := text(value))  # its syntax is the one that is promised
        return regex.compile(_PLAIN_TO_RE.sub(lambda found: found[1] or f"\\{found[0]}", pattern))
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"doesn't compile as a regex: {error}") from None


def _base64(value: Any) -> bytes:
    packed = "".join(text(value).split())
    try:
        return base64.b64decode(packed, validate=True)
    except ValueError as error:
        raise ValueError(f"is not valid base64: {error}") from None


def _file_beside(value: Any, info: ValidationInfo) -> bytes:
    assert info.context
    content: bytes = info.context["read_beside"](text(value))
    return content


def _name(value: Any) -> str:
    if not re.fullmatch(_NAME, name := text(value)):
        raise ValueError("must be a name of letters, digits and `_`, not starting with a digit")
    return name


def _binding(value: Any) -> str:
    if (name := _name(value)) in BUILT_IN_NAMES:
        raise ValueError(f"would hide the built-in `{name}`. Pick another name")
    return name


_AS_TEXT = WithJsonSchema(TEXT_SCHEMA)
_AS_STRING = WithJsonSchema({"type": "string"})
_AS_NAME = WithJsonSchema({"type": "string", "pattern": f"^{_NAME}$"})

Verbatim = Annotated[str, PlainValidator(text), _AS_TEXT]
Text = Annotated[Template, PlainValidator(_template), _AS_TEXT]
Expression = Annotated[Condition, PlainValidator(lambda value: Condition(text(value))), _AS_TEXT]
if TYPE_CHECKING:
    Regex = regex.Pattern[str]
else:
    Regex = Annotated[Any, PlainValidator(_regex), _AS_TEXT]
Base64 = Annotated[bytes, PlainValidator(_base64), _AS_STRING]
FileBeside = Annotated[bytes, PlainValidator(_file_beside), _AS_STRING]
Name = Annotated[str, PlainValidator(_name), _AS_NAME]
Binding = Annotated[str, PlainValidator(_binding), _AS_NAME]
Count = Annotated[int, Field(ge=0, le=10**12)]
TypedData = Annotated[Any, PlainValidator(_typed_data), WithJsonSchema({})]
TextData = Annotated[Any, PlainValidator(_text_data), WithJsonSchema({})]
