"""Records a project's requests and the domain's signals in its history."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from mock_computer.domain.artifacts import Artifact
from mock_computer.domain.events import Fact, Generation, Source
from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.domain.project import ProjectState
from mock_computer.domain.results import CANCELED
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.secrets import layered
from mock_computer.domain.session import Session
from mock_computer.domain.signals import Signal
from mock_computer.domain.times import real_now
from mock_computer.domain.work import Work
from mock_computer.history import secret_use
from mock_computer.history.entries import (
    ArtifactEntry,
    CommandEntry,
    IncidentEntry,
    SandboxEntry,
    SessionEntry,
    WorkEntry,
)
from mock_computer.history.masking import Masking, secrets_of
from mock_computer.history.project import History
from mock_computer.history.requests import RawRequest, RequestEntry
from mock_computer.runtime.command import Command
from mock_computer.web.call import Call

if TYPE_CHECKING:
    from mock_computer.scenario.playing.playback import Playback

Renderers = Mapping[Generation, Callable[[Source, Fact], Mapping[str, Any]]]
_COST_OF_A_REQUEST = 2048  # its headers and the answer's, unless they are unusually long
_PARTS_OF_A_TASK = ("goal", "context")


class Recorder:
    def __init__(self, history: History, renderers: Renderers) -> None:
        self.history = history
        self.sessions: dict[Session, SessionEntry] = {}  # the live ones
        self.playbacks: dict[WorkEntry, Playback] = {}  # of the work that isn't over
        self.command_ended: Signal[[CommandEntry]] = Signal()
        self._renderers = renderers
        self._sandboxes: dict[Sandbox, SandboxEntry] = {}
        self._command_waits: set[asyncio.Task[None]] = set()

    def take_stock(self, project: ProjectState) -> None:
        """Enters what a project starts with, which is much if it comes from a data directory."""
        works: list[Work] = []
        for sandbox in project.sandboxes.values():
            if sandbox.state != "released":
                self.sandbox_started(sandbox)
            for session in sandbox.sessions.values():
                self.session_opened(session)
                for artifact in session.artifacts.values():
                    self.artifact_registered(artifact)
                works += session.task.works if session.task else ()
        for work in sorted(works, key=lambda work: work.legs[0].started_at):
            self.work_admitted(work, ())

    def sandbox_started(self, sandbox: Sandbox) -> None:
        given = sandbox.id == sandbox.parent.sandbox_id
        entry = SandboxEntry(sandbox.id, given, sandbox.state, monotonic())
        self._sandboxes[sandbox] = entry
        self.history.sandboxes[entry] = None

        def update() -> None:
            entry.state = sandbox.state
            if sandbox.state in ("finished", "released") and entry.ended is None:
                entry.ended = monotonic()
            if sandbox.state == "released" and sandbox in self._sandboxes:
                del self._sandboxes[sandbox]
                self.history.note_released(entry)

        sandbox.changed.connect(update)

    def session_opened(self, session: Session) -> None:
        sandbox = self._sandboxes[session.parent]
        sandbox.computer_id = session.parent.computer.id
        self.sessions[session] = self.history.add_session(session.name, sandbox, monotonic())

    def session_closed(self, session: Session) -> None:
        entry = self.sessions.pop(session)
        entry.ended = monotonic()
        self.history.note_closed(entry)

    def secrets_adding(self, session: Session, added: Mapping[str, str]) -> None:
        self.sessions[session].names_by_secret |= {value: name for name, value in added.items()}

    def artifact_registered(self, artifact: Artifact) -> None:
        self.sessions[artifact.parent].artifacts[artifact.id] = ArtifactEntry(
            artifact.id,
            artifact.filename,
            artifact.origin,
            artifact.blob.sha256,
            artifact.turn_id,
            artifact.source_path,
        )

    def work_admitted(self, work: Work, skills: tuple[str, ...]) -> None:
        task, session = work.parent, self.sessions[work.session]
        session.generation, session.facts = task.generation, task.log.facts
        session.spell = partial(self._renderers[task.generation], Source.of(task))
        first = task.log.position_after(work.legs[0].first_event_id - 1)
        entry = WorkEntry(work.id, session, work.number, work.scenario, work.goal, first, skills)
        entry.began, entry.context = monotonic(), work.context
        self.history.add_work(entry)
        unread = first

        def update() -> None:
            nonlocal unread
            for leg in work.legs[len(entry.turn_ids) :]:
                self.history.add_turn(entry, leg.id)
            stop = task.log.position_after(work.leg.last_event_id)
            entry.inputs += (f.data for f in task.log.facts[unread:stop] if f.kind == "input")
            unread = stop
            entry.keeps_session_busy = work.in_progress
            entry.state = "ended" if work.over else "asking" if work.question else "running"
            if work.over and entry.ended is None:
                entry.ended, result = monotonic(), work.leg.result
                if work.leg.question and task.questions_end_turns:  # which leaves it no result
                    entry.unanswered, entry.ending = (
                        work.leg.question.status,
                        work.ending or CANCELED,
                    )
                elif result:
                    entry.ending = result.ending
                    entry.delivered = tuple(file.path for file in result.files)
                self.playbacks.pop(entry, None)
            self.history.changed.emit()

        work.changed.connect(update)
        update()

    def playback_started(self, playback: Playback) -> None:
        entry = self.history.turns[playback.work.id]
        entry.transcript = playback.transcript
        entry.transcript.grew.connect(partial(self.history.note_grown, entry.transcript))
        self.playbacks[entry] = playback

    def incident_caused(self, kind: str, sandbox: Sandbox, session: Session | None) -> None:
        name, latest = session.name if session else None, self.history.request_count
        struck = map(self.sessions.__getitem__, sandbox.sessions.values())
        places = {entry.number: len(entry.facts) for entry in struck}
        self.history.incidents.append(
            IncidentEntry(kind, sandbox.id, name, latest, sandbox.clock.now(), monotonic(), places)
        )

    def request_arrived(self, call: Call) -> RequestEntry:
        """With its head. Its body may take a while."""
        scope, operation, fields = call.scope, call.operation, call.fields
        secrets = secrets_of(call)
        entry = RequestEntry(
            self.history.request_count + 1,
            scope["method"],
            Masking(secrets, call.world.api_key).text(scope["path"]),
            operation.name if operation else None,
            operation.generation if operation else 1,
            call.project.clock.now() if call.known_project else real_now(),
            monotonic(),
            raw=RawRequest(scope["raw_path"], scope["query_string"], fields, None, secrets),
            content=hash((scope["method"], scope["path"], scope["query_string"])),
            credential=hash(fields.get(b"x-pine-auth") or fields.get(b"authorization")),
            handling=call.handling,
            delivery=call.reply.delivery,
        )
        if sandbox := call.known_sandbox:
            entry.sandbox_id = sandbox.id
        if key := fields.get(b"idempotency-key"):
            entry.idempotency_key = hash(key)
        if (session := call.named_session) and session in self.sessions:
            self.sessions[session].add_request(entry)
            entry.events_before = len(self.sessions[session].facts)
        elif (name := call.session_name) is not None:
            entry.session_name = Masking.of(call).text(name)
        if entry.operation in RESUMABLE_STREAMS:
            cursor = call.header(b"last-event-id") or call.query_params.get("last_event_id", "")
            entry.cursor = cursor[:200]
        elif entry.operation == "exec":
            call.on_command = partial(self._command_started, entry)
        self.history.add_request(entry)
        return entry

    def body_arrived(self, call: Call, entry: RequestEntry) -> None:
        assert entry.raw and call.payload is not None
        # The session may have lost its secrets while the body was on its way.
        secrets = layered(secrets_of(call), entry.raw.names_by_secret)
        entry.raw.payload, entry.raw.names_by_secret = call.payload, secrets
        entry.raw.body = call.raw_payload
        masking = Masking(secrets, call.world.api_key)
        entry.path, entry.body = masking.text(call.scope["path"]), masking.body(call.payload)
        entry.content = hash((entry.content, repr(call.payload)))
        if entry.operation == "exec":
            entry.command = hash(str(call.payload.get("command")))
        elif entry.operation == "agent.run":
            entry.task = hash(repr([call.payload.get(name) for name in _PARTS_OF_A_TASK]))
        if not entry.session and (name := session_asked_for(call)) is not None:
            entry.session_name = masking.text(name)
        secret_use.note(entry, call)

    def request_ended(self, call: Call, entry: RequestEntry) -> None:
        delivery, raw = entry.delivery, entry.raw
        assert raw
        entry.ended = monotonic()
        # Lets go of the socket.
        delivery.connection_ended = _yes if delivery.connection_ended() else _no
        session = call.known_session
        if session and not entry.session and session in self.sessions:  # which it has just made
            self.sessions[session].add_request(entry)
        sent = len(raw.path) + len(raw.query) + sum(map(len, raw.headers.values()))
        sent += 2 * len(call.raw_payload)  # kept both parsed and as sent
        raw.size = _COST_OF_A_REQUEST + sent + len(delivery.body)
        self.history.note_ended(entry)

    def _command_started(self, request: RequestEntry, command: Command) -> None:
        entry = CommandEntry(request)
        if request.session:
            request.session.commands.append(entry)

        async def note_end() -> None:
            entry.exit_code, entry.killed = await command.wait(), command.killed
            self.command_ended.emit(entry)

        waiting = asyncio.create_task(note_end())
        self._command_waits.add(waiting)
        waiting.add_done_callback(self._command_waits.discard)


def digests_asked_for(call: Call, entry: RequestEntry) -> list[str]:
    """Of the artifacts whose bytes a request asks for: singly, zipped or as the working file."""
    artifacts = entry.session.artifacts if entry.session and entry.method == "GET" else {}
    match entry.operation:
        case "artifacts.read" if found := artifacts.get(call.path_params["id"]):
            return [found.sha256]
        case "artifacts.zip":
            turn_id = call.query_params.get("turn_id")
            return [
                item.sha256 for item in artifacts.values() if turn_id in (item.turn_id, None, "")
            ]
        case "files.read":
            path = os.path.normpath(call.query_params.get("path", ""))
            return [item.sha256 for item in artifacts.values() if item.source_path == path][-1:]
    return []


def session_asked_for(call: Call) -> str | None:
    """The name in the path, or the one that a new session is to have."""
    if call.payload and call.operation and call.operation.name == "sessions.create":
        name = call.payload.get("name")
        return name if isinstance(name, str) else None
    return call.session_name


def _yes() -> bool:
    return True


def _no() -> bool:
    return False
