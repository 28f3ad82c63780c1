"""The control plane's routes, which create, watch, stop and delete sandboxes."""

from typing import Annotated, NotRequired

from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from mock_computer import __version__
from mock_computer.api.access import CONTROL_PLANE
from mock_computer.api.preconditions import check_if_match, etag
from mock_computer.domain.options import MIN_IDLE
from mock_computer.domain.problems import invalid
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.times import SECOND, rfc3339
from mock_computer.web.bodies import Body, Count, Text
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header
from mock_computer.web.routing import Routes

routes = Routes("", CONTROL_PLANE)
_HOLD_SECONDS = 25
_DEFAULT_IDLE_SECONDS = 1800
_STATES = {
    "pending": "Pending",
    "running": "Running",
    "paused": "Paused",
    "finished": "Stopping",
    "saving": "Saving",
    "stopping": "Stopping",
    "released": "Terminated",
}
_FAILURE_MESSAGES = {
    "Failed": "The Computer stopped unexpectedly.",
    "SaveFailed": "The Computer's state could not be saved.",
    "Unavailable": "The Computer is unavailable.",
}


class NewSandbox(Body):
    timeout: Count | None = None
    create_id: str | None = None
    env: dict[str, str] | None = None
    metadata: dict[str, str] | None = None


class Stop(Body):
    id: Text


class IdleTimeout(Body):
    seconds: Count


class SandboxStatus(TypedDict):
    state: str
    reason: NotRequired[str]
    message: NotRequired[str]
    operation_id: NotRequired[str]
    retryable: NotRequired[bool]


class Lifecycle(TypedDict):
    idle_timeout_seconds: int
    min_idle_timeout_seconds: int
    max_idle_timeout_seconds: int
    max_runtime_age_seconds: int
    stop_at: str | None
    deadline: str | None


class SandboxImage(TypedDict):
    uri: str


class SandboxInfo(TypedDict):
    id: str
    status: SandboxStatus
    metadata: dict[str, str]
    entrypoint: list[str]
    image: SandboxImage
    createdAt: str
    expiresAt: str | None
    runtime_revision: str
    lifecycle: Lifecycle | None


def _time(moment: int | None) -> str | None:
    return None if moment is None else rfc3339(moment)


def _status(sandbox: Sandbox) -> SandboxStatus:
    if sandbox.state == "failed":
        state = sandbox.failed_state
        status = SandboxStatus(state=state, message=_FAILURE_MESSAGES[state], retryable=False)
    else:
        status = SandboxStatus(state=_STATES[sandbox.state])
    if sandbox.state == "released":
        status["reason"] = "COMPUTE_RELEASED"
    elif sandbox.failure:
        status["reason"] = sandbox.failure
    if sandbox.stop_id:
        status["operation_id"] = sandbox.stop_id
    return status


def _answer(sandbox: Sandbox, status: int = 200) -> Response:
    stop_at, options = _time(sandbox.stop_at), sandbox.parent.options
    info = SandboxInfo(
        id=sandbox.id,
        status=_status(sandbox),
        metadata=sandbox.metadata,
        entrypoint=[],
        image=SandboxImage(uri=f"mock-computer:{__version__}"),
        createdAt=rfc3339(sandbox.created_at),
        expiresAt=stop_at,
        runtime_revision=__version__,
        lifecycle=None,
    )
    if options.lifecycle and sandbox.idle_timeout is not None:
        info["lifecycle"] = Lifecycle(
            idle_timeout_seconds=sandbox.idle_timeout // SECOND,
            min_idle_timeout_seconds=MIN_IDLE // SECOND,
            max_idle_timeout_seconds=options.max_idle // SECOND,
            max_runtime_age_seconds=options.max_age // SECOND,
            stop_at=stop_at,
            deadline=_time(sandbox.deadline),
        )
    return JSONResponse(info, status, headers={"etag": etag(sandbox.revision)})


