"""Gives each project a history, fault rules and an audit, and passes requests through them."""

import asyncio
from collections.abc import Iterable

from starlette.requests import ClientDisconnect
from starlette.types import Send

from mock_computer.audit.auditor import Audit, rules
from mock_computer.audit.reviews import Reviews
from mock_computer.domain.project import ProjectState
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.signals import Signal
from mock_computer.faults.armed import ArmedFault, ArmedFaults
from mock_computer.faults.effects.incident import IncidentBefore
from mock_computer.faults.injection import Injection, Respond
from mock_computer.findings import Finding
from mock_computer.history import secret_use, unknown_fields
from mock_computer.history.archive import Archive
from mock_computer.history.project import History
from mock_computer.history.recorder import (
    Recorder,
    Renderers,
    digests_asked_for,
    session_asked_for,
)
from mock_computer.history.requests import RequestEntry
from mock_computer.history.test_report import TestReport
from mock_computer.web.bodies import read_payload
from mock_computer.web.call import Call, Services
from mock_computer.web.reply import Reply

UNKNOWN_PROJECT = "unknown"  # no project can have this id
_LARGE_BODY = 64 * 1024


class Observer:
    """Watches one project."""

    def __init__(self, renderers: Renderers, project_id: str) -> None:
        self.project_id = project_id
        self.project_name = ""  # such as a test's
        self.pinned: list[Finding] = []  # from outside the audit. The inspector opens on them.
        self.history = History()
        self.recorder = Recorder(self.history, renderers)
        self.audit = Audit(self.history)
        self.imposed_faults = ArmedFaults()  # by `run`, on all of its projects
        self.request_read: Signal[[RequestEntry]] = Signal()  # in time to pick a rule for it
        self.test_report: TestReport | None = None
        self.test_reported: Signal[[]] = Signal()
        self._struck: set[Reply] = set()

    async def observe(self, call: Call, respond: Respond) -> RequestEntry:
        entry = self.recorder.request_arrived(call)
        try:
            if call.known_project or not call.refusal:  # no body is read without a credential
                await read_payload(call)
            if len(call.raw_payload) > _LARGE_BODY:
                await asyncio.to_thread(self.recorder.body_arrived, call, entry)
            elif call.payload is not None:
                self.recorder.body_arrived(call, entry)
            unknown_fields.note(entry, call, self.history)
            self.request_read.emit(entry)
            self.audit.check_read(entry)
            if call.known_session:
                self.audit.check_arrival(entry)
            asked_for = digests_asked_for(call, entry)
            await self._serve(call, entry, respond)
            if asked_for and entry.session and entry.succeeded:
                entry.session.saved_digests.update(asked_for)
        except ClientDisconnect:
            pass
        finally:
            self.recorder.request_ended(call, entry)
            self.audit.check_end(entry)
            self.history.changed.emit()
        return entry

    async def _serve(self, call: Call, entry: RequestEntry, respond: Respond) -> None:
        # A listener to `request_read` may have picked a rule, and then no other sees the request.
        armed = ArmedFault(entry.rule) if entry.rule else None
        if operation := call.operation:
            if operation.arms and not call.refusal:
                for rule in await operation.arms(call):
                    self.history.faults.arm(rule, call.agent_session, call.handling.scenario)
            for faults in (self.imposed_faults, self.history.faults):
                if faults.unspent and not entry.rule:
                    name = session_asked_for(call)
                    armed = faults.take(operation.name, name, call, armed)
        entry.rule = armed.rule if armed else None
        self.history.changed.emit()
        if armed is None:
            await respond(call, call.reply.send)
            return

        async def respond_after_rule(call: Call, send: Send) -> None:
            if isinstance(entry.rule, IncidentBefore):  # the session may have lost its secrets
                secret_use.note(entry, call)
            await respond(call, send)

        self._struck.add(call.reply)
        try:
            await armed.rule.serve(Injection(armed, call, respond_after_rule))
        finally:
            self._struck.remove(call.reply)

    def close(self) -> None:
        """Ends the requests that a fault is holding up."""
        for reply in self._struck:
            reply.cut()
        self.audit.close()
        self.history.changed.emit()


class Observers:
    """Gives each project an observer, and brings it the domain's signals."""

    def __init__(self, services: Services, renderers: Renderers) -> None:
        rules()  # imports them now, because an import can fail in the middle of a request
        world = services.machine.world
        self.renderers = renderers  # Pine's spelling of events
        self.by_project: dict[ProjectState, Observer] = {}
        # Of the requests whose credential, if they have one, leads to no project.
        self.unattributed = Observer(renderers, UNKNOWN_PROJECT)
        self.reviews = Reviews(world, self.by_project)
        if services.settings.for_tests:
            world.replacement_for_default = self.reviews.project_for_default
        self._archive = Archive()
        self._with_pins: dict[Observer, None] = {}
        for project in world.projects.values():
            self._open_project(project)
        world.project_opened.connect(self._open_project)
        world.project_closed.connect(self._close_project)
        world.sandbox_started.connect(self._start_sandbox)
        world.session_opened.connect(lambda opened: self._recorder(opened).session_opened(opened))
        world.secrets_adding.connect(
            lambda session, added: self._recorder(session).secrets_adding(session, added)
        )
        world.session_ending.connect(self._end_session)
        world.session_closed.connect(self._close_session)
        world.work_admitted.connect(
            lambda work, run: self._recorder(work.session).work_admitted(work, run.skills)
        )
        world.artifact_registered.connect(
            lambda artifact: self._recorder(artifact.parent).artifact_registered(artifact)
        )
        world.incident_caused.connect(self._cause_incident)
        services.player.playback_started.connect(
            lambda playback: self._recorder(playback.work.session).playback_started(playback)
        )

    @staticmethod
    def of(call: Call) -> "Observers":
        observers: Observers = call.app.observers
        return observers

    def pin(self, observer: Observer, findings: Iterable[Finding]) -> None:
        """From then on the inspector can show that project, however long ago it was deleted."""
        observer.pinned += findings
        self._with_pins[observer] = None

    def readable(self) -> list[Observer]:
        """All that the inspector can show. Of those with one project id, the latest is last."""
        kept = (
            *self._with_pins,
            *self._archive.sizes,
            *self.by_project.values(),
            self.unattributed,
        )
        return list(dict.fromkeys(reversed(kept)))[::-1]

    def _recorder(self, session: Session) -> Recorder:
        return self.by_project[session.project].recorder

    def _open_project(self, project: ProjectState) -> None:
        observer = self.by_project[project] = Observer(self.renderers, project.id)
        observer.recorder.take_stock(project)

    def _close_project(self, project: ProjectState) -> None:
        observer = self.by_project.pop(project)
        observer.close()
        self._archive.add(observer)

    def _start_sandbox(self, sandbox: Sandbox) -> None:
        if observer := self.by_project.get(sandbox.parent):  # the first comes before its project
            observer.recorder.sandbox_started(sandbox)

    def _cause_incident(self, kind: str, sandbox: Sandbox, session: Session | None) -> None:
        self.by_project[sandbox.parent].recorder.incident_caused(kind, sandbox, session)

    def _end_session(self, session: Session) -> None:
        observer = self.by_project[session.project]
        observer.audit.check_session_end(observer.recorder.sessions[session])

    def _close_session(self, session: Session) -> None:
        observer = self.by_project[session.project]
        observer.recorder.session_closed(session)
        observer.history.faults.disarm(session)


def observer_of(call: Call) -> Observer:
    return Observers.of(call).by_project[call.project]


def history_of(call: Call) -> History:
    return observer_of(call).history
