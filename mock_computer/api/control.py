"""Routes that pass control of a session between the agent and a person."""

from datetime import datetime
from typing import Annotated, Literal, NotRequired

from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from mock_computer.api import streams
from mock_computer.api.access import COMPUTER, EITHER
from mock_computer.api.frames import frame
from mock_computer.api.preconditions import check_if_match, etag
from mock_computer.domain import ids
from mock_computer.domain.control import Control, Handoff
from mock_computer.domain.events import Controller, Fact
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.records import Receipt
from mock_computer.domain.times import LONGEST, MINUTE, SECOND, parse_duration, rfc3339
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header, Query
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import EVENT_STREAM

routes = Routes("/v1/sessions/{name}", EITHER)
_DESKTOP_TOKEN_LIFE = 2 * MINUTE
_CONTROLLERS: dict[str, Controller] = {"agent": "agent", "human": "human"}


class ControlPatch(Body):
    actor_type: Literal["user_click", "admin_override", ""] | None = None
    controller: str | None = None
    idle_paused: bool | None = None
    idle_deadline: str | None = None


class Notification(Body):
    reason: Text
    detail: str | None = None


class ControlState(TypedDict):
    controller: Controller
    epoch: int
    session_name: str
    idle_paused: bool
    idle_deadline: str | None
    last_transition_at: str


class ControlEvent(TypedDict):
    id: int
    type: str
    ts: str
    session_name: str
    epoch: int
    controller: NotRequired[Controller]
    current_human_session: NotRequired[str | None]


class DesktopToken(TypedDict):
    token: str
    expires_at: str


class HandoffSummary(TypedDict):
    handoff_id: str
    started_at: str
    ended_at: str
    controller_at_start: Controller
    controller_at_end: Controller


class HandoffDetail(HandoffSummary):
    nav: list[dict[str, str]]
    current_url: str


class Handoffs(TypedDict):
    handoffs: list[HandoffSummary]
    next_before: str


def _state(control: Control) -> ControlState:
    deadline = control.idle_deadline
    return ControlState(
        controller=control.controller,
        epoch=control.parent.parent.control_epoch,
        session_name=control.parent.name,
        idle_paused=control.idle_paused,
        idle_deadline=None if deadline is None else rfc3339(deadline),
        last_transition_at=rfc3339(control.changed_at),
    )


def _deadline(text: str, now: int) -> int:
    try:
        if text.startswith("+"):
            return now + parse_duration(text[1:])
        moment = datetime.fromisoformat(text.upper())
        deadline = round(moment.timestamp() * SECOND) if moment.tzinfo else -1
        if 0 <= deadline <= now + LONGEST:
            return deadline
    except (ValueError, OverflowError):
        pass
    raise invalid(
        "idle_deadline", "must be an RFC 3339 time within ten years, or an offset such as `+900s`."
    )


def _event(fact: Fact) -> bytes:
    return frame(fact, {"id": fact.id, "type": fact.kind, "ts": rfc3339(fact.at), **fact.data})


def _summary(handoff: Handoff) -> HandoffSummary:
    return HandoffSummary(
        handoff_id=handoff.id,
        started_at=rfc3339(handoff.started_at),
        ended_at=rfc3339(handoff.ended_at),
        controller_at_start="human",
        controller_at_end="agent",
    )


@routes.add("GET /control", "control.get", shape=ControlState)
async def get(call: Call) -> Response:
    control = call.agent_session.control
    return JSONResponse(_state(control), headers={"etag": etag(control.version)})


@routes.add("PATCH /control", "control.update", COMPUTER, shape=ControlState)
async def update(
    call: Call,
    body: ControlPatch,
    force: bool = False,
    if_match: Annotated[str, Header()] = "",
    idempotency_key: Annotated[str, Header()] = "",
) -> Response:
    control = call.agent_session.control
    if receipt := control.receipts.get(idempotency_key):
        return JSONResponse(receipt.answer["state"], headers={"etag": receipt.answer["etag"]})
    if not body.actor_type:
        raise Problem(
            "actor-type-required",
            "`actor_type` is required. Set it to `user_click` or `admin_override`.",
        )
    if body.controller is None and body.idle_paused is None and body.idle_deadline is None:
        raise Problem(
            "empty-patch",
            "The request changes nothing. Set `controller`, `idle_paused` or `idle_deadline`.",
        )
    if body.controller is not None and body.controller not in _CONTROLLERS:
        raise Problem("invalid-transition", "`controller` must be `agent` or `human`.")
    now = call.project.clock.now()
    deadline = None if body.idle_deadline is None else _deadline(body.idle_deadline, now)
    if not force:
        check_if_match(if_match, control.version, "GET /control")
    controller = _CONTROLLERS.get(body.controller or "")
    control.update(
        body.actor_type, controller, idle_paused=body.idle_paused, idle_deadline=deadline
    )
    state, tag = _state(control), etag(control.version)
    if idempotency_key:
        Receipt(id=idempotency_key, parent=control, answer={"state": state, "etag": tag})
    return JSONResponse(state, headers={"etag": tag})


@routes.add("GET /control/events", "control.events", produces=EVENT_STREAM, shape=ControlEvent)
async def events(
    call: Call, header: streams.CursorHeader = "", last_event_id: str = ""
) -> Response:
    """Streams control events, and stays open. Without a cursor, only new events are sent."""
    cursor, log = streams.parse_cursor(header or last_event_id), call.agent_session.control.log
    start = log.latest_id if cursor is None else cursor
    return streams.follow(call, log, start, 1, _event, redeliver=False)


@routes.add("POST /control/notify", "control.notify", status=204)
async def notify(call: Call, body: Notification, if_match: Annotated[str, Header()] = "") -> None:
    check_if_match(if_match, call.agent_session.control.version, "GET /control")


@routes.add("POST /desktop-token", "control.desktop_token", COMPUTER)
async def desktop_token(call: Call) -> DesktopToken:
    """Returns a desktop token. The mock has no desktop stream, so nothing accepts the token."""
    expiry = call.project.clock.now() + _DESKTOP_TOKEN_LIFE
    return DesktopToken(token=ids.random("dt_"), expires_at=rfc3339(expiry))


@routes.add("GET /handoffs", "handoffs.list")
async def handoffs(
    call: Call, limit: Annotated[int, Query(ge=1)] = 50, before: str = ""
) -> Handoffs:
    control = call.agent_session.control
    older = list(reversed(control.handoffs.values()))
    if before:
        if before not in control.handoffs:
            raise invalid("before", "must be the `next_before` of an earlier page.")
        del older[: older.index(control.handoffs[before]) + 1]
    next_before = older[limit - 1].id if len(older) > limit else ""
    return Handoffs(handoffs=[_summary(item) for item in older[:limit]], next_before=next_before)


@routes.add("GET /handoffs/{id}", "handoffs.get")
async def handoff(call: Call) -> HandoffDetail:
    found = call.agent_session.control.handoff(call.path_params["id"])
    return {**_summary(found), "nav": [], "current_url": found.url}
