"""The SDK under test, as a case sees it: one method for each call of the adapter protocol."""

import asyncio
import json
from base64 import b64encode
from collections.abc import Sequence
from typing import Any, Protocol

from pydantic import TypeAdapter

from mock_computer.conform.outcomes import AdapterLost
from mock_computer.conform.protocol import (
    ApiVersion,
    CallResult,
    SdkArtifact,
    SdkEvent,
    SdkFile,
    SdkInfo,
    SdkOutput,
    SdkResult,
    Value,
    parse_answer,
)

SESSION = "conform"

_IGNORED = TypeAdapter[Any](Any)
_INFO = TypeAdapter[SdkInfo | None](SdkInfo | None)
_EVENTS = TypeAdapter[list[SdkEvent] | None](list[SdkEvent] | None)
_RESULT = TypeAdapter[SdkResult | None](SdkResult | None)
_OUTPUT = TypeAdapter[SdkOutput | None](SdkOutput | None)
_FILE = TypeAdapter[SdkFile | None](SdkFile | None)
_ARTIFACTS = TypeAdapter[list[SdkArtifact] | None](list[SdkArtifact] | None)


class Adapter(Protocol):
    async def exchange(self, call: str, line: bytes) -> bytes:
        """Writes one line and reads one. `call` is for messages."""

    async def finish(self) -> str:
        """Ends the adapter, and returns what it wrote on stderr."""


class Sdk:
    generation: ApiVersion  # known after `hello`

    def __init__(self, adapter: Adapter, timeout: float) -> None:
        self.adapter = adapter
        self.dialogue: list[str] = []
        self._timeout = timeout

    async def hello(self) -> SdkInfo:
        info = (await self._call("hello", _INFO)).expect_value()
        self.generation = info.generation
        return info

    async def open(self) -> CallResult[Any]:
        return await self._call("open", _IGNORED, session=SESSION)

    async def run(self, goal: str, **options: object) -> CallResult[Any]:
        return await self._call("run", _IGNORED, goal=goal, **options)

    async def events(self, until: Sequence[str], after: int = 0) -> CallResult[list[SdkEvent]]:
        return await self._call("events", _EVENTS, until=until, after=after or None)

    async def answer(self, text: str, question: SdkEvent) -> CallResult[Any]:
        return await self._call("answer", _IGNORED, text=text, question=question.model_dump())

    async def steer(self, text: str, turn_id: str) -> CallResult[Any]:
        return await self._call("steer", _IGNORED, text=text, turn_id=turn_id)

    async def cancel(self, turn_id: str) -> CallResult[Any]:
        return await self._call("cancel", _IGNORED, turn_id=turn_id)

    async def reset(self) -> CallResult[Any]:
        return await self._call("reset", _IGNORED)

    async def result(self, turn_id: str) -> CallResult[SdkResult]:
        return await self._call("result", _RESULT, turn_id=turn_id)

    async def exec(self, command: str, **options: object) -> CallResult[SdkOutput]:
        return await self._call("exec", _OUTPUT, command=command, **options)

    async def write_file(self, name: str, data: bytes) -> CallResult[Any]:
        return await self._call("write_file", _IGNORED, name=name, base64=b64encode(data).decode())

    async def read_file(self, path: str) -> CallResult[SdkFile]:
        return await self._call("read_file", _FILE, path=path)

    async def list_artifacts(self, turn_id: str | None = None) -> CallResult[list[SdkArtifact]]:
        return await self._call("list_artifacts", _ARTIFACTS, turn_id=turn_id)

    async def read_artifact(self, artifact_id: str) -> CallResult[SdkFile]:
        return await self._call("read_artifact", _FILE, id=artifact_id)

    async def close(self) -> CallResult[Any]:
        return await self._call("close", _IGNORED)

    async def _call(
        self, call: str, shape: TypeAdapter[Value | None], **arguments: object
    ) -> CallResult[Value]:
        given = {name: value for name, value in arguments.items() if value is not None}
        line = json.dumps({"call": call, **given})  # ASCII, so the adapter's locale doesn't matter
        self.dialogue.append(f"> {line}")
        try:
            async with asyncio.timeout(self._timeout):
                answer = await self.adapter.exchange(call, f"{line}\n".encode())
        except TimeoutError:
            raise AdapterLost(
                f"The adapter stayed silent for {self._timeout:g} s after `{call}`. Either the SDK "
                "is still waiting, or the adapter didn't flush stdout after its answer."
            ) from None
        self.dialogue.append(f"< {answer.decode(errors='replace').rstrip()}")
        return parse_answer(call, answer, shape)
