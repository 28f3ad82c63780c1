"""What all harms share. Each harm is a subclass, in a module of its own in `harms`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import ClassVar

from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.history.requests import RequestEntry
from mock_computer.units import units_in

_REQUESTS_KEPT = 6


@dataclass(frozen=True, slots=True)
class Shortfall:
    """Something never came about. It is a finding unless the command's output says so."""

    finding: Finding
    excuse: str = ""  # if the harm already knows why it is no finding


class Harm:
    """It has no state. Where the verdict depends on the output, it returns a `Shortfall`."""

    name: ClassVar[str]
    cost: ClassVar[str]  # in production, in a sentence or two
    shows_early: ClassVar[bool] = False  # so a run that goes on and on can be ended
    returns_needed: ClassVar[int] = 1  # how often it must come back when its case runs again

    def find(self, record: RunRecord, clean: Reference) -> Iterable[Finding | Shortfall]:
        raise NotImplementedError

    def finding(
        self,
        operation: str | None,
        message: str,
        fix: str,
        requests: Iterable[RequestEntry] = (),
        *,
        cause: str = "",
    ) -> Finding:
        """Give a `cause` if one mistake, such as a missing timeout, shows at many operations."""
        numbers = [request.seq for request in islice(requests, _REQUESTS_KEPT)]
        return Finding(
            self.name, message, fix, "error", operation or "*", None, numbers, cause=cause
        )


@cache
def harms() -> dict[str, Harm]:
    return {harm.name: harm() for harm in units_in(f"{__package__}.harms", Harm)}
