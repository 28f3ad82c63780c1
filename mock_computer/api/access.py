"""From a request's host and credential to the project, sandbox and session that it addresses."""

from mock_computer.api import tokens
from mock_computer.domain.problems import Problem
from mock_computer.domain.sandbox import STOPPED, Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.web.call import Call
from mock_computer.web.routing import Access


def attribute(call: Call) -> None:
    """Notes whose request this is, if any credential tells, so that a mistake gets journaled."""
    world = call.world
    if owner := _token_owner(call):
        call.project = _sandbox_of(owner).parent
    elif project := world.project_for_key(call.bearer):
        call.project = project
    elif verified := tokens.verify(world, call.bearer, "control"):
        call.project = verified[0]


def enter(call: Call, sandbox: Sandbox) -> None:
    call.project, call.sandbox = sandbox.parent, sandbox
    if sandbox.state == "running":
        return
    if sandbox.state == "pending":
        raise Problem("sandbox-not-ready", "This sandbox is starting. Wait until it is `Running`.")
    if sandbox.state == "failed":
        raise Problem("sandbox-not-found", "This sandbox has failed. Delete it, and start anew.")
    if sandbox.state in STOPPED:
        raise Problem("computer-stopped", "This Computer has stopped. Attach it to a new sandbox.")
    if sandbox.state == "paused":
        raise Problem("sandbox-not-found", "This sandbox is paused. Resume it first.")
    raise _gone()


def check_again(call: Call) -> None:
    """After a wait, a request is refused as a new one would be."""
    assert call.operation
    session = call.agent_session
    call.operation.access.check(call)
    session.check_alive()  # its name may be another's by now


def _token_owner(call: Call) -> Sandbox | Session | None:
    return call.world.tokens.get(call.header(b"x-pine-auth") or call.bearer)


def _sandbox_of(owner: Sandbox | Session) -> Sandbox:
    return owner.parent if isinstance(owner, Session) else owner


def _gone() -> Problem:
    return Problem("sandbox-not-found", "This sandbox is gone. Attach the Computer to a new one.")


def _hosted(call: Call) -> Sandbox | None:
    sandbox_id, marker, _ = call.hostname.partition(".computer.")
    if not marker or "." in sandbox_id:
        return None
    if sandbox := call.world.sandboxes.get(sandbox_id):
        return sandbox
    attribute(call)
    raise _gone()


def _addressed(call: Call, owner: Sandbox | Session | None) -> Sandbox | None:
    return _hosted(call) or (_sandbox_of(owner) if owner else None)


def _check_lease(call: Call) -> None:
    if call.sandbox.lease_expired and call.method not in ("GET", "HEAD"):
        detail = "This sandbox's lease has expired. Attach the Computer to a new sandbox."
        raise Problem("lease-expired", detail)


def _unauthorized(call: Call, sandbox: Sandbox | None) -> Problem:
    wanted = "this Computer's `ct_` token, or the session's `ps_` token"
    if sandbox and sandbox.tokens_rejected:
        detail = "This sandbox rejects its tokens. Attach the Computer to a new sandbox."
    elif call.bearer.startswith("pk_"):
        detail = f"An API key is for the portal's routes. Here, send {wanted}."
    else:
        detail = f"Send {wanted}, in `Authorization: Bearer` or `X-Pine-Auth`."
    return Problem("unauthorized", detail)


def _check_token(call: Call, *, computer_only: bool) -> None:
    owner = _token_owner(call)
    if sandbox := _addressed(call, owner):
        enter(call, sandbox)
    else:
        attribute(call)
    if not owner or _sandbox_of(owner) is not sandbox or sandbox.tokens_rejected:
        raise _unauthorized(call, sandbox)
    name = call.session_name
    if session := sandbox.sessions.get(name or ""):
        call.agent_session = session
    if isinstance(owner, Session):
        if computer_only:
            raise Problem("forbidden", "This route takes the Computer's `ct_` token, not a `ps_`.")
        if owner is not session:
            raise Problem("forbidden", "This `ps_` token is another session's. Use that one's own.")
    _check_lease(call)
    if name is not None:
        sandbox.session(name)


def _check_host(call: Call) -> None:
    sandbox = _addressed(call, _token_owner(call))
    enter(call, sandbox or call.world.projects[DEFAULT_PROJECT].first_sandbox())
    _check_lease(call)


def _check_api_key(call: Call) -> None:
    if (project := call.world.project_for_key(call.bearer)) is None:
        attribute(call)
        raise Problem("unauthorized", "Send a project's API key as `Authorization: Bearer`.")
    call.project = project


def _check_control_token(call: Call) -> None:
    if (verified := tokens.verify(call.world, call.bearer, "control")) is None:
        attribute(call)
        detail = "Send a fresh token from `POST /v1/control-token` as `Authorization: Bearer`."
        raise Problem("unauthorized", detail)
    call.project = verified[0]


_TOKEN = ("token", "token_header")
COMPUTER = Access(lambda call: _check_token(call, computer_only=True), _TOKEN)
EITHER = Access(lambda call: _check_token(call, computer_only=False), _TOKEN)
NO_TOKEN = Access(_check_host)
PORTAL = Access(_check_api_key, ("api_key",))
CONTROL_PLANE = Access(_check_control_token, ("control_token",), errors="code")
