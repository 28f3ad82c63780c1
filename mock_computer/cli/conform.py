"""The command `conform`."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import click

from mock_computer.cli import run
from mock_computer.cli.flags import read_settings, shell_flags
from mock_computer.cli.reporting import open_reports, report_flags, run_to_verdict
from mock_computer.cli.tuning import load_server
from mock_computer.domain.problems import suggestion

if TYPE_CHECKING:
    from mock_computer.conform.case import ContractCase

_DEFAULT_TIMEOUT = 30


def _chosen(cases: list[ContractCase], patterns: tuple[str, ...]) -> list[ContractCase]:
    for pattern in patterns:
        if not any(fnmatchcase(case.id, pattern) for case in cases):
            hint = suggestion(pattern, [case.id for case in cases])
            raise click.UsageError(f"--case `{pattern}` matches no case. {hint}")
    return [case for case in cases if any(fnmatchcase(case.id, p) for p in patterns or ["*"])]


@click.command(context_settings=run.TAKES_A_COMMAND)
@click.option(
    "--case",
    "patterns",
    multiple=True,
    metavar="PATTERN",
    help="Run only the cases whose id matches, and print their dialogue and timeline. "
    "* matches any text. Repeatable.",
)
@click.option("--list", "lists", is_flag=True, help="Print the cases, and run nothing.")
@click.option("--strict", is_flag=True, help="Also fail if a `should` case fails.")
@click.option(
    "--timeout",
    callback=run.seconds,
    metavar="DURATION",
    help=f"How long to wait for each answer of the adapter.  [default: {_DEFAULT_TIMEOUT}s]",
)
@report_flags
@shell_flags
@run.proxy_flag
@click.argument("command", nargs=-1, metavar="-- ADAPTER")
def conform(
    patterns: tuple[str, ...],
    lists: bool,
    strict: bool,
    timeout: float | None,
    jobs: int | None,
    proxy: bool | None,
    command: tuple[str, ...],
    **options: Any,
) -> int:
    """Run the contract suite against an SDK.

    ADAPTER is a small program of yours. It reads calls as JSON lines from stdin, makes them with
    the SDK, and answers on stdout. docs/guides/conform.md shows how to write one.

    Exits with 0 if nothing fails, and with 1 if a `must` case fails. Exits with 2 if no case
    passed, or if the adapter doesn't follow the protocol.
    """
    load_server()
    from mock_computer.conform import engine
    from mock_computer.conform.case import all_cases
    from mock_computer.conform.report import ConformOptions, describe

    cases = _chosen(all_cases(), patterns)
    if lists:
        click.echo("\n\n".join(map(describe, cases)))
        return 0
    if not command:
        raise click.UsageError("Give the adapter's command, as in `conform -- ruby adapter.rb`.")
    if timeout == 0:
        raise click.UsageError("--timeout must be more than 0.")
    emit, baseline = open_reports(options, [case.id for case in all_cases()])
    settings = read_settings(options)
    flags = run.scene_flags(settings, proxy) + (["--strict"] if strict else [])
    chosen = ConformOptions(
        command=command,
        settings=settings,
        proxy=proxy,
        timeout=timeout or _DEFAULT_TIMEOUT,
        jobs=jobs,
        strict=strict,
        cases_were_picked=bool(patterns),
        replay_flags=flags + ([f"--timeout={timeout:g}s"] if timeout else []),
    )
    return run_to_verdict(engine.conform(chosen, cases, emit, baseline))
