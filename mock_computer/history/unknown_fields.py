"""Finds the fields of a body or a query that an operation ignores, such as a misspelled option."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any, get_args

from pydantic import BaseModel

from mock_computer.history.masking import Masking
from mock_computer.history.project import History
from mock_computer.history.requests import Place, RequestEntry, SentField
from mock_computer.web.call import Call
from mock_computer.web.routing import Operation

_MAX_FIELDS = 100  # in one project
_MAX_NAME = 100
# A tree of known names. A leaf is None, and its value may hold any keys, as `secrets` does.
_Names = Mapping[str, "_Names | None"]

# Pine's SDKs send these, and no handler needs them.
_IGNORED_ON_PURPOSE: dict[tuple[str, Place], list[str]] = {
    ("store.copy", "query"): ["rewriteToken"],
    ("store.upload", "query"): ["uploadType"],
    ("passkeys.decide", "body"): ["decision"],
    ("passkeys.session_decide", "body"): ["decision"],
    ("passkeys.intent", "body"): ["rp_id"],
}
# The SDKs pass on any parameter of a browser action, and Pine doesn't publish the list.
_TAKES_ANY_BODY = "drive.computer_use"


def note(entry: RequestEntry, call: Call, history: History) -> None:
    """Gives the entry those of its unknown fields that no earlier request of its operation had."""
    operation, seen = call.operation, history.unknown_fields
    if operation is None or call.refusal or not (call.payload or call.scope["query_string"]):
        return
    known = _known_names(operation)
    body = {} if operation.name == _TAKES_ANY_BODY else call.payload or {}
    sent: dict[Place, Mapping[str, Any]] = {"query": call.query_params, "body": body}
    for place, given in sent.items():
        for name in islice(_unknown(given, known[place]), _MAX_FIELDS - len(seen)):
            field = SentField(place, Masking.of(call).text(name)[:_MAX_NAME])
            if (operation.name, field) not in seen:
                seen.add((operation.name, field))
                entry.unknown_fields = {**entry.unknown_fields, field: _nearest(field, known)}


def _nearest(field: SentField, known: Mapping[Place, _Names]) -> SentField | None:
    """It also finds a name that is spelled right, but sent at the wrong level or place."""
    by_word = {
        _word(name): SentField(place, name)
        for place in (*known, field.place)  # of two with one name, the one in the same place wins
        for name in _dotted(known[place])
    }
    nearest = get_close_matches(_word(field.name), by_word, n=1)
    return by_word[nearest[0]] if nearest else None


def _word(name: str) -> str:
    return name.rpartition(".")[2].lower().replace("_", "")


def _unknown(given: Mapping[str, Any], known: _Names, prefix: str = "") -> Iterator[str]:
    for name, value in given.items():
        if name not in known:
            yield prefix + name
        elif (inner := known[name]) and isinstance(value, dict):
            yield from _unknown(value, inner, f"{prefix}{name}.")


def _dotted(names: _Names) -> Iterator[str]:
    for name, inner in names.items():
        yield name
        yield from (f"{name}.{part}" for part in _dotted(inner or {}))


@cache
def _known_names(operation: Operation) -> dict[Place, _Names]:
    parameters = operation.endpoint.parameters.values()
    read: dict[Place, _Names] = {
        "body": _names_in(operation.endpoint.body_model) or {},
        "query": {p.key: None for p in parameters if p.place == "query"},
    }
    return {
        place: {**names, **dict.fromkeys(_IGNORED_ON_PURPOSE.get((operation.name, place), ()))}
        for place, names in read.items()
    }


def _names_in(annotation: Any) -> _Names | None:
    """The fields of a model, or of an optional one."""
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            fields = kind.model_fields.items()
            return {field.alias or name: _names_in(field.annotation) for name, field in fields}
    return None
