"""The command dies at the worst moment, and its queue starts it again."""

from collections.abc import Callable

from pydantic import Field
from starlette.types import Message

from mock_computer.explore.disturber import Disturber
from mock_computer.explore.kind import Disturbance, Kind
from mock_computer.faults.injection import Injection
from mock_computer.faults.rule import FaultRule


class KillBeforeAnswer(FaultRule):
    kill: Callable[[], object] = Field(exclude=True)

    async def head(self, injection: Injection, message: Message) -> None:
        self.kill()
        injection.cut("close")


class Crash(Kind):
    name = "crash"
    family = "crash"
    story = "{request} took effect, and the command was killed before the answer"

    def rule(self, disturber: Disturber, disturbance: Disturbance) -> FaultRule:
        return KillBeforeAnswer(operation="*", effect=self.name, kill=disturber.kill_command)
