"""How work ended and what it used, in neither generation's spelling."""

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
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None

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
        )


@dataclass(frozen=True, slots=True)
class Usage:
    tokens: Tokens
    total_ms: int
    active_ms: int


@dataclass(frozen=True, slots=True)
class FileRef:
    path: str
    content_type: str
    size: int
    sha256: str
    modified_at: int


@dataclass(frozen=True, slots=True)
class Ending:
    reason: str
    status: Status
    summary: str
    findings: tuple[tuple[str, Any], ...] = ()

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
class Result:
    ending: Ending
    usage: Usage
    files: tuple[FileRef, ...] = ()
    author: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "author", frozen(self.author))
