"""The command line. Each command imports what it needs when it runs."""

import sys

import click

from mock_computer import __version__
from mock_computer.cli import clients, conform, explore, run, scenarios, serve
from mock_computer.runtime.descriptors import fill_standard_streams
from mock_computer.runtime.init import become_init_if_first
from mock_computer.start_error import StartError, check_platform

_NEED_NO_SERVER = (scenarios.scenarios.name, clients.client.name)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="mock-computer")
@click.pass_context
def _commands(context: click.Context) -> None:
    """A local stand-in for Pine's Computer API. Not a product of Pine's."""
    if context.invoked_subcommand not in _NEED_NO_SERVER:
        check_platform()


for _command in (
    serve.serve,
    run.demo,
    run.run,
    explore.explore,
    conform.conform,
    scenarios.scenarios,
    clients.client,
):
    _commands.add_command(_command)


def main() -> None:
    fill_standard_streams()
    become_init_if_first()
    try:
        status = _commands.main(prog_name="mock-computer", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        click.echo(f"mock-computer: {error.format_message()}", err=True)
        status = error.exit_code
    except (StartError, OSError) as error:  # such as a full disk under its output
        click.echo(f"mock-computer: {error}", err=True)
        status = 1
    except click.Abort:
        status = 130
    sys.exit(status)
