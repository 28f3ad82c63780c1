"""The field types of a scenario, and the base class of its models."""

import base64
import math
import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args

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
from pydantic.fields import FieldInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from mock_computer.scenario.language.document import Plain, Truncated
from mock_computer.scenario.language.templates import Condition, Template

if TYPE_CHECKING:
    import regex

# An editor reads `1.10` as a number and `true` as a boolean. Text fields accept both.
TEXT_SCHEMA: JsonSchemaValue = {"type": ["string", "number", "boolean"]}
BUILT_IN_NAMES = frozenset(
    "attachments context goal index match memory range secrets session skills steers turn".split()  # noqa: SIM905
)
TRUNCATED = (
    "is cut off at `#`, which starts a comment in YAML. Put the text in quotes. "
    "If you meant a comment, add a space after the `#`"
)
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
# The spellings of YAML 1.2, in which `yes` and `no` are text.
_CONSTANTS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~"), None),
}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")


class NestedError(ValueError):
    """An error at `path` below the value that was being validated."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause)
        self.path = path


class Part(BaseModel):
    """A map with known keys. A key that was left empty counts as absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shorthand: ClassVar[str | None] = None  # the key that is meant by text in place of the map

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, value: Any) -> Any:
        return cls.expand(value)

    @classmethod
    def expand(cls, value: Any) -> Any:
        if cls.shorthand and isinstance(value, str | list):
            return {cls.shorthand: value}  # the field refuses a list, with advice
        if not isinstance(value, dict):
            return value
        fields = _fields_of(cls)
        return {
            key: item
            for key, item in value.items()
            if not (key in fields and _is_absent(item, fields[key]))
        }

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


@cache
def _fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """The keys as they are written in a file, each with its type."""
    return {key: field.annotation for key, field in _fields_of(model).items()}


def _is_absent(value: Any, field: FieldInfo) -> bool:
    if isinstance(value, Truncated) and not value:
        # A text field must see `summary: #1001 is paid`, so that it can refuse it.
        markers = [marker for option in get_args(field.annotation) for marker in get_args(option)]
        return _AS_TEXT not in (*field.metadata, *markers)
    return value is None


def optional(description: str, **options: Any) -> Any:
    return Field(default=None, description=description, **options)


def text(value: Any) -> str:
    if isinstance(value, Truncated):
        raise ValueError(TRUNCATED)
    if isinstance(value, str):
        return str(value)
    if value is None:
        raise ValueError('is empty. Write "" for no text')
    if isinstance(value, list):
        raise ValueError("must be text, not a list. Put text that starts with `[` in quotes")
    raise ValueError("must be text, not a map. Put text that holds `: ` or `{` in quotes")


def json_scalar(value: Any) -> Any:
    """Converts unquoted text that spells a number, a boolean or null."""
    if not isinstance(value, Plain):
        return value
    if number := _JSON_NUMBER.fullmatch(value):
        if not any(number.groups()):
            return int(value)
        if math.isfinite(float(value)):
            return float(value)
    return _CONSTANTS.get(value, value)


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
        raise NestedError(str(error), *path) from None


def _typed_data(value: Any, info: ValidationInfo) -> Any:
    return _data(value, info, json_scalar)


def _text_data(value: Any, info: ValidationInfo) -> Any:
    return _data(value, info, lambda item: "" if item is None else item)


# Patterns have the syntax of `re`, but `regex` runs them because its search has a timeout.
# It would read `{e}` as a fuzzy match and `[:digit:]` as a POSIX class, so those are escaped.
_LITERAL_IN_RE = re.compile(r"(\\[NpP]\{|\\.)|\{(?![0-9,]*\})|(?<=\[):")


def _regex(value: Any) -> "regex.Pattern[str]":
    import regex

    pattern = _LITERAL_IN_RE.sub(lambda found: found[1] or f"\\{found[0]}", text(value))
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"doesn't compile as a regex: {getattr(error, 'msg', error)}") from None


def _base64(value: Any) -> bytes:
    packed = "".join(text(value).split())
    try:
        return base64.b64decode(packed, validate=True)
    except ValueError as error:
        raise ValueError(f"is not valid base64: {error}") from None


def _file_beside(value: Any, info: ValidationInfo) -> bytes:
    if not (read := (info.context or {}).get("read_beside")):
        raise ValueError("works only in a scenario's file. Use `text` or `base64` here")
    content: bytes = read(text(value))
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
