"""A request as the history keeps it: what was asked, what was done, and what the client got."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from mock_computer.domain.operations import STREAMS
from mock_computer.web.outcome import Delivery, Handling

if TYPE_CHECKING:
    from mock_computer.domain.events import Generation
    from mock_computer.faults.rule import FaultRule
    from mock_computer.history.entries import SessionEntry

Outcome = Literal["answered", "open", "lost"]
Place = Literal["body", "query"]
_NOTHING: Mapping[Any, Any] = MappingProxyType({})


class SentField(NamedTuple):
    place: Place
    name: str  # a nested one has dots: `constraints.max_tokens`


@dataclass(slots=True)
class RawRequest:
    """As it was sent, with its credentials and secrets. Whoever shows it masks it first."""

    path: bytes
    query: bytes
    headers: Mapping[bytes, bytes]
    payload: dict[str, Any] | None
    names_by_secret: Mapping[str, str]
    body: bytes = b""  # what `payload` was parsed from
    size: int = 0  # roughly, with the answer's body, once the request has ended


@dataclass(eq=False, slots=True)
class RequestEntry:
    seq: int
    method: str
    path: str  # masked
    operation: str | None  # none for a route that doesn't exist
    generation: Generation = 1
    at: int = 0  # on the project's clock
    began: float = 0  # moments, as in `Delivery`
    ended: float | None = None

    session: SessionEntry | None = None
    session_name: str | None = None  # also of a session that doesn't exist
    sandbox_id: str | None = None
    events_before: int = 0  # its place in the session's log

    body: Any = None  # masked and clipped
    raw: RawRequest | None = None  # of the latest requests only
    # Hashes, which tell whether two requests have the same.
    content: int = 0  # method, path, query and JSON body
    credential: int = 0
    idempotency_key: int | None = None
    command: int | None = None
    task: int | None = None  # what a `run` asks the agent to do
    cursor: str = ""  # as sent
    # Names of secrets, for the requests that carry text to the agent.
    secrets_leaked: Mapping[str, list[str]] = field(default_factory=lambda: _NOTHING)  # by field
    secrets_missing: tuple[str, ...] = ()  # that a text names as `$NAME`, and the session lacks
    secrets_sent: tuple[str, ...] = ()
    # Fields that the server ignores, each with the nearest known one. Only their first use counts.
    unknown_fields: Mapping[SentField, SentField | None] = field(default_factory=lambda: _NOTHING)

    rule: FaultRule | None = None  # that took it, though it may have changed nothing
    handling: Handling = field(default_factory=Handling)
    delivery: Delivery = field(default_factory=Delivery)

    @property
    def fault(self) -> FaultRule | None:
        """The rule that changed what the client got, or may yet."""
        changing = self.rule and (self.handling.fault_fired or self.outcome == "open")
        return self.rule if changing else None

    @property
    def status(self) -> int | None:
        """What the client got, or else what a fault kept from it."""
        return self.delivery.status or self.handling.status

    @property
    def problem(self) -> str | None:
        return self.delivery.problem if self.status else None

    @property
    def outcome(self) -> Outcome:
        delivery = self.delivery
        if delivery.whole:
            return "answered"
        if not delivery.connection_ended():
            return "open" if self.ended is None else "lost"
        # Hanging up is how a client leaves a stream.
        left = delivery.status and self.operation in STREAMS and not delivery.broken_by_fault
        return "answered" if left else "lost"

    @property
    def took_effect(self) -> bool:
        status = self.handling.status if self.rule else self.delivery.status
        return status is not None and status < 400

    @property
    def succeeded(self) -> bool:
        """Whether the client got the whole of a successful response."""
        good = self.delivery.status is not None and self.delivery.status < 400
        return good and self.outcome == "answered"

    @property
    def was_cut(self) -> bool:
        return self.outcome == "lost" or self.handling.interrupted

    @property
    def is_indefinite(self) -> bool:
        """Whether the client was left without knowing if the request took effect."""
        status = self.delivery.status
        if status is None:  # it may give up on a hanging request without closing its connection
            return self.delivery.broken_by_fault or self.outcome == "lost"
        from_gateway = (status == 408 or status >= 500) and not self.problem
        return from_gateway or self.outcome == "lost"
