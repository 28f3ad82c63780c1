"""The cases that the user asked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from zlib import crc32

from mock_computer.domain.operations import selects
from mock_computer.explore.planning.cases import Case, Disturbance
from mock_computer.explore.planning.kinds import KINDS
from mock_computer.explore.planning.points import TURN

# Kinds in one group leave a client with the same thing to recover from.
_SITUATIONS = (
    ("lose_request",),
    ("lose_response", "bad_gateway", "half_body"),
    ("drop_stream", "drop_mid_event", "end_stream"),
    ("restart_services", "reject_tokens", "expire_lease", "lose_sandbox"),
    ("crash",),
)
_SITUATION_OF = {name: number for number, names in enumerate(_SITUATIONS) for name in names}
_KIND_NUMBERS = {name: number for number, name in enumerate(KINDS)}


def situation(disturbance: Disturbance) -> tuple[str, int] | None:
    """What a client has to recover from, or None if the disturbance leads to no pairs."""
    place, kind = disturbance.point.name, disturbance.kind
    if place == TURN:
        return None if kind.family == "legal" else (place, _KIND_NUMBERS[kind.name])
    return (place, _SITUATION_OF[kind.name]) if kind.name in _SITUATION_OF else None


@dataclass(frozen=True, slots=True)
class Selection:
    only: Sequence[str] = ()
    families: Collection[str] = ()
    shard: tuple[int, int] = (1, 1)  # this part, and the number of parts

    @property
    def flags(self) -> list[str]:
        """Those that narrow the run."""
        shard = ["--shard {}/{}".format(*self.shard)] if self.shard[1] > 1 else []
        only = (f"--only {pattern}" for pattern in self.only)
        return [*only, *(f"--family {name}" for name in self.families), *shard]

    def wants(self, case: Case) -> bool:
        operations = [disturbance.point.operation for disturbance in case.disturbances]
        named = any(selects(pattern, name) for pattern in self.only for name in operations)
        in_family = case.family in self.families or not self.families
        return (named or not self.only) and in_family and self._is_in_shard(case)

    def needs(self, case: Case) -> bool:
        """Pairs are only found by running their first halves."""
        leads_to_pairs = "pairs" in self.families and situation(case.disturbances[0])
        return self.wants(case) or bool(leads_to_pairs and self._is_in_shard(case))

    def _is_in_shard(self, case: Case) -> bool:
        """It depends on the case alone, so all shards agree even if their clean runs differ.

        One situation stays in one shard, which therefore finds the same pairs as a whole run.
        """
        first, (part, parts) = case.disturbances[0], self.shard
        own = first.point.name, _KIND_NUMBERS[first.kind.name] + first.point.number
        place, number = situation(first) or own
        return (crc32(place.encode()) + number) % parts == part - 1
