"""The mistakes that the audit finds. A message says what happened, what it costs, and the fix."""

import os
import re
from dataclasses import dataclass, field

from mock_computer.domain.artifacts import newest_first
from mock_computer.domain.operations import RESUMABLE_STREAMS
from mock_computer.domain.secrets import Redaction
from mock_computer.domain.session import Session
from mock_computer.harness.audit import Audit, Rule
from mock_computer.harness.journal import Entry
from mock_computer.harness.masking import secrets_of
from mock_computer.web.call import Call

_LOOKS = {
    f"agent.{name}" for name in ("status", "result", "turns", "wait", "events", "events_page")
}
_MESSAGES = {
    "agent.run": ("goal", "context"),
    "agent.steer": ("text",),
    "agent.answer": ("answer",),
}
_USUAL_SESSION_LIMIT = 3


def _generation(call: Call) -> int:
    return call.operation.generation if call.operation else 1


def _cursor(call: Call) -> str:
    return call.header(b"last-event-id") or call.query_params.get("last_event_id", "")


def _was_cut(entry: Entry) -> bool:
    return entry.refresh().outcome == "lost" or entry.interrupted


def _unanswered(run: Entry) -> bool:
    # A client may give up on a hanging request without closing its connection.
    return run.indefinite or (run.fault is not None and run.fault.effect == "hang")


@dataclass(eq=False)
class _SentRun:
    entry: Entry
    key: str
    events_before: dict[Entry, int] = field(default_factory=dict)  # of the streams open by then


class BlindRunRetry(Rule):
    name = "blind-run-retry"
    severity = "error"

    def __init__(self, audit: Audit, session: Session) -> None:
        super().__init__(audit, session)
        self._runs: list[_SentRun] = []
        self._open_looks: set[Entry] = set()

    def arrived(self, call: Call, entry: Entry) -> None:
        if entry.operation in _LOOKS:
            self._open_looks.add(entry)
        elif entry.operation == "agent.run":
            for look in self._open_looks:
                self._credit(look)
            key = call.header(b"idempotency-key") if _generation(call) == 2 else ""
            blind = (run for run in self._runs if _unanswered(run.entry))
            if earlier := next((run for run in blind if not key or run.key != key), None):
                self._report(call, earlier.entry, entry)
            self._runs = [
                run
                for run in self._runs
                if run.entry.refresh().outcome == "open" and not _unanswered(run.entry)
            ]
            self._runs.append(
                _SentRun(entry, key, {look: look.events for look in self._open_looks})
            )

    def ended(self, call: Call, entry: Entry) -> None:
        if entry in self._open_looks:
            self._open_looks.remove(entry)
            self._credit(entry)

    def _credit(self, look: Entry) -> None:
        """Forgets the runs whose fate this read has shown to the client."""
        look.refresh()
        streamed = look.operation == "agent.events" and look.reached_client
        if streamed or look.outcome == "answered":
            self._runs = [
                run
                for run in self._runs
                if look in run.events_before and look.events == run.events_before[look]
            ]

    def _report(self, call: Call, earlier: Entry, entry: Entry) -> None:
        fix = (
            "Resend it with the same `Idempotency-Key`."
            if _generation(call) == 2
            else "Read the task's status or turns first, and resend only if no turn has started."
        )
        self.report(
            "A `run` got no definite answer, and another was sent without a look at the task. "
            "The first may have started, so in production the agent could do the work twice: "
            f"pay the invoice twice, send the message twice. {fix}",
            earlier,
            entry,
        )


class SecretInText(Rule):
    name = "secret-in-text"
    severity = "error"

    def arrived(self, call: Call, entry: Entry) -> None:
        for name in _MESSAGES.get(entry.operation or "", ()):
            text, redaction = (call.payload or {}).get(name), Redaction(secrets_of(call))
            redaction.everything(text)
            if redaction.names:
                names = ", ".join(f"${secret}" for secret in sorted(redaction.names))
                self.report(
                    f"The value of {names} is in the `{name}` of `{entry.operation}`. In "
                    "production it goes to the model and stays in its conversation. Send it in "
                    f"`secrets` only, and write {names} in the text.",
                    entry,
                )


class BlindExecRetry(Rule):
    name = "blind-exec-retry"
    _latest: tuple[Entry, int] | None = None

    def arrived(self, call: Call, entry: Entry) -> None:
        latest, self._latest = self._latest, None
        if entry.operation == "exec" and call.payload:
            command = hash(str(call.payload.get("command")))
            self._latest = (entry, command)
            if latest and latest[1] == command and _was_cut(latest[0]):
                self.report(
                    "A command was sent again right after its stream was cut. The first may have "
                    "run to its end, so in production it runs twice. Check its effect first, or "
                    "make it safe to repeat.",
                    latest[0],
                    entry,
                )


