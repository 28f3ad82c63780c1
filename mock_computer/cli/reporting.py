"""The flags and reports that `explore` and `conform` share."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mock_computer.cli import run
from mock_computer.cli.flags import Command

if TYPE_CHECKING:
    from mock_computer.reports.baseline import Baseline
    from mock_computer.reports.events import Handler

_NO_VERDICT = 2
_FILE = click.Path(dir_okay=False, path_type=Path)
_FLAGS = (
    click.option(
        "--jobs",
        type=click.IntRange(1, 256),
        help="The number of parallel runs.  [default: cores plus one, and more while they wait]",
    ),
    click.option(
        "--baseline", type=_FILE, help="A YAML file of known findings. They fail nothing."
    ),
    click.option("--update-baseline", is_flag=True, help="Write the baseline from this run."),
    click.option("--json", type=_FILE, help="Write the report to this file as JSON."),
    click.option("--junit", type=_FILE, help="Write the report to this file as JUnit XML."),
    click.option("--html", type=_FILE, help="Write the report to this file as one HTML page."),
)


def report_flags(command: Command) -> Command:
    for add in reversed(_FLAGS):
        command = add(command)
    return command


def open_reports(options: dict[str, Any], names: Sequence[str]) -> tuple[Handler, Baseline]:
    """Takes its flags, all but `jobs`, out of `options`. `names` are those of possible findings."""
    from mock_computer.hosting.errors import HostingError
    from mock_computer.reports.baseline import Baseline
    from mock_computer.reports.events import broadcast
    from mock_computer.reports.files import FileReport
    from mock_computer.reports.terminal import Terminal

    path, update = options.pop("baseline"), options.pop("update_baseline")
    files = {kind: file for kind in ("json", "junit", "html") if (file := options.pop(kind))}
    if update and not path:
        raise click.UsageError("--update-baseline needs --baseline FILE.")
    if path and path.resolve() in [file.resolve() for file in files.values()]:
        raise click.UsageError("A report would overwrite the baseline. Give it another path.")
    try:
        baseline = Baseline(path, names, update=update)
        reports = [FileReport(kind, file) for kind, file in files.items()]
    except HostingError as error:
        raise click.UsageError(str(error)) from None
    return broadcast([Terminal(), *reports]), baseline


def run_to_verdict(job: Coroutine[Any, Any, int]) -> int:
    """The exit status is 1 only for findings. Ctrl-C or a failure of ours is no verdict."""
    try:
        status = run.host(job, refusal=_NO_VERDICT)
    except Exception:
        traceback.print_exc()
        click.echo("mock-computer: This is a bug in mock-computer, not in your command.", err=True)
        return _NO_VERDICT
    if status == 128 + signal.SIGINT:
        click.echo("mock-computer: It was interrupted, so there is no verdict.", err=True)
        return _NO_VERDICT
    return status
