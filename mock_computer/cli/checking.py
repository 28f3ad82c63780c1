"""The commands that start a server for one job."""

from __future__ import annotations

import json
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mock_computer.cli.flags import as_flags, project_flags, project_options, scenario_folders
from mock_computer.domain.operations import checked_pattern
from mock_computer.domain.times import parse_duration
from mock_computer.settings import Settings

if TYPE_CHECKING:
    from mock_computer.testing.hosting import Host

_TAKES_A_COMMAND = {"allow_interspersed_args": False}
_proxy = click.option(
    "--proxy/--no-proxy",
    default=None,
    help="Point SDKs here through HTTP_PROXY.  [default: where *.localhost doesn't resolve]",
)
_command = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND")


def _faults(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    from pydantic import ValidationError

    from mock_computer.faults.rule import FaultRule, known_fields
    from mock_computer.web.errors import field_problem

    for text in given:
        try:
            FaultRule.model_validate_json(text)
        except ValidationError as failure:
            problem = field_problem(failure.errors()[0], known_fields(FaultRule))
            raise click.BadParameter(problem.detail) from None
    return [json.loads(text) for text in given]


def _operations(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in given:
        try:
            checked_pattern(pattern)
        except ValueError as error:
            raise click.BadParameter(f"`{pattern}` {error}") from None
    return given


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        return parse_duration(text) / 1000
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


@contextmanager
def _hosting(settings: Settings, command: tuple[str, ...], proxy: bool | None) -> Iterator[Host]:
    from mock_computer.server import StartError
    from mock_computer.testing.hosting import HostingError, hosting
    from mock_computer.testing.run import stop_signals

    # As Ctrl-C does, so that everything is cleaned up on the way out.
    for number in stop_signals():
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        with hosting(settings, command, proxy) as host:
            yield host
    except StartError as error:
        raise click.ClickException(str(error)) from None
    except HostingError as error:
        click.echo(f"mock-computer: {error}", err=True)
        raise click.exceptions.Exit(error.status) from None


@click.command()
def demo() -> None:
    """Show a turn with a question and a lost `run` response."""
    from mock_computer.testing.demo import demo

    demo()


@click.command(context_settings=_TAKES_A_COMMAND)
@click.option(
    "--fault", multiple=True, callback=_faults, metavar="JSON", help="A fault rule. Repeatable."
)
@scenario_folders
@_proxy
@project_flags
@_command
def run(
    fault: list[Any],
    scenarios: tuple[Path, ...],
    proxy: bool | None,
    command: tuple[str, ...],
    **options: Any,
) -> int:
    """Run a command against a new server, and audit it.

    Exits with the command's status, or with 1 if that was 0 and the audit has errors.
    """
    from mock_computer.testing.run import run

    warnings = logging.StreamHandler()
    warnings.setFormatter(logging.Formatter("mock-computer: %(message)s"))
    warnings.addFilter(lambda record: record.name != "mock_computer.audit")  # reported at the end
    logging.getLogger("mock_computer").addHandler(warnings)
    settings = Settings(scenarios=scenarios, options=project_options(options))
    with _hosting(settings, command, proxy) as host:
        return run(host, fault)


@click.command(context_settings=_TAKES_A_COMMAND)
@click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, show_default=True, help="Cases at once."
)
@click.option(
    "--only",
    multiple=True,
    callback=_operations,
    metavar="OPERATION",
    help="Break this operation only. It may end in *. Repeatable.",
)
@click.option(
    "--timeout",
    default="60s",
    show_default=True,
    callback=_seconds,
    metavar="DURATION",
    help="For each run of the command.",
)
@click.option(
    "--max-cases", type=click.IntRange(1), help="Run only so many, spread over all kinds."
)
@click.option(
    "--junit", type=click.Path(dir_okay=False, path_type=Path), help="Write a report here."
)
@scenario_folders
@_proxy
@project_flags
@_command
def sweep(
    jobs: int,
    only: tuple[str, ...],
    timeout: float,
    max_cases: int | None,
    junit: Path | None,
    scenarios: tuple[Path, ...],
    proxy: bool | None,
    command: tuple[str, ...],
    **options: Any,
) -> int:
    """Run a command once for each point at which it could break.

    Exits with 1 if a case fails: the command fails or times out, or the audit has an error.
    """
    from mock_computer.testing.sweep import Sweep
    from mock_computer.testing.sweep_cases import spread
    from mock_computer.testing.sweep_report import Report

    settings = Settings(scenarios=scenarios, options=project_options(options))
    flags = [*(f"--scenarios={path}" for path in scenarios), *as_flags(settings.options)]
    flags += [] if proxy is None else ["--proxy" if proxy else "--no-proxy"]
    with _hosting(settings, command, proxy) as host:
        runner = Sweep(host, timeout)
        cases = runner.plan(only)
        chosen, left_out = spread(cases, max_cases or len(cases))
        report = Report(runner.run(chosen, jobs), left_out, flags, command)
    click.echo("\n".join(["", *report.lines()]))
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            report.write_junit(junit)
        except OSError as error:
            raise click.ClickException(f"Can't write {junit}: {error.strerror}.") from None
    return 1 if report.failures else 0
