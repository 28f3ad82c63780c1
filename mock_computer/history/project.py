"""One project's history, and the limits on its size."""

from collections import deque
from itertools import takewhile

from mock_computer.domain import ids
from mock_computer.domain.operations import DOWNLOADS
from mock_computer.domain.signals import Signal
from mock_computer.faults.armed import ArmedFaults
from mock_computer.history.entries import (
    IncidentEntry,
    SandboxEntry,
    SessionEntry,
    WorkEntry,
)
from mock_computer.history.requests import RequestEntry, SentField
from mock_computer.runtime.garbage import note_dropped
from mock_computer.scenario.playing.transcript import Transcript

MAX_REQUESTS = 10_000
MAX_RAW_BYTES = 32 * 1024 * 1024
MAX_ENDED_SESSIONS = 200
MAX_ENDED_BYTES = 32 * 1024 * 1024
MAX_TRANSCRIPT_BYTES = 32 * 1024 * 1024
MAX_INCIDENTS = 1000
MAX_RELEASED_SANDBOXES = 1000
_COST_OF_AN_EVENT = 1536
_COST_OF_AN_ENTRY = 2048


class History:
    def __init__(self) -> None:
        self.id = ids.random(size=8)  # tells a reader with a cursor that `seq` has started over
        self.requests: deque[RequestEntry] = deque()
        self.request_count = 0
        self.sessions: dict[int, SessionEntry] = {}  # by number, the ended ones included
        self.session_count = 0
        self.work_count = 0
        self.turns: dict[str, WorkEntry] = {}  # by the id of any of its turns
        self.sandboxes: dict[SandboxEntry, None] = {}
        self.incidents: deque[IncidentEntry] = deque(maxlen=MAX_INCIDENTS)
        self.unknown_fields: set[tuple[str, SentField]] = set()  # seen so far, by operation
        self.faults = ArmedFaults()
        self.changed: Signal[[]] = Signal()
        self.keeps_all = False  # while `explore` needs every request and session to judge a run
        self._with_raw: deque[RequestEntry] = deque()
        self._raw_bytes = 0
        self._ended_sizes: dict[SessionEntry, int] = {}
        self._ended_bytes = 0
        self._released: deque[SandboxEntry] = deque()
        self._works: dict[WorkEntry, None] = {}
        self._transcripts: dict[Transcript, None] = {}  # in the order in which they last grew
        self._transcript_bytes = 0

    @property
    def dropped_requests(self) -> int:
        return self.request_count - len(self.requests)

    @property
    def is_whole(self) -> bool:
        return not self.dropped_requests and len(self.sessions) == self.session_count

    @property
    def size(self) -> int:
        """Roughly, in bytes, without the sessions that haven't ended."""
        return self._raw_bytes + self._ended_bytes + _COST_OF_AN_ENTRY * len(self.requests)

    @property
    def text_size(self) -> int:
        """The part of `size` that is in long texts, and not in many small objects."""
        events = sum(len(session.facts) for session in self._ended_sizes)
        return self._raw_bytes + self._ended_bytes - _COST_OF_AN_EVENT * events

    def request(self, seq: int) -> RequestEntry | None:
        kept = self.dropped_requests < seq <= self.request_count
        return self.requests[seq - self.dropped_requests - 1] if kept else None

    def works(self) -> list[WorkEntry]:
        works = (work for session in self.sessions.values() for work in session.works)
        return sorted(works, key=lambda work: work.began)

    def works_after(self, seq: int) -> list[WorkEntry]:
        """Oldest first."""
        return list(takewhile(lambda work: work.seq > seq, reversed(self._works)))[::-1]

    def add_work(self, work: WorkEntry) -> None:
        work.seq = self.work_count = self.work_count + 1
        work.session.works.append(work)
        self._works[work] = None

    def add_turn(self, work: WorkEntry, turn_id: str) -> None:
        work.turn_ids.append(turn_id)
        self.turns[turn_id] = work

    def note_grown(self, transcript: Transcript, by: int) -> None:
        """Keeps it, at the cost of those that have been still for longest."""
        self._transcripts.pop(transcript, None)
        self._transcripts[transcript] = None
        self._transcript_bytes += by
        if transcript.size > MAX_TRANSCRIPT_BYTES:
            self._drop_transcript(transcript)
        while self._transcript_bytes > MAX_TRANSCRIPT_BYTES:
            self._drop_transcript(next(iter(self._transcripts)))

    def _drop_transcript(self, transcript: Transcript) -> None:
        self._transcripts.pop(transcript, None)
        self._transcript_bytes -= transcript.size
        transcript.drop()

    def _drop_work(self, work: WorkEntry) -> None:
        if work.transcript:
            self._drop_transcript(work.transcript)
        if work in self._works:
            del self._works[work]
            for turn_id in work.turn_ids:
                self.turns.pop(turn_id, None)

    def add_request(self, request: RequestEntry) -> None:
        self.request_count += 1
        self.requests.append(request)
        if len(self.requests) > MAX_REQUESTS and not self.keeps_all:
            oldest = self.requests.popleft()
            if oldest.session:
                oldest.session.drop_request(oldest)

    def note_ended(self, request: RequestEntry) -> None:
        """Keeps its raw form, at the cost of the oldest ones."""
        assert request.raw
        self._with_raw.append(request)
        self._raw_bytes += request.raw.size
        while self._raw_bytes > MAX_RAW_BYTES or len(self._with_raw) > MAX_REQUESTS:
            oldest = self._with_raw.popleft()
            assert oldest.raw
            self._raw_bytes -= oldest.raw.size
            oldest.raw, oldest.delivery.headers = None, ()
            if not (self.keeps_all and oldest.operation in DOWNLOADS):
                oldest.delivery.body = b""

    def add_session(self, name: str, sandbox: SandboxEntry, began: float = 0) -> SessionEntry:
        self.session_count += 1
        session = SessionEntry(self.session_count, name, sandbox, began)
        self.sessions[session.number] = session
        sandbox.live_sessions += 1
        if sandbox.live_sessions > len(sandbox.peaks):
            sandbox.peaks.append(session.number)
        return session

    def note_closed(self, session: SessionEntry) -> None:
        """Keeps it, at the cost of those that ended first."""
        session.sandbox.live_sessions -= 1
        if self.keeps_all:
            return
        size = _COST_OF_AN_EVENT * len(session.facts)
        if size <= MAX_ENDED_BYTES:  # or it won't stay, whatever its texts are
            texts = (text for fact in session.facts for text in (*fact.data.values(), fact.result))
            size += 2 * sum(map(len, map(str, texts)))
        self._ended_sizes[session] = size
        self._ended_bytes += size
        while self._ended_bytes > MAX_ENDED_BYTES or len(self._ended_sizes) > MAX_ENDED_SESSIONS:
            oldest = next(iter(self._ended_sizes))
            self._ended_bytes -= self._ended_sizes[oldest]
            note_dropped(self._ended_sizes.pop(oldest) - _COST_OF_AN_EVENT * len(oldest.facts))
            del self.sessions[oldest.number]
            for work in oldest.works:
                self._drop_work(work)
            # Its requests may still be kept, and mustn't hold on to the rest.
            oldest.facts, oldest.works, oldest.artifacts = (), [], {}
            oldest.spell, oldest.names_by_secret = lambda _: {}, {}

    def note_released(self, sandbox: SandboxEntry) -> None:
        self._released.append(sandbox)
        if len(self._released) > MAX_RELEASED_SANDBOXES and not self.keeps_all:
            del self.sandboxes[self._released.popleft()]