def _idle_timeout(call: Call, field: str, seconds: int) -> int:
    longest = call.project.options.longest_idle
    if not MIN_IDLE <= seconds * SECOND <= longest:
        raise invalid(field, f"must be {MIN_IDLE // SECOND} to {longest // SECOND} seconds.")
    return seconds * SECOND


def _sandbox(call: Call) -> Sandbox:
    return call.project.sandbox(call.path_params["id"])


@routes.add("POST /computer-sandboxes", "sandboxes.create", status=202, shape=SandboxInfo)
async def create(call: Call, body: NewSandbox) -> Response:
    """Creates a sandbox. With `create_id`, it is idempotent and `timeout` is the idle timeout."""
    project = call.project
    usual = min(_DEFAULT_IDLE_SECONDS, project.options.longest_idle // SECOND)
    seconds = usual if body.timeout is None else body.timeout
    idle_timeout = _idle_timeout(call, "timeout", seconds) if body.create_id else None
    if (sandbox := project.sandboxes_by_create_id.get(body.create_id or "")) is None:
        project.check_can_spend()
        project.check_capacity()
        sandbox = Sandbox.start(
            project,
            Sandbox.new_id(),
            metadata=body.metadata,
            create_id=body.create_id or None,
            idle_timeout=idle_timeout,
            pending=project.options.sandbox_start > 0,
        )
    call.handling.made = sandbox.id
    return _answer(sandbox, 202)


@routes.add("GET /sandboxes/{id}", "sandboxes.get", shape=SandboxInfo, also=(304,))
async def get(call: Call, if_none_match: Annotated[str, Header()] = "") -> Response:
    """Returns a sandbox. If `If-None-Match` is current, waits up to 25 seconds for a change."""
    sandbox = _sandbox(call)

    def changed() -> bool:
        return if_none_match != etag(sandbox.revision)

    await call.reply.wait_until(changed, sandbox.changed, seconds=_HOLD_SECONDS)
    if not changed():
        return Response(status_code=304, headers={"etag": if_none_match})
    return _answer(_sandbox(call))


@routes.add("DELETE /sandboxes/{id}", "sandboxes.delete", status=204)
async def delete(call: Call, if_match: Annotated[str, Header()] = "") -> None:
    """Releases a sandbox without saving. With `If-Match`, fails if the sandbox has changed."""
    sandbox = call.project.sandboxes.get(call.path_params["id"])
    if sandbox and sandbox.state != "released":
        check_if_match(if_match or "*", sandbox.revision, "GET /sandboxes/{id}")
        sandbox.release()
    await call.machine.files_removed()


@routes.add("POST /sandboxes/{id}/stop", "sandboxes.stop", status=202, shape=SandboxInfo)
async def stop(call: Call, body: Stop) -> Response:
    """Saves the Computer's state, then releases the sandbox."""
    sandbox = _sandbox(call)
    sandbox.stop(body.id)
    await call.machine.files_removed()
    return _answer(sandbox, 202)


@routes.add("POST /sandboxes/{id}/pause", "sandboxes.pause", status=202, shape=SandboxInfo)
async def pause(call: Call) -> Response:
    sandbox = _sandbox(call)
    sandbox.pause()
    return _answer(sandbox, 202)


@routes.add("POST /sandboxes/{id}/resume", "sandboxes.resume", status=202, shape=SandboxInfo)
async def resume(call: Call) -> Response:
    sandbox = _sandbox(call)
    call.project.check_can_spend()
    sandbox.resume()
    return _answer(sandbox, 202)


@routes.add("PUT /sandboxes/{id}/idle-timeout", "sandboxes.idle_timeout", shape=SandboxInfo)
async def set_idle_timeout(
    call: Call, body: IdleTimeout, if_match: Annotated[str, Header()] = ""
) -> Response:
    idle_timeout, sandbox = _idle_timeout(call, "seconds", body.seconds), _sandbox(call)
    call.project.check_can_spend()
    check_if_match(if_match, sandbox.revision, "GET /sandboxes/{id}")
    sandbox.set_idle_timeout(idle_timeout)
    return _answer(sandbox)
