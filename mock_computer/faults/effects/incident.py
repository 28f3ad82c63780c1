from typing import Literal

from pydantic import Field

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule
from mock_computer.runtime.incidents import cause


class IncidentBefore(FaultRule):
    """An incident happens to the sandbox just before the request reaches it."""

    idle_when = "the request addressed no running sandbox"

    effect: Literal["incident"]
    kind: Literal["restart_services", "reject_tokens", "expire_lease", "lose_sandbox"] = Field(
        default="restart_services", description="What happens."
    )

    async def serve(self, injection: Injection) -> None:
        call = injection.call
        if (sandbox := call.known_sandbox) and sandbox.state == "running" and not call.refusal:
            injection.fire()
            cause(self.kind, sandbox, None)
        await injection.run_handler()
