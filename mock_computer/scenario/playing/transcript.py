"""What a playback did, step by step, and the scenario that does it again."""

import copy
from typing import Any

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import Ending
from mock_computer.domain.signals import Signal

_COST_OF_A_VALUE = 200
# The client brings these about, so a replay has to leave them to it.
_CLIENTS_ENDINGS = ("canceled", "timeout")


class Transcript:
    """Plain data without secrets. Its texts are rendered, and its branches are taken."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] | None = []  # none once it has been dropped
        self.size = 0  # roughly, in bytes
        self.grew: Signal[[int]] = Signal()
        self.start_after: str | None = None
        self.named_files: tuple[str, ...] = ()  # that a turn delivers if it is cut short

    def add(self, verb: str, value: Any) -> None:
        if self.steps is not None:
            self.steps.append({verb: value})
            size = _COST_OF_A_VALUE + _size_of(value)
            self.size += size
            self.grew.emit(size)

    def drop(self) -> None:
        self.steps, self.size = None, 0

    def copy(self) -> "Transcript":
        """As it is now, while the turn plays on."""
        copied = copy.copy(self)
        copied.steps = list(self.steps or ())
        return copied

    def as_scenario(self, goal: str, ending: Ending | None) -> str:
        """`ending` is the turn's, if it has one by now."""
        from mock_computer.scenario.language import writer  # it brings YAML and Jinja
        from mock_computer.scenario.language.loader import ScenarioError, load

        assert self.steps is not None
        scenario: dict[str, Any] = {"description": "Replays a turn."}
        if match := writer.match_for(goal):
            scenario["match"] = match
        if self.start_after:
            scenario["start_after"] = self.start_after
        steps = scenario["steps"] = list(map(writer.literal_step, self.steps))
        notes = []
        if not (steps and "finish" in steps[-1]):
            if self.named_files:
                scenario["result"] = {"artifacts": writer.escaped(list(self.named_files))}
            if ending is None or ending.reason in _CLIENTS_ENDINGS:
                notes.append("The agent didn't end this turn, so the replay goes on working too.")
                steps.append({"live": {}})
            else:
                outcome = {"terminal_reason": ending.reason, "summary": ending.summary}
                steps.append(writer.literal_step({"finish": outcome}))
        text = writer.as_yaml(scenario, notes)
        try:
            load("scenario", text.encode())
        except ScenarioError as error:
            cause = error.errors[0].split(": ", 1)[1]
            detail = f"This turn doesn't fit in a scenario: {cause}"
            raise Problem("invalid-transition", detail) from None
        return text


def _size_of(value: Any) -> int:
    if isinstance(value, str):
        return 64 + len(value) * (1 if value.isascii() else 4)
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return _COST_OF_A_VALUE + sum(map(_size_of, items))
    return 64 + (len(value) if isinstance(value, bytes) else 0)
