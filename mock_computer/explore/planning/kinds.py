"""Every kind of disturbance, as one row of a table."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mock_computer.domain.operations import OPERATIONS, RESUMABLE_STREAMS, STREAMS
from mock_computer.explore.planning.points import TURN, is_read
from mock_computer.history.requests import RequestEntry
from mock_computer.runtime.incidents import IncidentKind

# Characters of two, three and four bytes. Each ends in a byte that Latin-1 reads as a line end.
NON_ASCII_TEXT = "Reading the note from Åsa: ₅ … 😅"
_QUESTION = "Two accounts match. Shall I use the first one?"
_CUTS_PER_TYPE = 2
_OUTSIDE_A_SANDBOX = ("computers.", "portal.", "sandboxes.", "state.get", "store.")
# No source shows Pine sending `Retry-After` on these.
_WITHOUT_RETRY_AFTER = ("bind", "store.")
# Pine's SDK waits several minutes for these, on purpose.
_SLOW_BY_DESIGN = {"sandboxes.create", "sandboxes.stop"}


@dataclass(frozen=True, eq=False)
class DisturbanceKind:
    """It happens at a request if it has a `story`, and in a turn if it has a `turn_story`."""

    name: str
    family: str
    story: str = ""
    # The fault rule for an operation and an event's number. Without one, the effect is `name`.
    fault: Callable[[str, int], Mapping[str, object]] | None = None
    operations: frozenset[str] = OPERATIONS
    suits: Callable[[RequestEntry], bool] = lambda _: True  # as the clean run sent it
    events: Callable[[RequestEntry], Sequence[int]] | None = None  # 0 stands for the request
    once_per_operation: bool = False
    lasts: float = 0  # seconds in which the operation's next requests fail too

    turn_story: str = ""
    steps: Sequence[Mapping[str, Any]] = field(default=())  # that the turn plays first
    ending: str = ""  # the `terminal_reason` that replaces `completed`
    start_delay: int = 0  # milliseconds
    incident: IncidentKind | None = None

    waits: bool = False  # a correct client needs real time for it
    changes_the_story: bool = False  # so a test's assertions may no longer hold

    def fits(self, place: str) -> bool:
        return bool(self.turn_story if place == TURN else self.story and place in self.operations)


def _is_write(request: RequestEntry) -> bool:
    return not is_read(request)


def _has_events(request: RequestEntry) -> bool:
    return request.delivery.event_count > 0


def _shows_start_of_turn(request: RequestEntry) -> bool:
    return "input" in _event_types(request) or "status" in _event_types(request)[:1]


def _is_on_a_sandbox(request: RequestEntry) -> bool:
    return request.sandbox_id is not None and request.operation not in ("bind", "bind.pubkey")


def _event_types(request: RequestEntry) -> list[str]:
    """Of the events past the stream's cursor. Only the agent's events are told apart."""
    session = request.session if request.operation == "agent.events" else None
    new = (at for at in request.delivery.events() if at >= request.handling.first_new_event)
    return [session.facts[at].kind if session else "" for at in new]


def _first_of_each_type(request: RequestEntry, count: int = _CUTS_PER_TYPE) -> list[int]:
    """And the last event. More events of one type would show the same."""
    types, seen, chosen = _event_types(request), Counter[str](), []
    for number, event_type in enumerate(types, start=1):
        seen[event_type] += 1
        if seen[event_type] <= count or number == len(types):
            chosen.append(number)
    return chosen


def _before_the_last(request: RequestEntry) -> list[int]:
    count = len(_event_types(request))
    return sorted(at for at in {1, count // 2, count - 1} if 0 < at < count)


def _busy(status: int, operation: str, _: int, *, says_when: bool = True) -> dict[str, object]:
    rule: dict[str, object] = {"effect": "error", "status": status}
    if status == 503:  # a bare 503 could be a gateway's, which would leave the outcome open
        outside = operation.startswith(_OUTSIDE_A_SANDBOX)
        rule["problem"] = "internal" if outside else "sandbox-not-ready"
    if says_when and not operation.startswith(_WITHOUT_RETRY_AFTER):
        rule["retry_after"] = "1s"
    return rule


def _incident(
    name: IncidentKind,
    story: str,
    turn_story: str,
    suits: Callable[[RequestEntry], bool] = _is_on_a_sandbox,
) -> DisturbanceKind:
    return DisturbanceKind(
        name,
        "computer",
        story,
        lambda *_: {"effect": "incident", "kind": name},
        frozenset(name for name in OPERATIONS if not name.startswith("sandboxes.")),
        suits,
        turn_story=turn_story,
        incident=name,
        changes_the_story=True,
    )


_network = partial(DisturbanceKind, family="network")
_agent = partial(DisturbanceKind, family="agent", changes_the_story=True)
_legal = partial(DisturbanceKind, family="legal", operations=STREAMS, suits=_has_events)
_odd_event = partial(
    DisturbanceKind,
    family="legal",
    fault=lambda *_: {"effect": "split_events"},
    operations=frozenset({"agent.events"}),
    suits=_shows_start_of_turn,
    once_per_operation=True,
    changes_the_story=True,
)
_overload = partial(DisturbanceKind, family="overload", waits=True, once_per_operation=True)

# Those that are likeliest to do harm come first.
_TABLE = (
    _network("lose_response", story="the response to {request} was lost"),
    # For a read, this would be the same as a lost response.
    _network("lose_request", story="{request} was lost on its way", suits=_is_write),
    _network(
        "bad_gateway",
        story="{request} took effect, and a gateway answered 502",
        fault=lambda *_: {"effect": "error", "status": 502, "applied": True},
    ),
    _network(
        "half_body",
        story="the response to {request} broke off halfway",
        operations=OPERATIONS - STREAMS,
        suits=lambda request: request.delivery.size > 1,
    ),
    _network(
        "drop_stream",
        story="the stream of {request} was cut after its event {event}",
        fault=lambda _, event: {"effect": "drop_stream", "after_events": event},
        operations=STREAMS,
        events=_first_of_each_type,
    ),
    _network(
        "drop_mid_event",
        story="the stream of {request} was cut inside its event {event}",
        fault=lambda _, at: {"effect": "drop_stream", "after_events": at - 1, "mid_event": True},
        operations=STREAMS,
        events=partial(_first_of_each_type, count=1),
    ),
    _network(
        "end_stream",
        story="the stream of {request} ended early, without an error, after its event {event}",
        fault=lambda _, event: {"effect": "end_stream", "after_events": event},
        operations=STREAMS,
        events=_before_the_last,
    ),
    _agent("ask", turn_story="the agent began {turn} with a question", steps=[{"ask": _QUESTION}]),
    _agent(
        "fail",
        turn_story="{turn} ended as `failed`, with its usual summary and files",
        ending="error",
    ),
    _agent(
        "out_of_budget",
        turn_story="{turn} ran out of budget, with its usual summary and files",
        ending="budget",
    ),
    _agent(
        "takeover",
        turn_story="a person held control for the first second of {turn}",
        steps=[{"takeover": "1s"}],
        waits=True,
    ),
    # A command's events have no ids, so a client could not tell a repeat there.
    _legal(
        "duplicate_events",
        story="every event of {request} came twice",
        operations=RESUMABLE_STREAMS,
    ),
    _legal("split_events", story="every event of {request} came in pieces"),
    _legal("keep_alives", story="a keep-alive came between the events of {request}"),
    _legal("unknown_fields", story="the events of {request} had an unknown field"),
    _odd_event(
        "non_ascii_event",
        story="an event of {request} had non-ASCII text, and came in pieces that split characters",
        steps=[{"reasoning": NON_ASCII_TEXT}],
    ),
    _odd_event(
        "large_event",
        story="an event of {request} had 1 MiB of text",
        steps=[{"reasoning": "A very long thought. " * 50_000}],
    ),
    _legal(
        "unknown_event",
        turn_story="{turn} had an event of an unknown type",
        steps=[{"emit": {"type": "added_later", "payload": {"note": "No client knows this"}}}],
        changes_the_story=True,
    ),
    _legal(
        "slow",
        turn_story="{turn} started late, and worked a second longer",
        steps=[{"wait": "1s"}],
        start_delay=500,
        waits=True,
        changes_the_story=True,
    ),
    DisturbanceKind(
        "crash",
        "crash",
        "{request} took effect, and the process was killed {moment}",
        events=lambda request: [0, *_first_of_each_type(request)],
    ),
    _incident(
        "restart_services",
        "the Computer's services restarted before {request}",
        "the Computer's services restarted during {turn}",
    ),
    _incident(
        "reject_tokens",
        "the sandbox rejected its tokens from {request} on",
        "the sandbox rejected its tokens from {turn} on",
    ),
    _incident(
        "expire_lease",
        "the sandbox's lease expired before {request}",
        "the sandbox's lease expired during {turn}",
        lambda request: _is_on_a_sandbox(request) and _is_write(request),  # a read can't tell
    ),
    _incident(
        "lose_sandbox",
        "the sandbox was lost before {request}",
        "the sandbox was lost during {turn}",
    ),
    _overload("too_many_requests", story="{request} got a 429{header}", fault=partial(_busy, 429)),
    _overload("unavailable", story="{request} got a 503{header}", fault=partial(_busy, 503)),
    _overload(
        "outage",
        story="{request} got a 503, as did every such request for a second",
        fault=partial(_busy, 503, says_when=False),
        lasts=1,
    ),
    # A client that gives up here leaves a turn running, which a quick turn would never show.
    _overload(
        "long_outage",
        story="while the turn was running, {request} and all such requests got a 503 for 3 s",
        fault=partial(_busy, 503, says_when=False),
        operations=frozenset({"agent.events", "agent.events_page", "agent.status", "agent.wait"}),
        lasts=3,
        steps=[{"wait": "4s"}],
        changes_the_story=True,
    ),
    DisturbanceKind(
        "no_answer",
        "silence",
        "{request} took effect, and was never answered",
        lambda *_: {"effect": "hang"},
        OPERATIONS - STREAMS - _SLOW_BY_DESIGN,  # Pine's guide says to give a stream no timeout
        once_per_operation=True,
        waits=True,
    ),
)
KINDS = {kind.name: kind for kind in _TABLE}
