"""Finds and kills a family of processes: a command and everything that it started."""

import logging
import os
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

# Every command has a tag in this variable, which identifies a daemon that has left its parent.
TAG_VARIABLE = "MOCK_COMPUTER_COMMAND"
# macOS hides the environment of its own programs, such as `sleep`, but not their open files. So a
# command there also holds a file open that is named for its tag, and its jobs inherit that.
HIDES_ENVIRONMENTS = sys.platform == "darwin"
TAG_SUFFIX = ".mock-computer-tag"


def signal_group(group: int, number: int) -> bool:
    """Whether the process group had a member to receive the signal."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def kill_family(
    tags: Collection[str],
    running: Collection[int] = (),
    exited: Collection[int] = (),
    *,
    any_age: bool = False,
) -> list[str]:
    """Kills what `find_family` finds, and returns the names of those processes.

    It never raises. If it has no file descriptors for a search, it kills the commands' groups.
    """
    frozen: dict[int, str] = {}
    for pid in running:
        signal_group(pid, signal.SIGSTOP)
    try:
        # A frozen process can't fork or orphan a child, so the search soon finds nothing new.
        while _freeze(find_family(tags, running, exited, any_age=any_age), frozen):
            pass
    except OSError as error:
        log.warning("Can't search for the processes that a command left: %s.", error.strerror)
    finally:
        for pid in (*frozen, *running):
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        for pid in (*running, *filter(_is_unused, exited)):
            signal_group(pid, signal.SIGKILL)
    return sorted(filter(None, frozen.values()))


def find_family(
    tags: Collection[str],
    running: Collection[int] = (),
    exited: Collection[int] = (),
    *,
    any_age: bool = False,
) -> list["Process"]:
    """The processes whose tag contains one of `tags`, these commands, and all their descendants.

    That includes the process sessions that the commands lead or led. Only `any_age` finds the
    processes that are older than this one, since it is faster to skip them.
    """
    import psutil

    leaders = {*running, *filter(_is_unused, exited)}
    children: defaultdict[int, list[Process]] = defaultdict(list)
    found: dict[int, Process] = {}
    since = 0 if any_age else psutil.Process().create_time()
    for leader, members in _process_sessions(since).items():
        for pid in members:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children[process.ppid()].append(process)
                if leader in leaders or pid in running or _has_tag(process, tags):
                    found[pid] = process
    family = list(found.values())
    for process in family:  # which grows on the way
        family += [child for child in children.pop(process.pid, ()) if child.pid not in found]
    return family


def _freeze(family: list["Process"], frozen: dict[int, str]) -> bool:
    """Adds the names of the processes to `frozen`. Returns whether any was new."""
    import psutil

    before = len(frozen)
    for process in family:
        if process.pid not in frozen:
            with suppress(psutil.Error, OSError):
                os.kill(process.pid, signal.SIGSTOP)
                frozen[process.pid] = ""
                if process.status() != psutil.STATUS_ZOMBIE:
                    frozen[process.pid] = process.name()
    return len(frozen) > before


def _is_unused(pid: int) -> bool:
    """If the id of a command that has exited is in use again, it belongs to a stranger."""
    try:
        os.getpgid(pid)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _has_tag(process: "Process", tags: Collection[str]) -> bool:
    held = [] if not HIDES_ENVIRONMENTS else [Path(file.path) for file in process.open_files()]
    own = " ".join(path.stem for path in held if path.suffix == TAG_SUFFIX)
    own = own or process.environ().get(TAG_VARIABLE, "")
    return any(tag in own for tag in tags)


def _process_sessions(since: float) -> dict[int, list[int]]:
    """The other processes, by session. A command may also be in this process's older session."""
    import psutil

    sessions: defaultdict[int, list[int]] = defaultdict(list)
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(OSError):
            sessions[os.getsid(pid)].append(pid)
    for leader in sessions.keys() - {os.getsid(0)} if since else ():
        with suppress(psutil.Error):
            if psutil.Process(min(sessions[leader])).create_time() < since:
                del sessions[leader]
    return sessions
