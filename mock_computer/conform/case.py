"""A contract case: what it requires, on whose authority, and the function that checks it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from mock_computer.conform.outcomes import (
    AdapterLost,
    AdapterProtocolError,
    CaseFailed,
    CaseSkipped,
)
from mock_computer.conform.protocol import ApiVersion
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import Level, RequirementSource

Check = Callable[[Sdk, CaseServer], Awaitable[None]]
_GROUPS = ("turns", "errors", "streams", "shell", "files", "secrets", "cleanup")


@dataclass(frozen=True)
class ContractCase:
    id: str
    level: Level
    requirement: str
    source: str
    check: Check
    only: ApiVersion | None
    opens: bool  # whether `open` is called before `check`
    waits: bool  # whether it spends seconds waiting, and so should start early

    def check_applies_to(self, generation: ApiVersion) -> None:
        if self.only not in (None, generation):
            raise CaseSkipped(f"This case is for /{self.only} only.")

    async def run(self, sdk: Sdk, server: CaseServer) -> None:
        """Returns if the SDK passes. Otherwise it raises one of `outcomes`."""
        await server.script(summary="Done.")
        await sdk.hello()
        self.check_applies_to(sdk.generation)
        if self.opens:
            (await sdk.open()).expect_success()
        try:
            await self.check(sdk, server)
        except (CaseFailed, AdapterLost):
            _check_preconditions(sdk, server)
            raise
        _check_preconditions(sdk, server)


def _check_preconditions(sdk: Sdk, server: CaseServer) -> None:
    """If one doesn't hold, neither a pass nor a failure says anything about the SDK."""
    for request in server.history.requests:
        problem, detail = request.handling.problem, request.handling.detail
        if problem == "internal" or (request.operation, problem) == ("exec", "feature-disabled"):
            raise CaseSkipped(f"mock-computer couldn't serve `{request.operation}`. {detail}")
    for request in server.requests("agent.run"):
        if (used := f"v{request.generation}") != sdk.generation:
            raise AdapterProtocolError(
                f"The adapter's `hello` says `{sdk.generation}`, but the SDK sent `run` to /{used}."
            )


def case(
    case_id: str,
    source: RequirementSource,
    *,
    only: ApiVersion | None = None,
    opens: bool = True,
    waits: bool = False,
) -> Callable[[Check], ContractCase]:
    """The function's docstring is the requirement that users read."""

    def define(check: Check) -> ContractCase:
        requirement = " ".join((check.__doc__ or "").split())
        return ContractCase(
            case_id, source.level, requirement, source.text, check, only, opens, waits
        )

    return define


@cache
def all_cases() -> list[ContractCase]:
    modules = (import_module(f"mock_computer.conform.cases.{group}") for group in _GROUPS)
    members = (member for module in modules for member in vars(module).values())
    return [member for member in members if isinstance(member, ContractCase)]
