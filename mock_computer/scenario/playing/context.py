"""The state that the steps of one turn share: variables, transcript and delivered files."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from mock_computer.domain.results import DeliveredFile
from mock_computer.domain.task import Run
from mock_computer.domain.work import Work
from mock_computer.runtime.machine import Machine
from mock_computer.runtime.sharing import paced, within
from mock_computer.scenario.language.templates import MAX_SECONDS, Condition, Template, render_data
from mock_computer.scenario.playing.activities import Activities
from mock_computer.scenario.playing.transcript import Transcript
from mock_computer.scenario.playing.waiter import Waiter

Place = tuple[str | int, ...]  # a path of keys and positions in a scenario


class StepContext:
    def __init__(self, machine: Machine, work: Work, run: Run, groups: dict[str, str]) -> None:
        self.machine = machine
        self.work = work
        self.waiter = Waiter(work, machine.clock_driver(work.session.project))
        self.activities = Activities(work)
        self.transcript = Transcript()
        self.place: Place = ()  # what is playing, for error messages
        self.in_live_step = False
        self.steers_taken = 0
        self.files: tuple[str, ...] = ()  # `work.named_files`, before redaction
        self._steers_recorded = 0
        self._rendered: dict[Template, str] = {}
        self._delivered: dict[str, tuple[DeliveredFile, ...]] = {}  # of the latest turn, by its id
        self._live_variables: dict[str, Any] = {}
        self._variables: dict[str, Any] = {
            "goal": run.goal,
            "context": run.context if isinstance(run.context, str) else work.context,
            "skills": list(run.skills),
            "session": work.session.name,
            "turn": work.number,
            "match": groups,
        }

    @property
    def scope(self) -> dict[str, Any]:
        """Where a step sets variables. Live steps can't change those of the scenario."""
        return self._live_variables if self.in_live_step else self._variables

    def bind(self, name: str | None, value: object) -> None:
        if name:
            self.scope[name] = value

    def variables(self) -> dict[str, Any]:
        """Everything that a template can use. It is a copy, because a thread may read it."""
        work = self.work
        return {
            **self._variables,
            **self.scope,
            "steers": list(work.steers),
            "attachments": list(work.parent.attachments),
            "memory": work.parent.memory,
            "secrets": dict(work.session.secrets.values),
        }

    async def holds(self, condition: Condition) -> bool:
        return await within(MAX_SECONDS, partial(condition.holds, self.variables()))

    async def prepare(self, templates: Iterable[Template]) -> None:
        """Renders the templates of a step before it acts. Slow ones run in a thread."""
        variables = self.variables()
        self._rendered = {
            template: await within(MAX_SECONDS, partial(template.render, variables))
            async for template in paced(templates)
        }
        await self.waiter.for_control()

    def render(self, value: Any) -> Any:
        """Replaces the prepared templates in a JSON value with their text."""
        return render_data(value, self._rendered)

    def record(self, verb: str, value: Any) -> None:
        """Adds a step to the transcript, after the steers that came before it."""
        while self._steers_recorded < len(self.work.steers):
            self.transcript.add("wait_for_steer", {})
            self._steers_recorded += 1
        if self.work.session.secrets.names_by_value or self.work.ending:
            value = self.work.redaction().strings({verb: value})[verb]
        self.transcript.add(verb, value)

    async def deliver(self, paths: Sequence[str]) -> tuple[DeliveredFile, ...]:
        """Copies files into artifacts once per turn, even if a cancel arrives with a question."""
        turn_id = self.work.turn_id
        if paths and turn_id not in self._delivered:
            workspace = self.machine.workspace(self.work.session)
            self._delivered = {turn_id: await workspace.deliver(paths, turn_id)}
        return self._delivered.get(turn_id, ())
