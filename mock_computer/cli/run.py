"""The commands that start a server for one job."""

from __future__ import annotations

import logging
from collections.abc import Coroutine
from typing import Any

import click

from mock_computer.cli.flags import (
    Command,
    project_flags,
    read_settings,
    scenario_folders,
    shell_flags,
)
from mock_computer.cli.tuning import load_server
from mock_computer.domain.times import parse_duration
from mock_computer.domain.validation import field_problem
from mock_computer.settings import Settings, as_flags

TAKES_A_COMMAND = {"allow_interspersed_args": False}
proxy_flag = click.option(
    "--proxy/--no-proxy",
    default=None,
    help="Point SDKs here through HTTP_PROXY.  [default: where *.localhost doesn't resolve]",
)
command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND")


def _faults(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Any]:
    from pydantic import ValidationError

    from mock_computer.faults.rule import FaultRule, known_fields

    try:
        return [FaultRule.model_validate_json(text) for text in given]
    except ValidationError as failure:
        problem = field_problem(failure.errors()[0], known_fields(FaultRule))
        raise click.BadParameter(problem.detail) from None


def app_flags(command: Command) -> Command:
    """For a program under test that is a server."""
    command = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=0,
        help="Listen on this port, with the credentials of the project `default`. This is for an "
        "app that is running already.  [default: a free port]",
    )(command)
    return click.option(
        "--service",
        metavar="SHELL_COMMAND",
        help="Start this web server first, with a free port in PORT. The command finds it at "
        "MOCK_COMPUTER_SERVICE_URL.",
    )(command)


def seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text) / 1000
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


def host(job: Coroutine[Any, Any, int], *, refusal: int | None = None) -> int:
    """Runs the job. If it can't be done, the exit status is `refusal` or the error's own."""
    from mock_computer.hosting.errors import HostingError
    from mock_computer.hosting.stopping import run_until_stopped
    from mock_computer.start_error import StartError

    try:
        return run_until_stopped(job)
    except (StartError, HostingError) as error:
        click.echo(f"mock-computer: {error}", err=True)
        return refusal or (error.status if isinstance(error, HostingError) else 1)
    except OSError as error:
        remedy = "If it is about a temporary file, set TMPDIR to a writable folder with room."
        click.echo(f"mock-computer: This machine refused: {error}. {remedy}", err=True)
        return refusal or 1


def scene_flags(settings: Settings, proxy: bool | None) -> list[str]:
    """For a line that runs one case again."""
    flags = list(as_flags(settings))
    return flags + ([] if proxy is None else ["--proxy" if proxy else "--no-proxy"])


@click.command()
def demo() -> None:
    """Show what a lost response costs a careless client."""
    load_server()
    from mock_computer.explore.demo import explore_a_careless_client, show_a_careful_client

    show_a_careful_client()
    if (status := host(explore_a_careless_client())) != 1:  # which it is for a finding
        raise click.exceptions.Exit(status or 2)


@click.command(context_settings=TAKES_A_COMMAND)
@click.option(
    "--fault", multiple=True, callback=_faults, metavar="JSON", help="A fault rule. Repeatable."
)
@app_flags
@scenario_folders
@shell_flags
@proxy_flag
@project_flags
@command_argument
def run(
    fault: list[Any],
    service: str | None,
    proxy: bool | None,
    command: tuple[str, ...],
    **options: Any,
) -> int:
    """Run a command against a new server, and audit it.

    Exits with the command's status. If that is 0, it exits with 1 when the audit has an error,
    and with 2 when the command made no request or a fault never fired.
    """
    load_server()
    from mock_computer.hosting.run import run

    warnings = logging.StreamHandler()
    warnings.setFormatter(logging.Formatter("mock-computer: %(message)s"))
    warnings.addFilter(lambda record: record.name != "mock_computer.audit")  # reported at the end
    logging.getLogger("mock_computer").addHandler(warnings)
    settings = read_settings(options)
    return host(run(settings, proxy, command, fault, service))
