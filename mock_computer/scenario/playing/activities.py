"""The `activity` step: reports what the agent is doing, in any state that `/v2` has."""

from typing import Any

from mock_computer.domain import ids
from mock_computer.domain.work import Work


class Activities:
    """Tracks the running activities, so that a later step can give one its outcome."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._turn_id = ""
        self._running: dict[str, dict[str, str]] = {}

    def report(
        self,
        title: str,
        *,
        kind: str | None = None,
        state: str = "completed",
        name: str | None = None,
        facts: dict[str, Any] | None = None,
    ) -> None:
        work, name = self._work, name or title
        if work.turn_id != self._turn_id:  # a question on /v2 has interrupted them
            self._turn_id, self._running = work.turn_id, {}
        begun = self._running.pop(name, {})
        kind = kind or begun.get("kind", "tool")
        texts = {"title": title} | ({"facts": facts} if facts else {})
        if work.parent.generation == 2:
            work.report("activity", texts, **begun | {"kind": kind, "state": state})
        elif not begun:
            work.report("step", {"text": title})
        if state == "running":
            first = ids.of_activity(work.turn_id, work.leg.last_event_id)
            self._running[name] = {"activity_id": first} | begun | {"kind": kind}
