"""Causes incidents on a Computer. For a download, see `Machine.land_download`."""

from typing import Literal

from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.sandbox import FailedState, Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.times import format_duration

IncidentKind = Literal[
    "restart_services",
    "close_streams",
    "lose_terminal",
    "reject_tokens",
    "expire_lease",
    "stop_sandbox",
    "lose_sandbox",
    "fail_sandbox",
    "fail_save",
    "spend_limit",
    "prune_history",
    "fail_handoff",
]
NEED_A_SESSION = ("lose_terminal", "prune_history", "fail_handoff")
_DEFAULT_REASONS = {
    "Failed": "STOPPED_UNEXPECTEDLY",
    "SaveFailed": "SAVE_FAILED",
    "Unavailable": "SANDBOX_UNAVAILABLE",
}


def cause(
    kind: IncidentKind,
    sandbox: Sandbox,
    session: Session | None,
    *,
    reason: str | None = None,
    state: FailedState | None = None,
    through: int | None = None,
) -> None:
    if kind in NEED_A_SESSION and session is None:
        raise invalid("session", f"is required: `{kind}` happens to one session.")
    if kind == "prune_history" and session:
        if session.task is None:
            raise Problem("task-not-found", "This session has no events yet. Send a `run` first.")
        if through and through > (latest := session.task.log.latest_id):
            raise invalid("through", f"must be at most {latest}, the id of the latest event.")
    sandbox.world.incident_caused.emit(kind, sandbox, session)
    match kind:
        case "restart_services":
            sandbox.restart_services()
        case "close_streams":
            for each in [session] if session else sandbox.sessions.values():
                each.interrupt_streams()
        case "lose_terminal" if session:
            session.lose_terminal()
        case "reject_tokens":
            sandbox.tokens_rejected = True
        case "expire_lease":
            sandbox.lease_expired = True
        case "stop_sandbox":
            sandbox.stop()
        case "lose_sandbox":
            sandbox.release(lost=True)
        case "fail_sandbox":
            state = state or "Failed"
            sandbox.fail(reason or _DEFAULT_REASONS[state], state)
        case "fail_save":
            sandbox.next_save_fails = True
        case "spend_limit":
            sandbox.parent.reach_spend_limit()
        case "prune_history" if session and session.task:
            log = session.task.log
            log.pruned_through = max(log.pruned_through, through or log.latest_id)
        case "fail_handoff" if session:
            session.control.next_handoff_fails = True


def age(sandbox: Sandbox, stops_in: int) -> None:
    """No `IncidentKind`, since those can strike any sandbox, and so suit scenarios too."""
    if (stop := sandbox.stop_for_age) is None or sandbox.stop_at is None:
        raise Problem(
            "invalid-transition",
            "Only a live sandbox with a deadline can age. Name one that was made with a "
            "`create_id`, in a project with `lifecycle`.",
            status=409,
        )
    if stops_in > (left := stop - sandbox.clock.now()):
        raise invalid("stops_in", f"must be at most the {format_duration(left)} that it has left.")
    sandbox.world.incident_caused.emit("age_sandbox", sandbox, None)
    sandbox.grow_older(left - stops_in)
