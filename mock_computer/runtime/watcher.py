"""A small process that cleans up after this one, if this one is killed.

One watcher serves the whole process, and is told through a pipe what there is to clean up. The pipe
closes however this process ends. The watcher runs this file as a script, and to start quickly it
imports the rest of the package only if something is left.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

State = Literal["folder", "running", "exited"]
# The shell exits at once. The watcher is then no descendant of ours, and survives a kill of those.
_DETACH = 'exec 3<&0; "$@" <&3 3<&- &'

_lock = threading.Lock()
_started: tuple[str, int] | None = None


def owner_id() -> str:
    """Names this process. The watcher kills every command whose tag contains it."""
    return _watcher()[0]


def watch(subject: str | int, state: State | None) -> None:
    """Reports a folder's path or a command's process id. With no state, the watcher forgets it."""
    with suppress(OSError):  # someone has killed the watcher, so the next start cleans up
        os.write(_watcher()[1], json.dumps([subject, state]).encode() + b"\n")


def _watcher() -> tuple[str, int]:
    global _started
    with _lock:
        if not _started:
            _started = _start()
            os.register_at_fork(after_in_child=_leave_to_parent)
        return _started


def _start() -> tuple[str, int]:
    import subprocess

    from mock_computer.runtime.processes import TAG_VARIABLE

    owner = f"{os.getpid()}-{os.urandom(6).hex()}"
    import_path = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
    reading, writing = os.pipe()
    try:
        subprocess.run(
            ["/bin/sh", "-c", _DETACH, "sh", sys.executable, "-IS", __file__, owner, *import_path],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={name: value for name, value in os.environ.items() if name != TAG_VARIABLE},
            start_new_session=True,
        )
    except OSError:
        os.close(writing)
        raise
    finally:
        os.close(reading)
    return owner, writing


def _leave_to_parent() -> None:
    """A forked child must not keep the pipe open, or the watcher would miss its parent's end."""
    global _lock, _started
    if _started:
        os.close(_started[1])
    _lock, _started = threading.Lock(), None


def _main(owner: str, *import_path: str) -> None:
    left = {}
    for line in sys.stdin:
        subject, state = json.loads(line)
        left[subject] = state
        if not state:
            del left[subject]
    if not left:
        return
    sys.path += import_path
    from mock_computer.runtime.processes import kill_family

    running, exited, folders = (
        [subject for subject, state in left.items() if state == wanted]
        for wanted in ("running", "exited", "folder")
    )
    kill_family([owner], running, exited, any_age=True)
    from mock_computer.runtime.disk import remove_tree

    for folder in folders:
        remove_tree(Path(folder))


if __name__ == "__main__":
    _main(*sys.argv[1:])
