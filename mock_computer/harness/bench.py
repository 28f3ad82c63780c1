"""Each project's journal, faults and audit, and a request's way past them."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import ClientDisconnect

from mock_computer.domain.events import EventLog, Fact, Generation
from mock_computer.domain.project import Project
from mock_computer.domain.session import Session
from mock_computer.domain.world import World
from mock_computer.harness.audit import Audit
from mock_computer.harness.audit_rules import RULES
from mock_computer.harness.effects import EFFECTS, Respond
from mock_computer.harness.faults import Faults
from mock_computer.harness.journal import Entry, Journal, session_asked_for
from mock_computer.harness.masking import Masking, secrets_of
from mock_computer.web.call import Call

Renderers = Mapping[Generation, Callable[[EventLog, Fact], Mapping[str, Any]]]
_ENDED_SESSIONS_KEPT = 5


class Bench:
    def __init__(self) -> None:
        self.journal = Journal()
        self.faults = Faults()
        self.audit = Audit(RULES, self.faults)
        # For the timeline, since a client often cleans up before its test fails.
        self.ended_sessions: deque[Session] = deque(maxlen=_ENDED_SESSIONS_KEPT)
        self._struck: set[Call] = set()

    async def observe(self, call: Call, respond: Respond) -> Entry:
        entry = self.journal.record(call)
        on_arrival = secrets_of(call)  # the session may lose them while the body is on its way
        try:
            await call.read_payload()
            if call.payload is not None:
                entry.note_request(call, Masking(call, on_arrival))
            for rule in self.audit.rules_for(call.known_session):
                rule.arrived(call, entry)
            await self._serve(call, entry, respond)
        except ClientDisconnect:
            pass
        finally:
            entry.close()
            for rule in self.audit.rules_for(call.known_session):
                rule.ended(call, entry)
            self.journal.changed.emit()
        return entry

    async def _serve(self, call: Call, entry: Entry, respond: Respond) -> None:
        if operation := call.operation:
            if operation.arms and not call.refusal:
                for rule in operation.arms(call):
                    self.faults.arm(rule, call.agent_session)
            if self.faults.armed:
                name = session_asked_for(call)
                entry.fault = self.faults.strike(operation.name, name, call.known_session)
        self.journal.changed.emit()
        if entry.fault is None:
            await respond(call, call.send)
            return
        self._struck.add(call)
        try:
            await EFFECTS[entry.fault.effect](call, entry.fault).serve(respond)
        finally:
            self._struck.remove(call)

    def close(self) -> None:
        """Ends the requests that a fault is holding up."""
        for call in self._struck:
            call.cut()
        self.audit.close()
        self.journal.changed.emit()


class Harness:
    def __init__(self, world: World, renderers: Renderers) -> None:
        self.renderers = renderers  # Pine's spelling of events, for the timelines
        self.benches = {project: Bench() for project in world.projects.values()}
        world.project_opened.connect(lambda project: self.benches.setdefault(project, Bench()))
        world.project_closed.connect(self._close_project)
        world.session_ending.connect(self._end_session)
        world.session_closed.connect(self._close_session)

    @staticmethod
    def of(call: Call) -> "Harness":
        harness: Harness = call.app.harness
        return harness

    def _close_project(self, project: Project) -> None:
        self.benches.pop(project).close()

    def _end_session(self, session: Session) -> None:
        for rule in self.benches[session.project].audit.rules_for(session):
            rule.session_ending()

    def _close_session(self, session: Session) -> None:
        bench = self.benches[session.project]
        bench.ended_sessions.append(session)
        bench.audit.forget(session)
        bench.faults.disarm(session)


def bench_of(call: Call) -> Bench:
    return Harness.of(call).benches[call.project]