class ResumeWithoutCursor(Rule):
    name = "resume-without-cursor"

    def __init__(self, audit: Audit, session: Session) -> None:
        super().__init__(audit, session)
        self._latest: dict[str, Entry] = {}  # by path

    def arrived(self, call: Call, entry: Entry) -> None:
        if entry.operation not in RESUMABLE_STREAMS:
            return
        earlier = self._latest.get(entry.path)
        if earlier and _was_cut(earlier) and earlier.events and not _cursor(call):
            from_now = entry.operation == "control.events"
            cost = "miss what happened meanwhile" if from_now else "get them all a second time"
            self.report(
                f"`{entry.operation}` was cut after some events and reopened with no cursor. In "
                f"production the client would {cost}. Send the last id that "
                "was applied as `Last-Event-ID`.",
                earlier,
                entry,
            )
        self._latest[entry.path] = entry


class StaleCursor(Rule):
    name = "stale-cursor"
    _turns_subscribed = 0

    def arrived(self, call: Call, entry: Entry) -> None:
        works = self.session.task.works if self.session.task else []
        if entry.operation != "agent.events" or len(works) == self._turns_subscribed:
            return
        self._turns_subscribed = len(works)
        cursor = _cursor(call) or "0"
        if len(works) > 1 and re.fullmatch(r"[0-9]{1,100}", cursor):
            previous_result = works[-2].leg.last_event_id
            if int(cursor) < previous_result:
                self.report(
                    "After a new `run`, events were read from before the previous turn's result. "
                    "In production that old result can pass for the new turn's. Save the cursor at "
                    f"each result, here {previous_result}, and subscribe from there.",
                    entry,
                )


class UnpinnedSteer(Rule):
    name = "unpinned-steer"

    def arrived(self, call: Call, entry: Entry) -> None:
        steer = entry.operation == "agent.steer" and _generation(call) == 1
        if steer and call.payload is not None and not call.payload.get("expected_turn_id"):
            self.report(
                "A steer was sent without `expected_turn_id`. In production a late one can land on "
                "the next turn and change unrelated work. Send the task's `current_turn_id`.",
                entry,
            )


class UnsavedArtifacts(Rule):
    name = "unsaved-artifacts"

    def __init__(self, audit: Audit, session: Session) -> None:
        super().__init__(audit, session)
        self._asked: dict[Entry, list[str]] = {}
        self._saved: set[str] = set()  # digests, so a file that is delivered twice counts once

    def arrived(self, call: Call, entry: Entry) -> None:
        session = self.session
        match entry.operation:
            case "artifacts.read" if found := session.artifacts.get(call.path_params["id"]):
                asked = [found]
            case "artifacts.zip":
                asked = newest_first(session, call.query_params.get("turn_id"))
            case "files.read":
                path = os.path.normpath(call.query_params.get("path", ""))
                asked = [item for item in newest_first(session) if item.source_path == path][:1]
            case _:
                return
        self._asked[entry] = [artifact.blob.sha256 for artifact in asked]

    def ended(self, call: Call, entry: Entry) -> None:
        asked = self._asked.pop(entry, ())
        if entry.method == "GET" and entry.status == 200 and entry.outcome == "answered":
            self._saved.update(asked)

    def session_ending(self) -> None:
        unread = [
            artifact.filename
            for artifact in self.session.artifacts.values()
            if artifact.origin != "upload" and artifact.blob.sha256 not in self._saved
        ]
        if unread:
            names = ", ".join(unread[:5]) + (f" and {len(unread) - 5} more" if unread[5:] else "")
            self.report(
                f"The session ended with outputs that nobody had read: {names}. In production they "
                "are gone for good. List the artifacts and save them before ending a session or "
                "stopping its Computer."
            )


class TooManySessions(Rule):
    name = "too-many-sessions"

    def ended(self, call: Call, entry: Entry) -> None:
        sandbox, reported = self.session.parent, self.audit.crowded_sandboxes
        crowded = len(sandbox.sessions) > _USUAL_SESSION_LIMIT and sandbox.id not in reported
        if entry.operation == "sessions.create" and crowded:
            reported.add(sandbox.id)
            self.report(
                f"One Computer has {len(sandbox.sessions)} sessions at once. Pine's sample apps "
                f"report a limit of {_USUAL_SESSION_LIMIT}, past which production answers "
                "`session-limit`. Reuse or destroy sessions, or use more Computers.",
                entry,
            )


RULES = (
    BlindRunRetry,
    SecretInText,
    BlindExecRetry,
    ResumeWithoutCursor,
    StaleCursor,
    UnpinnedSteer,
    UnsavedArtifacts,
    TooManySessions,
)
