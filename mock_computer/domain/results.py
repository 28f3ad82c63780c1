"""How work ended and what it used. These types are the same for `/v1` and `/v2`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from mock_computer.domain.frozen import frozen

Status = Literal["ok", "partial", "failed"]

STATUS_OF_REASON: dict[str, Status] = {
    "completed": "ok",
    "budget": "partial",
    "canceled": "partial",
    "incomplete": "partial",
    "timeout": "partial",
    "coordinator_restarted": "failed",
    "error": "failed",
    "executor_panic": "failed",
    "failed": "failed",
    "output_invalid": "failed",
    "spend_limit_reached": "failed",
    "storage_exhausted": "failed",
    "terminal_missing": "failed",
}
REASON_OF_STATUS: dict[Status, str] = {"ok": "completed", "partial": "budget", "failed": "error"}


@dataclass(frozen=True, slots=True)
class Charge:
    """A cost besides the model's."""

    description: str
    amount: float | None  # none while it isn't known


def _merged(earlier: tuple[Charge, ...], later: tuple[Charge, ...]) -> tuple[Charge, ...]:
    """Adds up charges that share a description. A known amount replaces an unknown one."""
    amounts = {(each.description, each.amount is None): each.amount for each in earlier}
    for charge in later:
        if charge.amount is None:
            amounts[charge.description, True] = None
        else:
            amounts.pop((charge.description, True), None)
            before = amounts.get((charge.description, False)) or 0
            amounts[charge.description, False] = round(before + charge.amount, 10)
    return tuple(Charge(description, amount) for (description, _), amount in amounts.items())


def _sum_if_known(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 10) if len(known) == len(amounts) else None


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None  # of the tokens
    charges: tuple[Charge, ...] = ()

    @property
    def additional_cost(self) -> float | None:
        return _sum_if_known([charge.amount for charge in self.charges])

    @property
    def total_cost(self) -> float | None:
        return _sum_if_known([self.cost, self.additional_cost])

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            round(sum(costs), 10) if costs else None,
            _merged(self.charges, other.charges) if other.charges else self.charges,
        )


@dataclass(frozen=True, slots=True)
class WorkUsage:
    tokens: Tokens
    total_ms: int
    active_ms: int


@dataclass(frozen=True, slots=True)
class DeliveredFile:
    path: str
    content_type: str
    size: int
    sha256: str
    modified_at: int


@dataclass(frozen=True, slots=True)
class StoredRef:
    """A file in a Computer's artifact store."""

    computer_id: str
    path: str


@dataclass(frozen=True, slots=True)
class Ending:
    reason: str
    status: Status
    summary: str
    findings: tuple[tuple[str, Any], ...] = ()
    stored: tuple[StoredRef, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", frozen(self.findings))

    @classmethod
    def because(cls, reason: str, summary: str) -> Self:
        return cls(reason, STATUS_OF_REASON[reason], summary)

    @property
    def turn_state(self) -> Literal["completed", "canceled", "failed"]:
        if self.reason == "completed":
            return "completed"
        return "canceled" if self.reason == "canceled" else "failed"


CANCELED = Ending.because("canceled", "The turn was canceled.")
RESTARTED = Ending.because(
    "coordinator_restarted", "The turn ended because the Computer's services restarted."
)


@dataclass(frozen=True, slots=True)
class WorkResult:
    ending: Ending
    usage: WorkUsage
    files: tuple[DeliveredFile, ...] = ()
    author: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "author", frozen(self.author))
