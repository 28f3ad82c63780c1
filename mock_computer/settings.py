import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mock_computer.domain.options import ProjectConfig
from mock_computer.start_error import StartError

_SHELL_SETTINGS = ("no_shell", "isolate", "unconfined")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What a server is started with. The flags of `serve` explain each."""

    host: str = "127.0.0.1"
    port: int = 0
    scenarios: tuple[Path, ...] = ()
    data_dir: Path | None = None
    api_key: str | None = None
    allow_origin: tuple[str, ...] = ()
    no_shell: bool = False
    isolate: bool = False
    unconfined: bool = False
    # For a hosted command, which may be a test suite with scenario folders of its own.
    takes_scenario_folders: bool = False
    for_tests: bool = False
    proxy: bool | None = None  # whether a project's variables use proxy mode. None: where needed.
    options: ProjectConfig = field(default_factory=ProjectConfig)


def as_flags(settings: Settings) -> Iterator[str]:
    """The flags for those settings that `serve`, `run` and `explore` share."""
    yield from (f"--scenarios={path}" for path in settings.scenarios)
    yield from (flag_of(name) for name in _SHELL_SETTINGS if getattr(settings, name))
    for name, value in settings.options.model_dump(exclude_unset=True).items():
        if isinstance(value, bool):
            yield flag_of(name if value else f"no_{name}")
        elif name == "generations":
            yield f"{flag_of(name)}={','.join(value)}"
        elif isinstance(value, tuple):
            yield f"{flag_of(name)}={json.dumps(value)}"
        elif value is not None:
            yield f"{flag_of(name)}={value}"


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked_origin(given: str) -> str:
    """As a browser would send it. Raises ValueError."""
    origin = given.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[!-~]+", origin) or re.search(r"[*,]|\w/", origin):
        raise ValueError(f"{origin!r} isn't an origin, such as http://localhost:5173.")
    return origin


def checked_key(key: str) -> str:
    """Raises ValueError for a key that no header could carry."""
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError("An API key must be printable ASCII without spaces, and not empty.")
    return key


def key_from_environment() -> str | None:
    key = os.environ.get("MOCK_COMPUTER_API_KEY")
    try:
        return checked_key(key) if key else None
    except ValueError as error:
        raise StartError(f"MOCK_COMPUTER_API_KEY is invalid. {error}") from None
