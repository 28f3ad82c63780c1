"""Finds the project, sandbox and session that a request addresses, and checks its credential."""

from mock_computer.api import tokens
from mock_computer.domain.problems import Problem, UntypedProblem
from mock_computer.domain.sandbox import STOPPED, Sandbox
from mock_computer.domain.session import Session
from mock_computer.domain.world import DEFAULT_PROJECT
from mock_computer.web.call import Call
from mock_computer.web.routing import Access

# Two sandboxes must not run one Computer, and an error from the data host doesn't prove a stop.
_CONFIRM_STOP = "Attach the Computer again only after `GET /sandboxes/{id}` confirms the stop."


def attribute(call: Call) -> None:
    """Attributes the request to a project by any credential, so that a mistake is journaled."""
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
        raise Problem(
            "sandbox-not-found", "This sandbox has failed. Delete it, and create a new one."
        )
    if sandbox.state in STOPPED:
        raise Problem("computer-stopped", f"This Computer is stopping. {_CONFIRM_STOP}")
    if sandbox.state == "paused":
        raise Problem("sandbox-not-found", "This sandbox is paused. Resume it first.")
    raise _gone()


def check_again(call: Call) -> None:
    """After a wait, a request is refused as a new one would be."""
    session = call.agent_session
    call.check_access()
    session.check_alive()  # its name may be another's by now


def _token_owner(call: Call) -> Sandbox | Session | None:
    return call.world.token_owner(call.header(b"x-pine-auth") or call.bearer)


def _sandbox_of(owner: Sandbox | Session) -> Sandbox:
    return owner.parent if isinstance(owner, Session) else owner


def _gone() -> Problem:
    return Problem("sandbox-not-found", f"No sandbox is running at this host. {_CONFIRM_STOP}")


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
        detail = f"This sandbox's lease has expired. Stop the sandbox. {_CONFIRM_STOP}"
        raise Problem("lease-expired", detail)


def _check_generation(call: Call) -> None:
    operation = call.operation
    assert operation
    if call.project.options.serves(operation.generation):
        return
    if not operation.name.startswith(("agent.", "author.")):
        return
    cause = "The project option `generations` leaves it out."
    if operation.generation == 2:  # a runtime from before /v2 has no such route
        raise UntypedProblem("not-found", f"This Computer has no /v2 agent API. {cause}")
    raise Problem("forbidden", f"This Computer denies the /v1 agent API. {cause} Use /v2.")


def _unauthorized(call: Call, sandbox: Sandbox | None) -> Problem:
    wanted = "this Computer's `ct_` token, or the session's `ps_` token"
    if sandbox and sandbox.tokens_rejected:
        detail = f"This sandbox rejects its tokens. Stop the sandbox. {_CONFIRM_STOP}"
    elif call.bearer.startswith("pk_"):
        detail = f"API keys work only on the portal's routes. On this route, send {wanted}."
    else:
        detail = (
            "The token is missing or invalid. "
            f"Send {wanted}, in `Authorization: Bearer` or `X-Pine-Auth`."
        )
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
            raise Problem(
                "forbidden",
                "This route needs the Computer's `ct_` token, not a session's `ps_` token.",
            )
        if owner is not session:
            raise Problem(
                "forbidden",
                "This `ps_` token belongs to another session. "
                "Use the token of the session in the path.",
            )
    _check_generation(call)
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
        raise Problem(
            "unauthorized",
            "The API key is missing or invalid. "
            "Send a project's API key as `Authorization: Bearer`.",
        )
    call.project = project


def _check_control_token(call: Call) -> None:
    if (verified := tokens.verify(call.world, call.bearer, "control")) is None:
        attribute(call)
        detail = (
            "The control token is missing, invalid or expired. "
            "Send a new one from `POST /v1/control-token` as `Authorization: Bearer`."
        )
        raise Problem("unauthorized", detail)
    call.project = verified[0]


_TOKEN = ("token", "token_header")
COMPUTER = Access(lambda call: _check_token(call, computer_only=True), _TOKEN)
EITHER = Access(lambda call: _check_token(call, computer_only=False), _TOKEN)
NO_TOKEN = Access(_check_host)
PORTAL = Access(_check_api_key, ("api_key",))
CONTROL_PLANE = Access(_check_control_token, ("control_token",), errors="code")
