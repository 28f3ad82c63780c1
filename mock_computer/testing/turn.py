"""Being the agent from a test."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from mock_computer.admin.turns import AgentTurn, TurnEnding, TurnMessage

Timeout = str | float


class Turn:
    """The agent's work on one `run`, through any questions.

    What the run sent is in its attributes. Its properties ask the server each time.
    """

    def __init__(self, call: Callable[..., Any], info: AgentTurn) -> None:
        self._project_call = call
        self._messages_taken = 0
        self.id = info["id"]
        self.session = info["session"]
        self.sandbox_id = info["sandbox_id"]
        self.computer_id = info["computer_id"]
        self.scenario = info["scenario"]
        self.goal = info["goal"]
        self.context = info["context"]
        self.skills = info["skills"]

    def __repr__(self) -> str:
        return f"<Turn {self.id} of session {self.session}: {self.goal[:60]!r}>"

    @property
    def attachments(self) -> list[str]:
        """The names of those that came with the run, or with an answer."""
        return self._read()["attachments"]

    @property
    def messages(self) -> list[TurnMessage]:
        """The answers and steers so far."""
        return self._read()["messages"]

    @property
    def state(self) -> Literal["running", "asking", "ended"]:
        return self._read()["state"]

    @property
    def waiting_for(self) -> str | None:
        return self._read()["waiting_for"]

    @property
    def result(self) -> TurnEnding | None:
        return self._read()["result"]

    def play(self, *steps: Mapping[str, Any]) -> None:
        """Any steps of the scenario language. Returns once they have played, or have to wait."""
        self._call("POST", "/steps", json=steps)

    def say(self, text: str) -> None:
        """The step `reasoning`, which `/v2` sends as `progress`."""
        self.play({"reasoning": text})

    def ask(
        self,
        question: str,
        *,
        options: Sequence[str] | None = None,
        context: str | None = None,
        artifacts: Sequence[str] | None = None,
    ) -> None:
        """Returns at once. `next_message` gives the answer."""
        details = {"options": options, "context": context, "artifacts": artifacts}
        self.play({"ask": {"question": question, **details}})

    def write(self, path: str, content: bytes | str) -> None:
        """Writes a file under the session's working directory."""
        data = content.encode() if isinstance(content, str) else content
        self.play({"write": {"path": path, "base64": base64.b64encode(data).decode()}})

    def finish(
        self,
        summary: str | None = None,
        *,
        artifacts: Sequence[str] | None = None,
        stored: Sequence[str] | None = None,
        findings: Mapping[str, Any] | None = None,
        status: Literal["ok", "partial", "failed"] | None = None,
        terminal_reason: str | None = None,
    ) -> None:
        files = {"artifacts": artifacts, "stored": stored}
        ending = {"status": status, "terminal_reason": terminal_reason}
        self.play({"finish": {"summary": summary, "findings": findings, **files, **ending}})

    def next_message(self, *, timeout: Timeout = "5s") -> str:
        """Each call gives the next answer or steer, or raises TimeoutError."""
        while (text := self._take(self._await_message(timeout))) is None:
            pass
        return text

    async def next_message_async(self, *, timeout: Timeout = "5s") -> str:
        """`next_message`, while the event loop goes on."""
        while (text := self._take(await asyncio.to_thread(self._await_message, timeout))) is None:
            pass
        return text

    def wait_for_end(self, *, timeout: Timeout = "5s") -> TurnEnding:
        """For a turn that the client is to cancel, or that plays by itself."""
        if result := self._read(ended=True, timeout=timeout)["result"]:
            return result
        raise timed_out(self._project_call, f"The turn hasn't ended after {spelled(timeout)}")

    async def wait_for_end_async(self, *, timeout: Timeout = "5s") -> TurnEnding:
        return await asyncio.to_thread(self.wait_for_end, timeout=timeout)

    def as_scenario(self) -> str:
        """YAML that plays this turn again without help."""
        text: bytes = self._call("GET", "/scenario", raw=True)
        return text.decode()

    def _await_message(self, timeout: Timeout) -> list[TurnMessage]:
        wanted = self._messages_taken + 1
        info = self._read(messages=wanted, timeout=timeout)
        if len(info["messages"]) >= wanted:
            return info["messages"]
        when = "before the turn ended" if info["result"] else f"within {spelled(timeout)}"
        raise timed_out(self._project_call, f"No answer or steer came {when}")

    def _take(self, messages: list[TurnMessage]) -> str | None:
        """Apart from the waiting, so that a wait that is canceled takes nothing."""
        if len(messages) <= self._messages_taken:  # another task was quicker
            return None
        self._messages_taken += 1
        return messages[self._messages_taken - 1]["text"]

    def _read(self, **waiting: object) -> AgentTurn:
        info: AgentTurn = self._call("GET", "", params=waiting, timeout=None)
        return info

    def _call(self, method: str, path: str, **arguments: Any) -> Any:
        return self._project_call(method, f"/turns/{self.id}{path}", **arguments)


class TurnQueue:
    """Gives each of a project's turns once."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call
        self._latest_taken: dict[str, int] = {}  # by session, with "" for any

    def wait(self, session: str, timeout: Timeout) -> list[AgentTurn]:
        after = max(self._latest_taken.get(name, 0) for name in ("", session))
        query = {"session": session, "after": after, "count": 1, "timeout": timeout}
        if turns := self._call("GET", "/turns", params=query, timeout=None)["turns"]:
            return list(turns)
        whose = f" of session {session}" if session else ""
        raise timed_out(self._call, f"No run{whose} was accepted within {spelled(timeout)}")

    def take(self, session: str, turns: list[AgentTurn]) -> Turn | None:
        """Apart from the waiting, so that a wait that is canceled takes nothing."""
        latest = self._latest_taken
        for info in turns:
            is_new = info["seq"] > max(latest.get("", 0), latest.get(info["session"], 0))
            latest[session] = max(latest.get(session, 0), info["seq"])
            if is_new:
                return Turn(self._call, info)
        return None


def spelled(timeout: Timeout) -> str:
    return timeout if isinstance(timeout, str) else f"{timeout}s"


def timed_out(call: Callable[..., Any], what: str) -> TimeoutError:
    return TimeoutError(f"{what}. The project's timeline:\n{call('GET', '/timeline')['text']}")
