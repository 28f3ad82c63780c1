"""Flags that several commands share. Each can also come from `MOCK_COMPUTER_<OPTION>`."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from pydantic import ValidationError

from mock_computer.domain.options import ProjectOptions

Command = TypeVar("Command", bound=Callable[..., Any])


def flag(declaration: str, **attributes: Any) -> Callable[[Command], Command]:
    name = declaration.partition("/")[0].removeprefix("--").replace("-", "_")
    return click.option(declaration, envvar=f"MOCK_COMPUTER_{name.upper()}", **attributes)


def read_by(parse: Callable[[str], object]) -> Callable[[str], object]:
    """An option's type. Older versions of click would leave out what the ValueError says."""

    def read(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return read


def scenario_folders(command: Command) -> Command:
    return flag(
        "--scenarios",
        type=click.Path(path_type=Path),
        multiple=True,
        help="A folder of scenarios, or one file. Repeatable.",
    )(command)


def project_flags(command: Command) -> Command:
    defaults = ProjectOptions().model_dump()
    for name, field in reversed(ProjectOptions.model_fields.items()):
        spelled, default = _spelled(name), defaults[name]
        attributes: dict[str, Any] = {"help": f"{field.description}  [default: {default}]"}
        if isinstance(default, bool):
            spelled += f"/--no-{name}"
        elif choices := get_args(field.annotation):
            attributes["type"] = click.Choice(choices)
        elif isinstance(default, int):
            attributes["type"] = int
        else:
            attributes["metavar"] = "DURATION"
        command = flag(spelled, default=None, **attributes)(command)
    return command


def project_options(given: Mapping[str, object]) -> ProjectOptions:
    try:
        return ProjectOptions.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
        reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise click.UsageError(f"{_spelled(str(error['loc'][0]))} {reason}.") from None


def as_flags(options: ProjectOptions) -> Iterator[str]:
    for name, value in options.model_dump(exclude_unset=True).items():
        if isinstance(value, bool):
            yield _spelled(name if value else f"no_{name}")
        else:
            yield f"{_spelled(name)}={value}"


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")
