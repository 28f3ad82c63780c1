"""What all harms share. Each is a subclass, in a module of `harms`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.record import Record
from mock_computer.history.requests import RequestEntry

_LONGEST_QUOTE = 60


@dataclass(frozen=True, slots=True)
class Damage:
    """One harm, as one case shows it."""

    harm: str
    operation: str  # that it is about
    story: str
    fix: str
    requests: Sequence[RequestEntry] = ()

    @property
    def key(self) -> tuple[str, str]:
        return self.harm, self.operation


class Harm:
    """It has no state, and says nothing where the evidence can't tell."""

    name: ClassVar[str]
    shows_early: ClassVar[bool] = False  # in the latest requests alone, while the run goes on
    explained_by: ClassVar[tuple[str, ...]] = ()  # audit rules whose cost it shows

    def find(self, record: Record, clean: Baseline) -> Iterable[Damage]:
        raise NotImplementedError

    def may_follow(self, error: Damage, record: Record, clean: Baseline) -> bool:
        """Whether that mistake, of a rule in `explained_by`, could have cost this harm."""
        return True

    def damage(
        self, operation: str | None, story: str, fix: str, requests: Iterable[RequestEntry] = ()
    ) -> Damage:
        return Damage(self.name, operation or "*", story, fix, list(requests))


def quoted(text: str) -> str:
    line = " ".join(text.split())
    return f'"{line[: _LONGEST_QUOTE - 1]}…"' if len(line) > _LONGEST_QUOTE else f'"{line}"'


def times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count} times")
