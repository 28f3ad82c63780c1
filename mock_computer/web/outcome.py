"""The outcome of a request. It is filled in as the request is served, and the history keeps it.

Moments are `time.monotonic()`, since they are compared with what a client does in real time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

BODY_KEPT = 64 * 1024


@dataclass(slots=True)
class Handling:
    """What the server did, whether or not the client heard of it."""

    status: int | None = None  # none if no handler got as far as answering
    problem: str | None = None
    detail: str = ""  # of that problem
    fault_fired: bool = False
    scenario: str | None = None
    made: str | None = None  # the id of the work or the sandbox that it made, or found again

    # For streams, in which an event's position is its index in the log, or among a command's.
    cursor: int | None = None
    first_new_event: int = 0  # the first position past the cursor
    closing_event: int | None = None  # the position of the event that tells how a command ended
    interrupted: bool = False  # the Computer ended the stream early


@dataclass(slots=True)
class Delivery:
    """What reached the socket."""

    status: int | None = None
    problem: str | None = None
    retry_after: int | None = None  # seconds
    headers: Sequence[tuple[bytes, bytes]] = ()
    body: bytes = b""  # its start, unless it is the agent's event stream
    size: int = 0
    whole: bool = False
    broken_by_fault: bool = False  # the client will not get the whole of the real response
    event_runs: list[range] = field(default_factory=list)  # positions of whole events, as sent
    head_moment: float = 0
    last_event_moment: float = 0
    connection_ended: Callable[[], bool] = lambda: False  # asks the socket, and so never lags

    @property
    def event_count(self) -> int:
        return sum(map(len, self.event_runs))

    def events(self) -> Iterator[int]:
        return chain.from_iterable(self.event_runs)

    def has_event(self, position: int | None) -> bool:
        return position is not None and any(position in run for run in self.event_runs)

    def add_events(self, run: range) -> None:
        if self.event_runs and self.event_runs[-1].stop == run.start:
            run = range(self.event_runs.pop().start, run.stop)
        self.event_runs.append(run)
