"""The history's entries. Each is plain data, and outlives the object that it describes.

`began`, `ended` and `moment` are `time.monotonic()`, and `at` is on the project's clock.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from mock_computer.domain.artifacts import Origin
    from mock_computer.domain.events import Fact, Generation
    from mock_computer.domain.results import Ending
    from mock_computer.domain.sandbox import State
    from mock_computer.history.requests import RequestEntry
    from mock_computer.scenario.playing.transcript import Transcript


@dataclass(eq=False, slots=True)
class SandboxEntry:
    id: str
    came_with_project: bool = False
    state: State = "running"
    began: float = 0
    ended: float | None = None  # when it first stopped working for good
    computer_id: str = ""  # known from its first session
    live_sessions: int = 0
    peaks: list[int] = field(default_factory=list)  # item N - 1: the session that first made it N


@dataclass(eq=False, slots=True)
class ArtifactEntry:
    id: str
    filename: str
    origin: Origin
    sha256: str
    turn_id: str | None = None
    source_path: str | None = None


@dataclass(eq=False, slots=True)
class WorkEntry:
    """One accepted `run`. Its events are the session's from `first_event` to the next work's."""

    id: str
    session: SessionEntry
    number: int
    scenario: str
    goal: str
    first_event: int = 0
    skills: tuple[str, ...] = ()
    state: Literal["running", "asking", "ended"] = "running"
    keeps_session_busy: bool = True
    ending: Ending | None = None
    unanswered: str | None = None  # `canceled` or `dropped`, if it ended at a `/v2` question
    delivered: tuple[str, ...] = ()  # the paths in its result
    seq: int = 0  # its number in the history
    context: str = ""
    turn_ids: list[str] = field(default_factory=list)  # on `/v2`, each answer adds one
    inputs: list[Mapping[str, Any]] = field(default_factory=list)  # the run, answers and steers
    transcript: Transcript | None = None  # none if an earlier server played it
    began: float = 0
    ended: float | None = None

    @property
    def positions(self) -> range:
        later = self.session.works[self.number : self.number + 1]
        return range(self.first_event, later[0].first_event if later else len(self.session.facts))

    @property
    def facts(self) -> Sequence[Fact]:
        return self.session.facts[self.positions.start : self.positions.stop]


@dataclass(eq=False, slots=True)
class CommandEntry:
    """One `exec` that started."""

    request: RequestEntry
    exit_code: int | None = None  # none while it runs
    killed: bool = False
    # Size and digest by path, of the files that differ after it. Only `explore` looks.
    changed_files: Mapping[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def end_received(self) -> bool:
        return self.request.delivery.has_event(self.request.handling.closing_event)


@dataclass(eq=False, slots=True)
class SessionEntry:
    number: int  # in its history, since names and ids recur
    name: str
    sandbox: SandboxEntry
    began: float = 0
    ended: float | None = None
    generation: Generation | None = None
    facts: Sequence[Fact] = ()  # the agent's log itself
    spell: Callable[[Fact], Mapping[str, Any]] = lambda _: {}  # a fact, as its client gets it
    works: list[WorkEntry] = field(default_factory=list)
    commands: deque[CommandEntry] = field(default_factory=deque)
    artifacts: dict[str, ArtifactEntry] = field(default_factory=dict)
    saved_digests: set[str] = field(default_factory=set)  # of artifacts that were read whole
    names_by_secret: dict[str, str] = field(default_factory=dict)  # all that it ever held
    requests: deque[RequestEntry] = field(default_factory=deque)
    requests_by_operation: dict[str | None, deque[RequestEntry]] = field(default_factory=dict)

    def add_request(self, request: RequestEntry) -> None:
        request.session, request.session_name = self, self.name
        self.requests.append(request)
        if (alike := self.requests_by_operation.get(request.operation)) is None:
            alike = self.requests_by_operation[request.operation] = deque()
        alike.append(request)

    def drop_request(self, request: RequestEntry) -> None:
        self.requests.remove(request)
        self.requests_by_operation[request.operation].remove(request)
        if self.commands and self.commands[0].request is request:
            self.commands.popleft()

    def earlier(self, request: RequestEntry, *, alike: bool) -> Iterator[RequestEntry]:
        """The requests before this one, the latest first. `alike` are of its operation."""
        among = self.requests_by_operation[request.operation] if alike else self.requests
        return (other for other in reversed(among) if other.seq < request.seq)


@dataclass(frozen=True, slots=True)
class IncidentEntry:
    kind: str
    sandbox_id: str
    session_name: str | None = None
    after_request: int = 0  # the `seq` of the latest by then
    at: int = 0
    moment: float = 0
    # Its place in the log of each session on that sandbox, by the session's number.
    events_before: Mapping[int, int] = field(default_factory=dict)
