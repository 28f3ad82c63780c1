"""Temporary folders that are removed even if this process is killed."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from mock_computer.runtime.disk import remove_tree
from mock_computer.runtime.processes import kill_family
from mock_computer.runtime.watcher import owner_id, watch

_NAME = re.compile(r"mock-computer-(?P<owner>(?P<pid>\d{1,9})-[0-9a-f]{12})-\w+")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A private folder. After a kill the watcher removes it, or else the next start does."""
    folder = _make(f"mock-computer-{owner_id()}-")
    with ExitStack() as stack:
        stack.enter_context(removed_at_the_end(folder))
        with suppress(OSError):  # some file systems have no locks
            stack.enter_context(_locked(folder))
        _remove_abandoned(folder.parent)
        yield folder


@contextmanager
def removed_at_the_end(folder: Path) -> Iterator[None]:
    watch(str(folder), "folder")
    try:
        yield
    finally:
        remove_tree(folder)
        watch(str(folder), None)


def _make(prefix: str) -> Path:
    # Every session's commands may write in /tmp, so our files are safer in /var/tmp.
    if sys.platform == "linux" and not os.environ.get("TMPDIR") and tempfile.gettempdir() == "/tmp":
        with suppress(OSError):
            if not os.statvfs("/var/tmp").f_flag & os.ST_NOEXEC:
                return Path(tempfile.mkdtemp(prefix=prefix, dir="/var/tmp"))
    return Path(tempfile.mkdtemp(prefix=prefix)).absolute()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@cache  # once is enough, and `explore` starts hundreds of servers
def _remove_abandoned(parent: Path) -> None:
    """Cleans up after processes that were killed together with their watchers."""
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(parent)  # noqa: PTH208 (a Path for each of thousands costs more)
    for found in filter(None, map(_NAME.fullmatch, names)):
        folder = parent / found[0]
        # The id alone would miss an owner in another container. The lock alone would miss an
        # owner that has just made the folder, or has made it again after a cleaner took it.
        if found["owner"] != owner_id() and not _is_another_process(int(found["pid"])):
            with suppress(OSError), _locked(folder):
                if folder.lstat().st_uid == os.geteuid():
                    kill_family([found["owner"]], any_age=True)
                    remove_tree(folder)


def _is_another_process(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return pid != os.getpid()
