import asyncio
from typing import Literal

from pydantic import Field
from starlette.types import Message

from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule

_late_arrivals: set[asyncio.Task[None]] = set()  # the loop keeps only weak references


class Hold(FaultRule):
    """The request waits for a gate to open. With `applied`, only its response waits."""

    idle_when = "its gate was open already"

    effect: Literal["hold"]
    gate: str = Field(min_length=1, coerce_numbers_to_str=True, description="The gate's name.")
    applied: bool = Field(default=False, description="Holds only the response, not the request.")

    async def head(self, injection: Injection, message: Message) -> None:
        if not self.applied or await self._passes_gate(injection):
            await super().head(injection, message)
        else:
            injection.withhold()

    async def serve(self, injection: Injection) -> None:
        project = injection.call.project
        if self.applied or await self._passes_gate(injection):
            await injection.run_handler()
            return

        # The client gave up, and the request is still on its way. No task waits for it, since
        # that would hold up a server that is stopping.
        def arrive_late() -> None:
            if self.gate in project.open_gates:
                project.gate_opened.disconnect(arrive_late)
                _late_arrivals.add(task := asyncio.create_task(injection.run_handler()))
                task.add_done_callback(_late_arrivals.discard)

        project.gate_opened.connect(arrive_late)

    async def _passes_gate(self, injection: Injection) -> bool:
        """False if the client gives up first."""
        project = injection.call.project
        if self.gate not in project.open_gates:
            injection.fire()
            await injection.reply.wait_until(
                lambda: self.gate in project.open_gates, project.gate_opened
            )
        return self.gate in project.open_gates
