"""Things that happen to a Computer. A download is one too: see `Machine.land_download`."""

from typing import Literal

from mock_computer.domain.problems import invalid
from mock_computer.domain.sandbox import Sandbox
from mock_computer.domain.session import Session

IncidentKind = Literal[
    "restart_services", "lose_terminal", "reject_tokens", "expire_lease", "lose_sandbox"
]


def cause(kind: IncidentKind, sandbox: Sandbox, session: Session | None) -> None:
    if kind == "lose_terminal" and session is None:
        raise invalid("session", "is required: say whose terminal is lost.")
    sandbox.world.incident_caused.emit(kind, sandbox, session)
    match kind:
        case "restart_services":
            sandbox.restart_services()
        case "lose_terminal" if session:
            session.lose_terminal()
        case "reject_tokens":
            sandbox.tokens_rejected = True
        case "expire_lease":
            sandbox.lease_expired = True
        case "lose_sandbox":
            sandbox.release(lost=True)
