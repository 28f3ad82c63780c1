"""Records the steps that a turn played, and writes a scenario that replays them."""

import copy
from typing import Any

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import Ending
from mock_computer.domain.signals import Signal
from mock_computer.scenario.language.goals import match_for

_COST_OF_A_VALUE = 200
# The client causes these endings, so a replay must wait for the client too.
_CLIENTS_ENDINGS = ("canceled", "timeout")


class Transcript:
    """Holds plain data without secrets. Templates are rendered, and branches are resolved."""

    def __init__(self) -> None:
        self.steps: list[dict[str, Any]] | None = []  # none once it has been dropped
        self.size = 0  # roughly, in bytes
        self.grew: Signal[[int]] = Signal()
        self.start_after: str | None = None
        self.named_files: tuple[str, ...] = ()  # delivered if the turn is cut short

    def add(self, verb: str, value: Any) -> None:
        if self.steps is not None:
            self.steps.append({verb: value})
            size = _COST_OF_A_VALUE + _size_of(value)
            self.size += size
            self.grew.emit(size)

    def drop(self) -> None:
        self.steps, self.size = None, 0

    def copy(self) -> "Transcript":
        """A snapshot, which a thread can read while the turn goes on."""
        copied = copy.copy(self)
        copied.steps = list(self.steps or ())
        return copied

    def as_scenario(self, goal: str, ending: Ending | None) -> str:
        """`ending` is the turn's, if it has one by now."""
        from mock_computer.scenario.language import writer  # slow to import

        assert self.steps is not None
        scenario: dict[str, Any] = {"description": "Replays a turn."}
        if match := match_for(goal):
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
        try:
            return writer.as_yaml(scenario, notes)
        except writer.UnwritableError as error:
            raise Problem("invalid-transition", str(error)) from None


def _size_of(value: Any) -> int:
    if isinstance(value, str):
        return 64 + len(value) * (1 if value.isascii() else 4)
    if isinstance(value, dict | list):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return _COST_OF_A_VALUE + sum(map(_size_of, items))
    return 64 + (len(value) if isinstance(value, bytes) else 0)
