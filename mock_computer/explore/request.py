"""What an exploration and a replay share: their options, their start and their end."""

import asyncio
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mock_computer.explore.agenda import Selection
from mock_computer.explore.clean_runs import CleanRuns, make_clean_runs
from mock_computer.explore.reports import text
from mock_computer.explore.reports.files import check_writable, write_reports
from mock_computer.explore.results import (
    Allowance,
    Exploration,
)
from mock_computer.explore.runner import Runner
from mock_computer.settings import Settings

_SPARE_SECONDS = 60  # on top of three clean runs


@dataclass(frozen=True, slots=True)
class Request:
    """The command line of `explore`, whose flags explain each."""

    command: Sequence[str]
    settings: Settings = field(default_factory=Settings)
    proxy: bool | None = None
    flags: Sequence[str] = ()  # that a replay needs
    selection: Selection = field(default_factory=Selection)
    budget: float = 300
    timeout: float | None = None
    jobs: int | None = None
    allowed: Sequence[Allowance] = ()
    reports: Mapping[str, Path] = field(default_factory=dict)  # by format


async def prepare(request: Request, *, overlap: bool) -> tuple[Runner, CleanRuns]:
    for path in request.reports.values():
        check_writable(path)
    runner = Runner(
        request.settings,
        request.proxy,
        request.command,
        request.timeout or max(request.budget, _SPARE_SECONDS),
        restart=request.selection.restart,
    )
    clean = await make_clean_runs(runner, overlap=overlap)
    runner.timeout = request.timeout or _SPARE_SECONDS + 3 * clean.seconds
    return runner, clean


def on_ctrl_c() -> asyncio.Task[bool]:
    pressed = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, pressed.set)
    return asyncio.create_task(pressed.wait())


def report(request: Request, exploration: Exploration) -> int:
    print("\n".join(["", *text.lines(exploration)]), flush=True)
    write_reports(exploration, request.reports)
    return exploration.status
