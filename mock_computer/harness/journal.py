"""What each project was asked, and what became of it."""

from collections import deque
from typing import Any, Literal

from typing_extensions import TypedDict

from mock_computer.domain import ids
from mock_computer.domain.operations import selects
from mock_computer.domain.signals import Signal
from mock_computer.domain.times import rfc3339
from mock_computer.harness.masking import Masking
from mock_computer.scenario.fault_rules import FaultRule
from mock_computer.web.call import Call

LIMIT = 10_000
Outcome = Literal["answered", "open", "lost"]


class JournaledRequest(TypedDict):
    seq: int
    at: str
    operation: str | None
    method: str
    path: str
    session: str | None
    request: Any
    status: int | None
    problem: str | None
    fault: str | None
    scenario: str | None
    outcome: Outcome


class Entry:
    """While its request is open, an entry reads from the call, and never lags the socket."""

    def __init__(self, seq: int, call: Call) -> None:
        self._call: Call | None = call
        self.seq = seq
        self.at = call.project.clock.now()
        self.operation = call.operation.name if call.operation else None
        self.method = call.method
        self.life = call.project.life  # a journal can outlast a reset, and session ids recur
        session = call.named_session
        task = session.task if session else None
        self.session_id = session.id if session else ""
        self.after_event = task.log.latest_id if task else 0  # its place among the session's events
        self.fault: FaultRule | None = None
        self.request: Any = None
        self.note_request(call, Masking(call))
        self.refresh()

    def note_request(self, call: Call, masking: Masking) -> None:
        self.path = masking.text(call.scope["path"])
        if call.payload is not None:
            self.request = masking.body(call.payload)
        name = session_asked_for(call)
        # A real session's name is an id, which filters go by. Any other is just the caller's text.
        self.session = name if name is None or call.named_session else masking.text(name)

    def refresh(self) -> "Entry":
        if call := self._call:
            self.status = call.sent_status or call.withheld_status
            self.problem = call.refusal.slug if call.refusal and self.status else None
            if self.fault and self.fault.effect == "error":
                self.problem = self.fault.problem
            self.scenario = call.scenario
            self.reached_client = call.sent_status is not None
            self.events = call.sent_events
            self.cursor, self.resent = call.cursor, call.resent
            self.skipped_kind = call.skipped_kind
            self.interrupted = call.interrupted
            self.outcome = _outcome(call)
            if session := call.known_session:  # `sessions.create` has none on arrival
                self.session, self.session_id = session.name, session.id
        return self

    def close(self) -> None:
        self.refresh()
        self._call = None
        if self.outcome == "open":
            self.outcome = "lost"

    @property
    def indefinite(self) -> bool:
        """Whether the client was left without knowing if the request took effect."""
        self.refresh()
        from_gateway = (
            self.status and (self.status == 408 or self.status >= 500) and not self.problem
        )
        return self.outcome == "lost" or bool(from_gateway)

    def describe(self) -> JournaledRequest:
        self.refresh()
        return JournaledRequest(
            seq=self.seq,
            at=rfc3339(self.at),
            operation=self.operation,
            method=self.method,
            path=self.path,
            session=self.session,
            request=self.request,
            status=self.status,
            problem=self.problem,
            fault=self.fault.effect if self.fault else None,
            scenario=self.scenario,
            outcome=self.outcome,
        )


def session_asked_for(call: Call) -> str | None:
    """The name in the path, or the one that a new session is to have."""
    if call.payload and call.operation and call.operation.name == "sessions.create":
        name = call.payload.get("name")
        return name if isinstance(name, str) else None
    return call.session_name


def _outcome(call: Call) -> Outcome:
    if call.sent_all:
        return "answered"
    if not call.is_over:
        return "open"
    # Hanging up is how a client leaves a stream.
    left = call.sent_status and call.operation and call.operation.streams and not call.cut_by_fault
    return "answered" if left else "lost"


class Journal:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=LIMIT)
        self.id = ids.random(size=8)  # tells a reader with a cursor that `seq` has started over
        self.count = 0
        self.changed: Signal[[]] = Signal()

    @property
    def dropped(self) -> int:
        return self.count - len(self.entries)

    def record(self, call: Call) -> Entry:
        self.count += 1
        entry = Entry(self.count, call)
        self.entries.append(entry)
        return entry

    def matching(self, operation: str = "", session: str = "") -> list[Entry]:
        return [
            entry
            for entry in self.entries
            if (not operation or selects(operation, entry.operation or ""))
            and (not session or entry.refresh().session == session)
        ]
