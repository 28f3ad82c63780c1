"""The `scenarios` commands: list, check, schema and import."""

import json
from pathlib import Path
from typing import BinaryIO

import click

from mock_computer.cli.flags import scenario_folders


@click.group()
def scenarios() -> None:
    """List, check and import scenarios."""


@scenarios.command("list")
@scenario_folders
def list_all(scenarios: tuple[Path, ...]) -> None:
    """List the bundled scenarios, and yours."""
    from mock_computer.scenario.language.loader import ScenarioError
    from mock_computer.scenario.library import Library

    try:
        found = Library(scenarios).listing()
    except ScenarioError as error:
        raise click.ClickException(str(error)) from None
    width = max(len(scenario.name) for scenario in found)
    for scenario in found:
        source = "" if scenario.source == "bundled" else f" ({scenario.source})"
        click.echo(f"{scenario.name:<{width}}  {scenario.description}{source}".rstrip())


@scenarios.command()
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH..."
)
def check(paths: tuple[Path, ...]) -> int:
    """Validate files and folders. Prints each error as file:line: cause, and exits with 1."""
    from mock_computer.scenario import folders
    from mock_computer.scenario.language.names import undefined_names

    found, errors = folders.read(paths, {})
    errors += [error for scenario in found.values() for error in undefined_names(scenario)]
    valid = "1 scenario is" if len(found) == 1 else f"{len(found)} scenarios are"
    click.echo("\n".join(errors) or f"{valid} valid.")
    return 1 if errors else 0


@scenarios.command()
def schema() -> None:
    """Print the JSON Schema with which an editor completes and checks scenarios."""
    from mock_computer.scenario.language.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


@scenarios.command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--turn", metavar="ID", help="Which turn, if the capture has several.")
def import_turn(file: BinaryIO, turn: str | None) -> None:
    """Print a scenario that replays a turn captured from Pine.

    FILE is an SSE dump, JSON Lines, an events page or a HAR file; - is standard input.
    """
    from mock_computer.scenario.importing.importer import CaptureError, import_capture

    try:
        click.echo(import_capture(file.read(), turn, Path(file.name).parent).encode(), nl=False)
    except CaptureError as error:
        raise click.ClickException(f"{file.name}: {error}") from None
