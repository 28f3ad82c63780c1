"""Converts records and facts to database rows, and back."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple, get_type_hints
from urllib.parse import quote

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from mock_computer.domain.artifacts import Artifact, Orphan
from mock_computer.domain.author import AuthorRun
from mock_computer.domain.browser import Browser
from mock_computer.domain.clock import Clock
from mock_computer.domain.computer import Computer, Grant, NameCount
from mock_computer.domain.control import Control, Handoff
from mock_computer.domain.diagnostics import Diagnostic
from mock_computer.domain.events import EventLog, Fact
from mock_computer.domain.project import AddedScenario, ProjectState
from mock_computer.domain.records import Receipt, Record
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import NewAttachment, Session
from mock_computer.domain.skills import SkillVersion
from mock_computer.domain.store import Link, StoredObject, Upload
from mock_computer.domain.task import Task
from mock_computer.domain.validation import field_problem
from mock_computer.domain.work import Leg, Work
from mock_computer.domain.world import World

# These names are on disk, so they stay when a class is renamed.
KINDS: dict[str, type[Record]] = {
    "artifact": Artifact,
    "attachment": NewAttachment,
    "author": AuthorRun,
    "browser": Browser,
    "clock": Clock,
    "computer": Computer,
    "control": Control,
    "diagnostic": Diagnostic,
    "grant": Grant,
    "handoff": Handoff,
    "leg": Leg,
    "link": Link,
    "log": EventLog,
    "name": NameCount,
    "object": StoredObject,
    "orphan": Orphan,
    "project": ProjectState,
    "receipt": Receipt,
    "sandbox": Sandbox,
    "scenario": AddedScenario,
    "session": Session,
    "skill": SkillVersion,
    "task": Task,
    "upload": Upload,
    "work": Work,
}
_KIND_OF = {cls: kind for kind, cls in KINDS.items()}

# What is made in the same step as its parent, which can't do without it.
_PARTS = {
    "author": ("log",),
    "control": ("log",),
    "project": ("clock", "computer", "sandbox"),
    "session": ("browser", "control"),
    "task": ("log", "work"),
    "work": ("leg",),
}

# Unlike pydantic's encoder, this one keeps NaN and lone surrogates, which callers can send.
_to_json = json.JSONEncoder(separators=(",", ":"), default=to_jsonable_python).encode


class Damage(Exception):
    """Stored rows that no server can have written."""


class RecordRow(NamedTuple):
    key: str
    kind: str
    body: str


class EventRow(NamedTuple):
    log_key: str
    id: int
    body: str


def key_of(record: Record) -> str:
    """`project:default/sandbox:sbx-1/`: a prefix of the keys below it, and of no other."""
    above = key_of(record.parent) if isinstance(record.parent, Record) else ""
    name = quote(record.id, safe="", errors="surrogatepass")
    return f"{above}{_KIND_OF[type(record)]}:{name}/"


def key_range(record: Record) -> tuple[str, str]:
    """The half-open range of keys that holds a record and all below it."""
    key = key_of(record)
    return key, key[:-1] + chr(ord("/") + 1)


def record_row(record: Record) -> RecordRow:
    kind = _KIND_OF[type(record)]
    fields = {name: getattr(record, name) for name in stored_fields(kind)}
    return RecordRow(key_of(record), kind, _to_json(record_adapter(kind).dump_python(fields)))


def event_rows(log: EventLog, facts: Iterable[Fact]) -> list[EventRow]:
    key, dump = key_of(log), fact_adapter().dump_python
    return [EventRow(key, fact.id, _to_json(dump(fact))) for fact in facts]


def rebuild(world: World, records: list[RecordRow], events: list[EventRow]) -> None:
    """Fills `world` from records in creation order, and each log's events in order of id."""
    built: dict[str, Any] = {"": world}
    parts: set[tuple[str, str]] = set()
    key = ""
    try:
        for key, kind, body in records:
            parent_key = key[: key.rfind("/", 0, -1) + 1]
            if kind not in KINDS or parent_key not in built:
                raise ValueError("it is of no known kind, or its parent is missing")
            fields = record_adapter(kind).validate_python(json.loads(body))
            fields["parent"] = built[parent_key]
            built[key] = KINDS[kind](**fields)
            if key_of(built[key]) != key:
                raise ValueError("it holds another record")
            parts.add((parent_key, kind))
        for key, kind, _ in records:
            for part in _PARTS.get(kind, ()):
                if (key, part) not in parts:
                    raise ValueError(f"its {part} is missing")
        for key, _, body in events:
            built[key].facts.append(fact_adapter().validate_python(json.loads(body)))
    except ValidationError as error:
        raise Damage(f"{key!r}: {field_problem(error.errors()[0]).detail[:-1]}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise Damage(f"{key!r}: {error}") from error


@cache
def fact_adapter() -> TypeAdapter[Fact]:
    return TypeAdapter(Fact)


@cache
def record_adapter(kind: str) -> TypeAdapter[Any]:
    shape = TypedDict(kind, stored_fields(kind))  # type: ignore[misc]
    return TypeAdapter(with_config(ConfigDict(extra="forbid"))(shape))


@cache
def stored_fields(kind: str) -> dict[str, Any]:
    cls = KINDS[kind]
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    # Not the class's own hints: the type of `parent` is imported for type checkers only.
    annotations = {field.name: field.type for field in fields if field.name != "parent"}
    return get_type_hints(
        SimpleNamespace(__annotations__=annotations), vars(sys.modules[cls.__module__])
    )
