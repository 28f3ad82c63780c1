"""Finding and killing everything that a command started."""

import logging
import os
import shlex
import signal
import sys
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

log = logging.getLogger("mock_computer")

# Every command has this variable, so a daemon that left its parent and group is still found.
TAG_VARIABLE = "MOCK_COMPUTER_COMMAND"
# macOS hides the environment of its own programs, such as `sleep`, but not their open files. So a
# command there also holds a file open that is named for its tag, and its jobs inherit that.
HIDES_ENVIRONMENTS = sys.platform == "darwin"
_TAG_DESCRIPTOR = 250


class TagFiles:
    """They outlast a server that is killed, so that its successor can find what holds them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holding_script(self, tag: str) -> str:
        if not HIDES_ENVIRONMENTS:
            return ""
        self._folder.mkdir(exist_ok=True)
        return f"exec {_TAG_DESCRIPTOR}>{shlex.quote(str(self._folder / tag))}\n"

    def remove(self, tag_prefix: str) -> None:
        if HIDES_ENVIRONMENTS:
            with suppress(OSError):
                for file in self._folder.glob(f"{tag_prefix}*"):
                    file.unlink()


def signal_group(group: int, number: int) -> bool:
    """Whether the process group had a member to receive the signal."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def kill_families(
    tag_prefixes: tuple[str, ...], running: Collection[int], exited: Collection[int] = ()
) -> None:
    """Kills the tagged processes, the process sessions of these leaders, and all descendants.

    It never raises. Without the descriptors for a search, it kills the leaders' groups alone.
    """
    for leader in running:  # frozen, they can't fork or orphan a child behind the scan's back
        signal_group(leader, signal.SIGSTOP)
    try:
        for pid in _find_families(tag_prefixes, running, exited):
            with suppress(ProcessLookupError, PermissionError):
                # The whole group, to include whatever was forked since the scan.
                signal_group(os.getpgid(pid), signal.SIGKILL)
    except OSError as error:
        log.warning("Can't search for what a command left running: %s.", error.strerror)
        for leader in exited:
            try:
                os.getpgid(leader)  # if its id is in use again, it belongs to a stranger
            except ProcessLookupError:
                signal_group(leader, signal.SIGKILL)
    finally:
        for leader in running:
            signal_group(leader, signal.SIGKILL)


def kill_strays(tag_prefix: str) -> None:
    """Kills what carries this tag, however old: the commands of a server that was killed."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            tagged = _tag_of(process).startswith(tag_prefix)
            if tagged and (group := os.getpgid(process.pid)) != os.getpgrp():
                signal_group(group, signal.SIGKILL)


def _tag_of(process: "Process") -> str:
    if HIDES_ENVIRONMENTS:
        for file in process.open_files():
            if file.fd == _TAG_DESCRIPTOR:
                return Path(file.path).name
    return process.environ().get(TAG_VARIABLE, "")


def _find_families(
    tag_prefixes: tuple[str, ...], running: Collection[int], exited: Collection[int]
) -> list[int]:
    import psutil

    pids = psutil.pids()
    # If an exited leader's id is in use again, it belongs to a stranger.
    leaders = {*running, *set(exited).difference(pids)}
    children: defaultdict[int, list[int]] = defaultdict(list)
    found: list[int] = []
    for leader, members in _newer_process_sessions(pids).items():
        for pid in members:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children[process.ppid()].append(pid)
                if leader in leaders or _tag_of(process).startswith(tag_prefixes):
                    found.append(pid)
    for pid in found:  # which grows on the way
        found += children.pop(pid, ())
    return found


def _newer_process_sessions(pids: list[int]) -> dict[int, list[int]]:
    """Only sessions begun since the server can be a command's, and skipping the rest saves time."""
    import psutil

    sessions: defaultdict[int, list[int]] = defaultdict(list)
    for pid in pids:
        with suppress(OSError):
            sessions[os.getsid(pid)].append(pid)
    server_started = psutil.Process().create_time()
    for leader, members in list(sessions.items()):
        with suppress(psutil.Error):
            if psutil.Process(members[0]).create_time() < server_started:
                del sessions[leader]
    return sessions
