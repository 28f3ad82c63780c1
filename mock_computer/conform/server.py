"""The mock, as a case sees it. A case scripts the agent here, and reads what the SDK sent."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mock_computer.conform.outcomes import CaseFailed, CaseSkipped
from mock_computer.conform.sdk import SESSION
from mock_computer.domain.project import ProjectState
from mock_computer.domain.session import Session
from mock_computer.faults.rule import FaultRule
from mock_computer.history.entries import SessionEntry
from mock_computer.history.requests import RequestEntry
from mock_computer.server import Running

EventJson = Mapping[str, Any]


class CaseServer:
    def __init__(self, running: Running, project: ProjectState) -> None:
        self.project = project
        self.machine = running.services.machine
        self.observer = running.observers.by_project[project]
        self.history = self.observer.history
        self._library = running.services.library
        # Only the cases about these two turn them on, so that one bug fails few cases.
        self.set_options(gaps=False, redeliver=0)

    def set_options(self, **options: object) -> None:
        self.project.options = self.project.options.model_copy(update=options)

    async def script(self, *steps: object, **result: object) -> None:
        """Sets the scenario that the next turns play."""
        scenario = json.dumps({"steps": steps, "result": result}, ensure_ascii=False)
        await self._library.add(self.project, "default", scenario.encode())

    async def settle(self) -> None:
        """Waits until the agent has done all that it can do without time passing."""
        await self.machine.clock_driver(self.project).advance(0)

    @contextmanager
    def fault(self, operation: str, effect: str, **options: object) -> Iterator[None]:
        """Injects a fault inside the block. If it never fires, the case has checked nothing."""
        rule = FaultRule.model_validate({"operation": operation, "effect": effect, **options})
        armed = self.history.faults.arm(rule)
        yield
        self.history.faults.remove(lambda other: other is armed)
        if not armed.fired:
            raise CaseSkipped(f"The SDK sent no `{operation}` request, so no fault was injected.")

    def when(self, condition: Callable[[], object], action: Callable[[], object]) -> None:
        """Does `action` once. `condition` is checked whenever a request arrives or ends."""

        def check() -> None:
            if condition():
                self.history.changed.disconnect(check)
                action()

        self.history.changed.connect(check)

    @property
    def session(self) -> Session:
        return self.expect_session()

    def expect_session(self) -> Session:
        for sandbox in self.project.sandboxes.values():
            if session := sandbox.sessions.get(SESSION):
                return session
        others = ", ".join(f"`{entry.name}`" for entry in self.history.sessions.values())
        raise CaseFailed(f"a live session named `{SESSION}`", others or "no session")

    @property
    def events(self) -> list[EventJson]:
        """The session's whole log, as the stream sends it."""
        entry = self._entry
        return [entry.spell(fact) for fact in entry.facts]

    @property
    def turn_id(self) -> str:
        if not (events := self.events):
            raise CaseFailed("`run` to start a turn", "no turn")
        return str(events[-1]["turn_id"])

    def received(self, kind: str) -> list[str]:
        """The texts that the agent accepted. `kind` is `run`, `steer` or `answer`."""
        inputs = (data for work in self._entry.works for data in work.inputs)
        return [data["text"] for data in inputs if data["kind"] == kind]

    def requests(self, operation: str) -> list[RequestEntry]:
        return [request for request in self.history.requests if request.operation == operation]

    def body(self, operation: str) -> Mapping[str, Any]:
        """The JSON body of the latest such request."""
        for request in reversed(self.requests(operation)):
            if request.raw and request.raw.payload is not None:
                return request.raw.payload
        raise CaseFailed(f"a request to `{operation}`", "none")

    @property
    def _entry(self) -> SessionEntry:
        return self.observer.recorder.sessions[self.session]
