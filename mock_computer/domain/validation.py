"""Rewords pydantic's validation errors, for requests, flags and files alike."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from mock_computer.domain.problems import Problem, invalid, suggestion

_REASONS = {
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "dict_type": "must be a JSON object",
    "finite_number": "must be a number",
    "float_parsing": "must be a number, such as 0.25",
    "float_type": "must be a number, such as 0.25",
    "greater_than_equal": "must be at least {ge}",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_parsing_size": "is too large",
    "int_type": "must be a whole number",
    "json_invalid": "is not valid JSON: {error}",
    "less_than_equal": "must be at most {le}",
    "list_type": "must be a list",
    "missing": "is required",
    "model_attributes_type": "must be a JSON object",
    "model_type": "must be a JSON object",
    "string_too_short": "must not be empty",
    "string_type": "must be text",
    "tuple_type": "must be a list",
}


def reason_for(error: Mapping[str, Any]) -> str:
    """What follows the field's name, such as "must be at least 1". It never repeats the value."""
    context = error.get("ctx", {})
    if isinstance(raised := context.get("error"), ValueError):  # by one of our validators
        return str(raised)
    if context.get("pattern") == r"\S":
        return "must not be empty"
    if error["type"] == "literal_error":
        return "must be " + str(context["expected"]).replace("'", "`")
    if error["type"] in _REASONS:
        return _REASONS[error["type"]].format(**context)
    demand = re.fullmatch(r"\w+ should (.*)", error["msg"])
    return f"must {demand[1]}" if demand else f"is invalid: {error['msg']}"


def as_sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def field_problem(error: Mapping[str, Any], known_fields: Iterable[str] = ()) -> Problem:
    """The error as an `invalid-field` problem, whose detail names the field."""
    # A union adds the name of its member, such as `constrained-int`, to the location.
    names = [
        name for name in map(str, error["loc"]) if not re.match(r"constrained-|literal\[", name)
    ]
    if error["type"] == "extra_forbidden":
        reason = f"is not a field here. {suggestion(names[-1], known_fields)}"
    else:
        reason = as_sentence(reason_for(error))
    if names:
        return invalid(".".join(names), reason)
    return Problem("invalid-field", f"The value {reason}" if reason[0].islower() else reason)
