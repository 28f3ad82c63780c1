"""The models of a scenario's steps. `playing/actions.py` has what each step does."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator
from pydantic.json_schema import JsonSchemaValue

from mock_computer.domain.problems import suggestion
from mock_computer.domain.results import STATUS_OF_REASON, Status
from mock_computer.domain.times import Duration
from mock_computer.runtime.incidents import IncidentKind
from mock_computer.scenario.language.document import Plain
from mock_computer.scenario.language.fields import (
    Base64,
    Binding,
    Count,
    Expression,
    FileBeside,
    Name,
    NestedError,
    Part,
    Text,
    TextData,
    TypedData,
    Verbatim,
    json_scalar,
    keys_of,
    optional,
)
from mock_computer.scenario.language.templates import Template, templates_in

Dollars = Annotated[float, Field(ge=0, le=10**12, allow_inf_nan=False)]

EVENT_TYPE = "^[!-~]{1,100}$"  # it goes on a stream's `event:` line
_OWN_STEPS = {"result": "finish", "needs_input": "ask"}
_CONTENTS = ("text", "base64", "from")
_BLOCKS = {"then": "if", "else": "if", "steps": "repeat"}
_BARE_VERBS: dict[str, Any] = {
    "screenshot": {},
    "wait_for_steer": {},
    "live": {},
    "finish": {},
    "takeover": None,
}


def _one_of(keys: tuple[str, ...]) -> JsonSchemaValue:
    return {"oneOf": [{"required": [key]} for key in keys]}


class Outcome(Part):
    """How a turn ends."""

    summary: Text | None = optional("The agent's final message.")
    artifacts: tuple[Text, ...] | None = optional("Files of the working directory to deliver.")
    stored: tuple[Text, ...] | None = optional("Files of the artifact store to list.")
    findings: dict[str, TypedData] | None = optional("Keys and values. Only /v1 shows them.")
    status: Status | None = optional("Implies a `terminal_reason`. The default is `ok`.")
    terminal_reason: Verbatim | None = optional(
        "Implies a `status`. The default is `completed`.", examples=list(STATUS_OF_REASON)
    )

    @field_validator("terminal_reason")
    @classmethod
    def _no_misspelling(cls, reason: str) -> str:
        if reason == "needs_input":
            raise ValueError("can't be `needs_input`. Use an `ask` step")
        # Any other word is allowed, since Pine may add reasons.
        nearest = get_close_matches(reason[:100].lower(), STATUS_OF_REASON, cutoff=0.8)
        if reason not in STATUS_OF_REASON and (nearest or not reason):
            hint = suggestion(reason.lower(), nearest[:1] or STATUS_OF_REASON)
            raise ValueError(f"can't be `{reason}`. {hint}")
        return reason


class ShellSpec(Part):
    shorthand = "run"

    run: Verbatim = Field(description="The command. It is never a template: use `env`.")
    env: dict[Name, Text] = Field(default={}, description="Variables for this command.")
    bind: Binding | None = optional("A name for its `output` and `exit_code`.", alias="as")

    @field_validator("run")
    @classmethod
    def _no_nul(cls, command: str) -> str:
        if "\0" in command:
            raise ValueError("must not hold a NUL character")
        return command


class Content(Part):
    model_config = ConfigDict(json_schema_extra=_one_of(_CONTENTS))

    text: Text | None = optional("The content, as text.")
    base64: Base64 | None = optional("The content, in base64.")
    file: FileBeside | None = optional("A file beside this scenario's.", alias="from")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.text, self.base64, self.file].count(None) != 2:
            raise ValueError("needs exactly one of `text`, `base64` and `from`")
        return self


class WriteSpec(Content):
    path: Text = Field(description="Where, under the working directory. Folders are made.")


class StoreSpec(Content):
    path: Text = Field(description="Where, in the Computer's artifact store.")


class ReadStoreSpec(Part):
    shorthand = "path"

    path: Text = Field(description="A file in the Computer's artifact store.")
    bind: Binding | None = optional("A name for its text.", alias="as")


class ActivitySpec(Part):
    shorthand = "title"

    title: Text = Field(description="What the agent does, as an imperative.")
    kind: Literal["browser", "command", "file", "skill", "tool"] | None = optional(
        "The default is `tool`."
    )
    state: Literal["running", "completed", "failed", "declined", "interrupted"] = Field(
        default="completed", description="One that is `running` gets its outcome from a later step."
    )
    id: Text | None = optional("Says which running activity is meant. The default is the title.")
    facts: dict[str, TextData] | None = optional("Such as `skill: {name}` or `page: {title, url}`.")


class IncidentSpec(Part):
    shorthand = "kind"

    kind: IncidentKind = Field(description="What happens.")
    after: Duration | None = optional("It happens this much later, even after the turn.")


class DownloadSpec(Content):
    filename: Text = Field(description="The download's name.")
    after: Duration | None = optional("It lands this much later, even after the turn.")
    orphan: bool = Field(default=False, description="Whether it belongs to no session.")


class ScreenshotSpec(Part):
    file: FileBeside | None = optional("A picture beside this scenario's file.", alias="from")
    base64: Base64 | None = optional("A picture, in base64.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is not None and self.base64 is not None:
            raise ValueError("takes either `from` or `base64`")
        return self


class Additional(Part):
    description: Text = Field(description="What is charged for.")
    amount: Dollars | None = optional("US dollars. Without it, the amount isn't known yet.")


class SpendingSpec(Part):
    input_tokens: Count = Field(default=0, description="Input tokens to add.")
    output_tokens: Count = Field(default=0, description="Output tokens to add.")
    cache_read_tokens: Count = Field(default=0, description="Cache reads to add.")
    cache_write_tokens: Count = Field(default=0, description="Cache writes to add.")
    cost: Dollars | None = optional("US dollars to add for the model.")
    additional: tuple[Additional, ...] = Field(default=(), description="Other charges to add.")
    after: Duration | None = optional("It is added this much later, even after the turn.")


class AskSpec(Part):
    shorthand = "question"

    question: Text = Field(description="What the agent asks.")
    options: tuple[Text, ...] | None = optional("Suggested answers. Only /v1 shows them.")
    context: Text | None = optional("Background to the question. Only /v1 shows it.")
    artifacts: tuple[Text, ...] | None = optional(
        "Files that /v2 delivers with the question, in place of those of `result`."
    )
    bind: Binding | None = optional("A name for the answer.", alias="as")


class WaitForSteerSpec(Part):
    bind: Binding | None = optional("A name for the steer's text.", alias="as")


class LiveSpec(Part):
    pass


class EmitSpec(Part):
    type: Verbatim = Field(
        description="Any event type but `result` and `needs_input`.",
        json_schema_extra={"pattern": EVENT_TYPE, "not": {"enum": ["result", "needs_input"]}},
    )
    payload: TypedData = Field(default={}, description="Any JSON. Its texts are templates.")

    @field_validator("type")
    @classmethod
    def _sendable(cls, event_type: str) -> str:
        if event_type in _OWN_STEPS:
            raise ValueError(f"can't be `{event_type}`. Use the step `{_OWN_STEPS[event_type]}`")
        if not re.fullmatch(EVENT_TYPE, event_type):
            raise ValueError("must be 1 to 100 ASCII characters, without spaces")
        return event_type


def _describe_step(schema: JsonSchemaValue) -> None:
    schema |= _one_of(VERBS)
    schema["dependencies"] = {block: [verb] for block, verb in _BLOCKS.items()} | {
        "if": {"anyOf": [{"required": ["then"]}, {"required": ["else"]}]},
        "repeat": ["steps"],
    }
    for key, spec in schema["properties"].items():
        if key not in _BARE_VERBS:
            spec["not"] = {"type": "null"}


class Step(Part):
    """One thing that the agent does."""

    model_config = ConfigDict(json_schema_extra=_describe_step)

    reasoning: Text | None = optional("Thinks aloud.")
    step: Text | None = optional("Says what it is doing.")
    activity: ActivitySpec | None = optional("Reports an activity of any kind, in any state.")
    shell: ShellSpec | None = optional("Runs a real bash command.")
    write: WriteSpec | None = optional("Writes a file under the working directory.")
    store: StoreSpec | None = optional("Saves a file in the Computer's artifact store.")
    read_store: ReadStoreSpec | None = optional("Reads a text from the Computer's artifact store.")
    visit: Text | None = optional("Points the active tab at this URL.")
    screenshot: ScreenshotSpec | None = optional("Shows the active tab, or a picture of yours.")
    download: DownloadSpec | None = optional("Downloads a file with the browser.")
    usage: SpendingSpec | None = optional("Adds to the turn's usage.")
    wait: Duration | None = optional("Works for this long on the project's clock.")
    hold: Verbatim | None = optional("Keeps running until the test opens this gate.")
    ask: AskSpec | None = optional("Pauses until a question is answered.")
    wait_for_steer: WaitForSteerSpec | None = optional("Keeps running until there is a new steer.")
    live: LiveSpec | None = optional("Plays the steps that it is handed, until one is `finish`.")
    remember: dict[str, TextData] | None = optional("Adds to the memory, which outlasts the turn.")
    takeover: Duration | None = optional("A person takes control, for this long or until released.")
    incident: IncidentSpec | None = optional("Something happens to this session's Computer.")
    emit: EmitSpec | None = optional("Sends any other event.")
    condition: Expression | None = optional("A Jinja expression, without braces.", alias="if")
    then: tuple[Step, ...] = Field(default=(), description="Steps for when `if` holds.")
    otherwise: tuple[Step, ...] = Field(
        default=(), description="Steps for when `if` doesn't hold.", alias="else"
    )
    repeat: Count | None = optional("Plays `steps` this often, with `index` counting from 1.")
    steps: tuple[Step, ...] = Field(default=(), description="The steps to repeat.")
    finish: Outcome | None = optional("Ends the turn now. Its keys override those of `result`.")

    @cached_property
    def verb(self) -> str:
        return next(verb for verb in VERBS if _FIELDS.get(verb, verb) in self.model_fields_set)

    @cached_property
    def templates(self) -> tuple[Template, ...]:
        """The templates of this step, without those of its nested steps."""
        return tuple(templates_in(getattr(self, self.verb, None)))

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            word = value.split()[0] if isinstance(value, str) and value.strip() else ""
            example = f"{word}:" if word in VERBS else "step: Opening the page"
            raise ValueError(f"must be a step, such as `- {example}`")
        if value.get("incident") == "download":
            raise NestedError("can't be `download` here. Use a `download` step", "incident")
        if value.keys() <= _KEYS:  # otherwise the unknown key is the error to report
            _check_keys(value)
        return value | {
            verb: nothing
            for verb, nothing in _BARE_VERBS.items()
            if verb in value and _is_null(value[verb])
        }


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Plain) and json_scalar(value) in (None, ""))


def _check_keys(step: dict[str, Any]) -> None:
    verbs = [key for key in step if key not in _BLOCKS]
    if len(verbs) > 1:
        raise NestedError(f"is in the same step as `{verbs[0]}`. Start it with `- `", verbs[1])
    for block, verb in _BLOCKS.items():
        if block in step and verb not in step:
            raise NestedError(
                f"must be in the same step as `{verb}`, without a `- ` of its own", block
            )
    if not verbs:
        raise ValueError("is an empty step")
    for key, value in step.items():
        if value is None and key not in _BARE_VERBS:
            raise NestedError(
                "is empty. Give it a value, or indent what belongs to it further", key
            )
    if "if" in step and len(step) == 1:
        raise NestedError("needs `then` or `else` beside it", "if")
    if "repeat" in step and not step.get("steps"):
        raise NestedError("needs `steps` beside it", "repeat")


_KEYS = frozenset(keys_of(Step))
_FIELDS = {"if": "condition"}
VERBS = tuple(key for key in keys_of(Step) if key not in _BLOCKS)
