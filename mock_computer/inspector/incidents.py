"""Which incidents can happen now, and why the others can't."""

from typing import Any

from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.times import HOUR
from mock_computer.inspector.addressing import (
    HISTORY,
    SESSION,
    live_session,
    named_entry,
    named_observer,
    required_project,
)
from mock_computer.inspector.overview import usable_sandboxes
from mock_computer.inspector.vocabulary import INCIDENTS
from mock_computer.runtime.incidents import NEED_A_SESSION
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes

routes = Routes("", ADMIN)


def _obstacle(kind: str, sandbox: Sandbox | None, session: Session | None) -> str | None:
    if kind == "spend_limit":
        return None
    if sandbox is None:
        return "No Computer is running."
    if kind in NEED_A_SESSION and session is None:
        return "Select a session that hasn't ended."
    if kind == "prune_history" and session and session.task is None:
        return "The session has no events yet."
    if kind == "fail_save" and sandbox.ephemeral:
        return "The Computer is ephemeral, so it never saves."
    if kind == "age_sandbox":
        if sandbox.stop_for_age is None or sandbox.stop_at is None:
            return (
                "The sandbox has no time limit. It has one only if your app creates it with a "
                "`create_id`, in a project with the `lifecycle` option."
            )
        if sandbox.stop_for_age - sandbox.clock.now() < HOUR:
            return "The sandbox already has less than an hour left."
    return None


def _offer(kind: str, sandboxes: list[Sandbox], session: Session | None) -> dict[str, Any]:
    """Aims at the first of the sandboxes to which the incident can happen."""
    possible = (each for each in sandboxes if not _obstacle(kind, each, session))
    sandbox = next(possible, sandboxes[0] if sandboxes else None)
    return {
        "help": INCIDENTS[kind],
        "obstacle": _obstacle(kind, sandbox, session),
        "target": {"sandbox_id": sandbox and sandbox.id, "session": session and session.name},
    }


@routes.add(f"GET {HISTORY}/incidents", "admin.internal.project_incidents", documented=False)
@routes.add(f"GET {SESSION}/incidents", "admin.internal.session_incidents", documented=False)
async def offers(call: Call) -> dict[str, Any]:
    """For the session's sandbox while that runs, and otherwise for any of the project's."""
    observer, session = named_observer(call), None
    sandboxes = usable_sandboxes(required_project(call))
    if "number" in call.path_params:
        entry = named_entry(call, observer)
        session = live_session(observer, entry)
        own = [each for each in sandboxes if each.id == entry.sandbox.id]
        sandboxes = [session.parent] if session else own or sandboxes
    return {kind: _offer(kind, sandboxes, session) for kind in INCIDENTS}
