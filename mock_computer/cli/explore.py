"""The command `explore`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mock_computer.cli import run
from mock_computer.cli.flags import (
    project_flags,
    read_settings,
    scenario_folders,
    shell_flags,
)
from mock_computer.cli.tuning import load_server
from mock_computer.domain.operations import checked_pattern
from mock_computer.domain.problems import suggestion

if TYPE_CHECKING:
    from mock_computer.explore.cases import Case
    from mock_computer.explore.results import Allowance

_FAMILIES = ("legal", "network", "overload", "agent", "computer", "silence", "pairs", "crash")
_FILE = click.Path(dir_okay=False, path_type=Path)


def _allowance(text: str) -> Allowance:
    from mock_computer.explore.judging import finding_names
    from mock_computer.explore.results import Allowance

    harm, _, operation = text.partition(":")
    if harm not in finding_names():
        raise ValueError(f"`{harm}` names no harm. {suggestion(harm, finding_names())}")
    try:
        return Allowance(harm, checked_pattern(operation or "*"))
    except ValueError as error:
        raise ValueError(f"`{operation}` {error}") from None


def _case(text: str) -> Case:
    from mock_computer.explore.cases import parse_case

    return parse_case(text)


@click.command(context_settings=run.TAKES_A_COMMAND)
@click.option(
    "--budget",
    default="5m",
    show_default=True,
    callback=run.seconds,
    metavar="DURATION",
    help="For the whole exploration.",
)
@click.option(
    "--timeout",
    callback=run.seconds,
    metavar="DURATION",
    help="For each run.  [default: a minute more than three clean runs]",
)
@run.only_flag
@click.option(
    "--family", multiple=True, type=click.Choice(_FAMILIES), help="These cases only. Repeatable."
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 256),
    help="Runs at once.  [default: one for each core, and more while they wait]",
)
@click.option("--restart", is_flag=True, help="The command is a job that a queue runs again.")
@click.option(
    "--allow",
    multiple=True,
    type=_allowance,
    metavar="HARM[:OPERATION]",
    help="List this harm, and don't fail on it. Repeatable.",
)
@click.option("--replay", type=_case, metavar="CASE", help="Run this case alone, in full.")
@click.option("--keep", is_flag=True, help="After a replay, leave the inspector up.")
@click.option("--json", type=_FILE, help="Write the report here, as JSON.")
@click.option("--junit", type=_FILE, help="Write the report here, as JUnit XML.")
@click.option("--html", type=_FILE, help="Write the report here, as one page.")
@scenario_folders
@shell_flags
@run.proxy_flag
@project_flags
@run.command_argument
def explore(
    budget: float,
    timeout: float | None,
    only: tuple[str, ...],
    family: tuple[str, ...],
    jobs: int | None,
    restart: bool,
    allow: tuple[Allowance, ...],
    replay: Case | None,
    keep: bool,
    proxy: bool | None,
    command: tuple[str, ...],
    **options: Any,
) -> int:
    """Find what a failure would cost a command. It needs no assertions.

    Exits with 0 without findings, with 1 with some, and with 2 if it couldn't explore.
    """
    load_server()
    from mock_computer.explore import exploring, replaying
    from mock_computer.explore.agenda import Selection
    from mock_computer.explore.request import Request

    if keep and not replay:
        raise click.UsageError("--keep needs --replay.")
    if "crash" in family and not restart:
        raise click.UsageError("--family crash needs --restart.")
    if 0 in (budget, timeout):
        raise click.UsageError("--budget and --timeout must be more than 0.")
    reports = {kind: path for kind in ("json", "junit", "html") if (path := options.pop(kind))}
    settings = read_settings(options)
    flags = run.scene_flags(settings, proxy) + (["--restart"] if restart else [])
    flags += [f"--timeout={timeout:g}s"] if timeout else []
    selection = Selection(only, family, restart)
    request = Request(
        command, settings, proxy, flags, selection, budget, timeout, jobs, allow, reports
    )
    job = replaying.replay(request, replay, keep=keep) if replay else exploring.explore(request)
    return run.host(job, refusal=2)
