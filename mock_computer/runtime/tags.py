"""Tags a command as it starts, so that `processes.py` can find everything that it starts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from mock_computer.domain import ids
from mock_computer.runtime import processes
from mock_computer.runtime.temporary import temporary_folder
from mock_computer.runtime.watcher import owner_id

_FIRST_DESCRIPTOR = 252  # far from those that scripts use, and past the one in `bash.py`
_until_exit = ExitStack()


def new_tag(part: str = "") -> str:
    return ids.random(f"{owner_id()}.{part}.", 8)


@contextmanager
def tagging(tag: str, env: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Gives the arguments with which `Popen` starts a command with this tag and environment."""
    inherited = env.get(processes.TAG_VARIABLE, "")  # we may be part of another server's command
    options = {"env": {**env, processes.TAG_VARIABLE: f"{inherited} {tag}".strip()}}
    if not processes.HIDES_ENVIRONMENTS:
        yield options
        return
    import fcntl

    _tag_folder().mkdir(mode=0o700, exist_ok=True)
    with (_tag_folder() / f"{tag}{processes.TAG_SUFFIX}").open("wb") as file:
        held = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _FIRST_DESCRIPTOR)
    try:
        yield {**options, "pass_fds": [held]}
    finally:
        os.close(held)


def discard_tags(prefix: str) -> None:
    """Call it once the commands with these tags have been killed."""
    if processes.HIDES_ENVIRONMENTS:
        with suppress(OSError):
            for file in _tag_folder().glob(f"{prefix}*"):
                file.unlink()


@cache
def _tag_folder() -> Path:
    return _until_exit.enter_context(temporary_folder())
