"""Flags that several commands share. Each can also come from `MOCK_COMPUTER_<OPTION>`."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
from pydantic import ValidationError

from mock_computer.domain.options import ProjectConfig, VendorSkill
from mock_computer.domain.validation import as_sentence, field_problem, reason_for
from mock_computer.settings import Settings, flag_of

Command = TypeVar("Command", bound=Callable[..., Any])

_SHELL_FLAGS = {
    "no_shell": "Refuse `exec`, and fail `shell` steps.",
    "isolate": "Give each session its own user and /tmp. Needs Linux and bubblewrap.",
    "unconfined": "Let a session's commands write anywhere that you can. --isolate overrides it.",
}


class _Flag(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        # Kubernetes and Docker's links set NAME_PORT to such a URL for a service called NAME.
        is_link = self.name == "port" and re.match(r"(tcp|udp|sctp)://", value or "")
        return None if is_link else value


def flag(declaration: str, **attributes: Any) -> Callable[[Command], Command]:
    name = declaration.partition("/")[0].removeprefix("--").replace("-", "_")
    variable = f"MOCK_COMPUTER_{name.upper()}"
    return click.option(declaration, cls=_Flag, envvar=variable, **attributes)


def scenario_folders(command: Command) -> Command:
    return flag(
        "--scenarios",
        type=click.Path(path_type=Path),
        multiple=True,
        help="A folder of scenarios, or one file. Repeatable.",
    )(command)


def shell_flags(command: Command) -> Command:
    for name, text in reversed(_SHELL_FLAGS.items()):
        command = flag(flag_of(name), is_flag=True, help=text)(command)
    return command


def project_flags(command: Command) -> Command:
    defaults = ProjectConfig().model_dump()
    for name, field in reversed(ProjectConfig.model_fields.items()):
        spelled, default = flag_of(name), defaults[name]
        shown = "none" if default in (None, ()) else default
        if name == "generations":
            shown = ",".join(default)
        attributes: dict[str, Any] = {"help": f"{field.description}  [default: {shown}]"}
        if isinstance(default, bool):
            spelled += f"/--no-{name}"
        elif get_origin(field.annotation) is Literal:
            attributes["type"] = click.Choice(get_args(field.annotation))
        elif name == "generations":
            attributes |= {"type": _comma_separated, "metavar": "LIST"}
        elif isinstance(default, tuple):
            attributes |= {"type": json.loads, "metavar": "JSON"}
        elif isinstance(default, int | None):
            attributes["type"] = int
        else:
            attributes["metavar"] = "DURATION"
        command = flag(spelled, default=None, **attributes)(command)
    return command


def read_settings(given: Mapping[str, Any]) -> Settings:
    """Each of the given flags must be a setting or a project option."""
    own = {name: value for name, value in given.items() if name in Settings.__dataclass_fields__}
    options = {name: value for name, value in given.items() if name not in own}
    return Settings(**own, options=_project_options(options))


def _project_options(given: Mapping[str, object]) -> ProjectConfig:
    try:
        return ProjectConfig.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as failure:
        error = failure.errors()[0]
        name, *inside = map(str, error["loc"])
        reason = as_sentence(reason_for(error))
        if name == "skills" and inside:
            reason = field_problem(error | {"loc": inside}, VendorSkill.model_fields).detail
        raise click.UsageError(f"{flag_of(name)} {reason}") from None


def _comma_separated(text: str) -> list[str]:
    return text.replace(",", " ").split()
