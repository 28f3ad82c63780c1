import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from mock_computer.domain.options import ProjectOptions
from mock_computer.start_error import StartError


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
    options: ProjectOptions = field(default_factory=ProjectOptions)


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
