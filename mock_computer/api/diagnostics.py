"""The portal's health checks of a Computer."""

from typing import Annotated, Literal

from typing_extensions import TypedDict

from mock_computer.api.access import PORTAL
from mock_computer.api.portal import checked_computer_id
from mock_computer.domain.diagnostics import Condition, Diagnostic
from mock_computer.domain.times import rfc3339
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header
from mock_computer.web.routing import Routes

routes = Routes("/v1/diagnostics", PORTAL)
_ACTIONS = {
    "recover_computer": "Delete the failed sandbox, then start the Computer from its saved state.",
    "restart_computer": "Stop the Computer, confirm that it has stopped, then start it again.",
    "raise_spend_limit": "Raise the project's monthly spend limit.",
    "recreate_terminal": "Recreate the session's terminal.",
}
# The message and the action for each condition. Apps read "no actions" as "healthy".
_ASSESSMENTS: dict[Condition, tuple[str, str | None]] = {
    "running": ("The Computer is running normally.", None),
    "starting": ("The Computer is starting.", None),
    "paused": ("The Computer is paused.", None),
    "stopped": ("The Computer is stopped.", None),
    "failed": ("The Computer's sandbox has failed.", "recover_computer"),
    "tokens_rejected": ("The Computer's sandbox rejects its tokens.", "restart_computer"),
    "lease_expired": ("The lease of the Computer's sandbox has expired.", "restart_computer"),
    "spend_limit_reached": ("The project has reached its spend limit.", "raise_spend_limit"),
    "terminal_lost": ("The session has lost its terminal.", "recreate_terminal"),
}


class DiagnosticRequest(Body):
    computer_id: Text
    session: str | None = None
    request_id: str | None = None
    description: str | None = None


class DiagnosticAction(TypedDict):
    code: str
    message: str


class DiagnosticAssessment(TypedDict):
    code: str
    message: str
    evidence: str
    actions: list[DiagnosticAction]


class DiagnosticInfo(TypedDict):
    id: str
    computer_id: str
    state: Literal["queued", "running", "completed", "failed"]
    created_at: str
    expires_at: str
    completed_at: str | None
    assessment: DiagnosticAssessment | None


def _queued(diagnostic: Diagnostic) -> DiagnosticInfo:
    return DiagnosticInfo(
        id=diagnostic.id,
        computer_id=diagnostic.computer_id,
        state="queued",
        created_at=rfc3339(diagnostic.created_at),
        expires_at=rfc3339(diagnostic.expires_at),
        completed_at=None,
        assessment=None,
    )


@routes.add("POST", "diagnostics.create", status=202)
async def create(
    call: Call, body: DiagnosticRequest, idempotency_key: Annotated[str, Header()] = ""
) -> DiagnosticInfo:
    """Queues a check. A repeated `Idempotency-Key` gets the first response again."""
    computer_id = checked_computer_id(body.computer_id)
    diagnostic = call.project.diagnostics_by_key.get(idempotency_key)
    if diagnostic is None or diagnostic.expired:
        computer = call.project.computer(computer_id)
        diagnostic = Diagnostic.run(computer, body.session, idempotency_key or None)
    return _queued(diagnostic)


@routes.add("GET /{id}", "diagnostics.get")
async def get(call: Call) -> DiagnosticInfo:
    """Returns the result. A check takes no time here, so it is always `completed`."""
    diagnostic = Diagnostic.get(call.project, call.path_params["id"])
    message, action = _ASSESSMENTS[diagnostic.condition]
    return {
        **_queued(diagnostic),
        "state": "completed",
        "completed_at": rfc3339(diagnostic.created_at),
        "assessment": DiagnosticAssessment(
            code=diagnostic.condition,
            message=message,
            evidence="complete",
            actions=[DiagnosticAction(code=action, message=_ACTIONS[action])] if action else [],
        ),
    }
