"""The command `explore`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from mock_computer.cli import run
from mock_computer.cli.flags import project_flags, read_settings, scenario_folders, shell_flags
from mock_computer.cli.reporting import open_reports, report_flags, run_to_verdict
from mock_computer.cli.tuning import load_server
from mock_computer.domain.operations import checked_pattern
from mock_computer.domain.problems import suggestion

if TYPE_CHECKING:
    from mock_computer.explore.options import AllowedHarm
    from mock_computer.explore.planning.cases import Case

_FAMILIES = ("legal", "network", "overload", "agent", "computer", "silence", "pairs", "crash")


def _operation(pattern: str) -> str:
    try:
        return checked_pattern(pattern)
    except ValueError as error:
        raise click.BadParameter(f"`{pattern}` {error}") from None


def _allowed_harm(text: str) -> AllowedHarm:
    from mock_computer.explore.judging.verdicts import finding_names
    from mock_computer.explore.options import UNJUDGED, AllowedHarm

    harm, _, operation = text.partition(":")
    if harm not in (names := [*finding_names(), UNJUDGED]):
        raise click.BadParameter(f"`{harm}` names no harm. {suggestion(harm, names)}")
    return AllowedHarm(harm, _operation(operation or "*"))


def _case(text: str) -> Case:
    from mock_computer.explore.planning.cases import parse_case

    try:
        return parse_case(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter(f"`{text}` must be K/N with K from 1 to N, such as 1/4.")
    return int(found[1]), int(found[2])


@click.command(context_settings=run.TAKES_A_COMMAND)
@click.option(
    "--only",
    multiple=True,
    type=_operation,
    metavar="OPERATION",
    help="Disturb only this operation. It may end in *. Repeatable.",
)
@click.option(
    "--family",
    multiple=True,
    type=click.Choice(_FAMILIES),
    help="Run only this family of cases. Repeatable.",
)
@click.option(
    "--shard", type=_shard, metavar="K/N", help="Run only part K of N parts of the cases."
)
@click.option(
    "--budget",
    callback=run.seconds,
    metavar="DURATION",
    help="Stop after this time, and report how many cases ran.  [default: none]",
)
@click.option(
    "--timeout",
    callback=run.seconds,
    metavar="DURATION",
    help="The longest that one run may take.  [default: a minute more than three clean runs]",
)
@click.option(
    "--restart",
    is_flag=True,
    help="Start the command again when it fails, as a job queue would. This adds cases that kill "
    "it. With --service, the service is killed and started again.",
)
@click.option(
    "--must-pass",
    is_flag=True,
    help="Report `gave-up` if the command fails in the families network and overload.",
)
@click.option(
    "--allow",
    multiple=True,
    type=_allowed_harm,
    metavar="HARM[:OPERATION]",
    help="List this harm without failing on it. `unjudged` accepts cases that could not be "
    "judged. Repeatable.",
)
@click.option(
    "--replay", type=_case, metavar="CASE", help="Run only this case, and show its whole timeline."
)
@click.option("--keep", is_flag=True, help="After a replay, keep the inspector running.")
@report_flags
@run.app_flags
@scenario_folders
@shell_flags
@run.proxy_flag
@project_flags
@run.command_argument
def explore(
    only: tuple[str, ...],
    family: tuple[str, ...],
    shard: tuple[int, int] | None,
    budget: float | None,
    timeout: float | None,
    restart: bool,
    must_pass: bool,
    allow: tuple[AllowedHarm, ...],
    replay: Case | None,
    keep: bool,
    jobs: int | None,
    service: str | None,
    proxy: bool | None,
    command: tuple[str, ...],
    **given: Any,
) -> int:
    """Inject failures into a command, and report the harm. It needs no assertions.

    Exits with 0 if every case was judged without a finding, with 1 if there are findings, and with
    2 if there is no verdict.
    """
    load_server()
    from mock_computer.explore import engine
    from mock_computer.explore.judging.verdicts import finding_names
    from mock_computer.explore.options import ExploreOptions
    from mock_computer.explore.planning.selection import Selection
    from mock_computer.explore.replay import replay_case

    has_port = bool(given["port"])
    mistakes = {
        "--keep needs --replay.": keep and not replay,
        "--family crash needs --restart.": "crash" in family and not restart,
        "--budget and --timeout must be more than 0.": 0 in (budget, timeout),
        "--port allows only one run at a time. Leave out --jobs.": has_port and (jobs or 1) > 1,
        "--restart can't kill an app that is running already. Use --service instead of --port.": (
            has_port and restart and not service
        ),
        "--update-baseline needs an exploration, not --replay.": replay
        and given["update_baseline"],
    }
    if mistake := next((text for text, is_made in mistakes.items() if is_made), None):
        raise click.UsageError(mistake)
    has_page = bool(given["html"])
    emit, baseline = open_reports(given, finding_names())
    settings = read_settings(given)
    own_flags = {
        "--restart": restart,
        "--must-pass": must_pass,
        f"--timeout={timeout or 0:g}s": timeout,
        f"--service={service}": service,
        f"--port={settings.port}": has_port,
    }
    options = ExploreOptions(
        command,
        settings,
        proxy,
        flags=[*run.scene_flags(settings, proxy), *filter(own_flags.get, own_flags)],
        selection=Selection() if replay else Selection(only, family, shard or (1, 1)),
        budget=budget,
        timeout=timeout,
        jobs=jobs,
        restart=restart,
        service=service,
        must_pass=must_pass,
        keeps_timelines=has_page,
        is_replay=bool(replay),
        allowed=allow,
        baseline=baseline,
    )
    job = replay_case(options, emit, replay, keep=keep) if replay else engine.explore(options, emit)
    return run_to_verdict(job)
