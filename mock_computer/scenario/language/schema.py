"""The models of a scenario file's top level, and the JSON Schema of the whole language."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import WithDefaultSchema

from mock_computer.domain import author
from mock_computer.domain.skills import NAME_PATTERN
from mock_computer.domain.times import Duration
from mock_computer.faults.rule import FaultRule
from mock_computer.scenario.language.document import Truncated
from mock_computer.scenario.language.fields import (
    TRUNCATED,
    NestedError,
    Part,
    Regex,
    Text,
    Verbatim,
    optional,
)
from mock_computer.scenario.language.steps import Outcome, Step


class Match(Part):
    """Every given condition must hold. `{}` matches every run."""

    goal: Verbatim | None = optional("Text that the goal contains, in any letter case.")
    goal_equals: Verbatim | None = optional("The whole goal, in any letter case.")
    goal_regex: Regex | None = optional("Searched for in the goal. Named groups go to `match`.")
    session: Verbatim | None = optional("The session's name.")
    skill: Verbatim | None = optional("A skill that the run names.")
    turn: Annotated[int, Field(ge=1)] | None = optional("The run's number in its session, from 1.")
    remembers: Verbatim | None = optional("A key in the memory.")


class LearnSpec(Part):
    """What `learn`, `teach` and `refine` yield after this turn."""

    outcome: author.Outcome = Field(default="draft_registered", description="How authoring ends.")
    name: Text | None = optional("The draft's name. By default it comes from the goal.")
    body: Text | None = optional("The draft's text. By default it comes from the goal.")
    questions: tuple[Text, ...] = Field(default=(), description="For `clarification_requested`.")
    takes: Duration = Field(default=0, description="How long, on the project's clock.")

    @field_validator("name")
    @classmethod
    def _skill_name(cls, name: Text) -> Text:
        if name.static and not re.fullmatch(NAME_PATTERN, name.source):
            raise ValueError("must be at most 64 letters, digits, `.`, `_` and `-`")
        return name


class Script(Part):
    """Plays the agent for one turn."""

    description: Verbatim = Field(default="", description="One line, shown in listings.")
    match: Match | None = optional("Which runs get this. Without it, only [scenario:NAME] does.")
    priority: int = Field(default=0, description="Higher is tried first.")
    start_after: Duration = Field(default=0, description="From accepting the run to beginning it.")
    steps: tuple[Step, ...] = Field(default=(), description="What the agent does, in order.")
    result: Outcome = Field(default_factory=Outcome, description="How the turn ends.")
    faults: tuple[FaultRule, ...] = Field(
        default=(), description="Armed for a session when it first selects this scenario."
    )
    learn: LearnSpec | None = optional("What authoring a skill yields after this turn.")

    @field_validator("faults", mode="before")
    @classmethod
    def _whole_texts(cls, rules: Any) -> Any:
        """Fault rules have plain `str` fields, which would accept truncated text."""
        for index, rule in enumerate(rules if isinstance(rules, list) else ()):
            for key in ("contains", "gate", "session"):
                if isinstance(rule, dict) and isinstance(rule.get(key), Truncated):
                    raise NestedError(TRUNCATED, index, key)
        return rules


class _ForEditors(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        # The OpenAPI document and the TypeScript client export these names.
        return super().normalize_name(name).removesuffix("Spec")

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        # An editor would insert a default, and most of ours only stand for "absent".
        return self.generate_inner(schema["schema"])


def json_schema() -> dict[str, Any]:
    schema = Script.model_json_schema(schema_generator=_ForEditors)
    # Draft 7 is what editors understand best.
    dialect = "http://json-schema.org/draft-07/schema#"
    return {"$schema": dialect, **schema, "title": "mock-computer scenario"}
