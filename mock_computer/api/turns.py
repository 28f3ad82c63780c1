"""What the `/v1` and `/v2` agent routes share: starting a run, and the parts of a result."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NotRequired

from pydantic import ValidationError, field_validator
from typing_extensions import TypedDict

from mock_computer.api.access import check_again
from mock_computer.domain.problems import Problem
from mock_computer.domain.results import Tokens, WorkResult
from mock_computer.domain.task import Run
from mock_computer.domain.times import rfc3339
from mock_computer.domain.work import Work
from mock_computer.faults.rule import FaultRule
from mock_computer.scenario.library import admit
from mock_computer.scenario.matching import SelectedScenario
from mock_computer.web.bodies import Body, Count, Text
from mock_computer.web.call import Call


class Constraints(Body):
    max_tokens: Count | None = None
    max_wall_ms: Count | None = None


class WithSecrets(Body):
    secrets: dict[str, str] | None = None

    @field_validator("secrets", mode="before")
    @classmethod
    def _without_echo(cls, secrets: Any) -> Any:
        # Pydantic's own error would quote the name, which may be a value in the wrong place.
        if isinstance(secrets, dict) and not all(isinstance(v, str) for v in secrets.values()):
            raise ValueError("must have only strings as values")
        return secrets


class RunBody(WithSecrets):
    goal: Text
    context: Any = None
    skills: list[str] | None = None
    constraints: Constraints | None = None

    def as_run(self, call: Call) -> Run:
        assert call.operation
        constraints = self.constraints or Constraints()
        keyed = call.operation.generation == 2
        return Run(
            generation=call.operation.generation,
            goal=self.goal,
            context=self.context,
            skills=tuple(self.skills or ()),
            max_tokens=constraints.max_tokens or None,
            max_wall_ms=constraints.max_wall_ms or None,
            secrets=self.secrets or {},
            key=(keyed and call.header(b"idempotency-key")) or None,
        )


class LlmUsage(TypedDict):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    total_tokens: int


class FileRef(TypedDict):
    root: str
    relative_path: str
    content_type: str
    size: int
    sha256: str
    modified_at: str


class StoredFileRef(TypedDict):
    root: Literal["artifact_store"]
    relative_path: str
    computer_id: str


class Authored(TypedDict):
    draft: NotRequired[dict[str, Any]]
    questions: NotRequired[list[str]]
    handoff_id: NotRequired[str]


def llm_usage(tokens: Tokens) -> LlmUsage:
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_tokens": tokens.cache_read,
        "cache_write_tokens": tokens.cache_write,
        "total_tokens": tokens.total,
    }


def file_refs(result: WorkResult) -> list[FileRef | StoredFileRef]:
    stored = [
        StoredFileRef(root="artifact_store", relative_path=file.path, computer_id=file.computer_id)
        for file in result.ending.stored
    ]
    delivered = [
        FileRef(
            root="workdir",
            relative_path=file.path,
            content_type=file.content_type,
            size=file.size,
            sha256=file.sha256,
            modified_at=rfc3339(file.modified_at),
        )
        for file in result.files
    ]
    return [*delivered, *stored]


def _admit(call: Call, run: Run, selected: SelectedScenario | Problem) -> SelectedScenario:
    selection = admit(call.agent_session, run, selected)
    call.check_can_arm(selection.scenario.faults, f"The scenario `{selection.scenario.name}`")
    return selection


async def _select(call: Call, run: Run) -> SelectedScenario | Problem:
    selected = await call.services.library.select(call.agent_session, run)
    check_again(call)
    return selected


async def prepare(call: Call, body: RunBody) -> Callable[[], Work]:
    """Selects the scenario, which can be slow. Returns a function that starts the run."""
    run = body.as_run(call)
    selected = await _select(call, run)

    def start() -> Work:
        selection = _admit(call, run, selected)
        call.handling.scenario = selection.scenario.name
        work = call.services.player.start(call.agent_session, run, selection)
        call.handling.made = work.id
        return work

    return start


def scenario_faults(model: type[RunBody]) -> Callable[[Call], Awaitable[Sequence[FaultRule]]]:
    """Arms a scenario's faults before the first run that selects it, so they affect that run."""

    async def arms(call: Call) -> Sequence[FaultRule]:
        session = call.agent_session
        try:
            run = model.model_validate(call.payload).as_run(call)
            scenario = _admit(call, run, await _select(call, run)).scenario
        except (ValidationError, Problem):
            return ()
        resent = session.task and run.key in session.task.works_by_key
        if resent or scenario.name in session.armed_scenarios:
            return ()
        session.armed_scenarios.add(scenario.name)
        call.handling.scenario = scenario.name
        return scenario.faults

    return arms
