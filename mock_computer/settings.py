from dataclasses import dataclass, field
from pathlib import Path

from mock_computer.domain.options import ProjectOptions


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
    # For `run` and `sweep`, whose command may be a pytest with scenario folders of its own.
    takes_scenario_folders: bool = False
    options: ProjectOptions = field(default_factory=ProjectOptions)
