"""Limits where a session's commands can write. It guards against accidents, not hostile code."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from threading import Thread

from mock_computer.domain.problems import Problem
from mock_computer.runtime import landlock
from mock_computer.runtime.isolation import ShellHost

# Not /var/tmp, where servers keep their own files: Landlock can't exclude a part of a folder.
TEMPORARY_FOLDERS = tuple(map(os.path.realpath, ("/tmp", "/dev/shm")))
# Not all of /dev, where root could write to a disk.
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx")]
_WRITE = landlock.WRITE_FILE | landlock.TRUNCATE | landlock.CHANGE_FOLDER | landlock.MOVE

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
# The last rule that matches wins. Paths come as parameters, so they need no quoting.
_PROFILE = """(version 1) (allow default) (deny file-write*)
(allow file-write* (subpath "/private/tmp") (subpath "/private/var/tmp") (subpath (param "TMP")))
(allow file-write* (regex #"^/dev/(null|zero|u?random|ptmx|tty|dtracehelper|fd/)"))
(deny file-write* (subpath (param "SERVER")))
(allow file-write* (subpath (param "SESSION")))
(deny file-read* (subpath (param "SSH")))"""


def confined(folder: Path, secrets_file: Path, server_root: Path) -> ShellHost:
    if sys.platform == "darwin":
        return SandboxExecHost(folder, secrets_file, server_root)
    return LandlockHost(folder, secrets_file)


class LandlockHost(ShellHost):
    def start_thread(self, thread: Thread) -> None:
        with _refusing():
            if landlock.version() < landlock.SIGNALS_SINCE:
                return thread.start()
            return _signal_domain(os.getpid()).submit(thread.start).result()

    def restrict_thread(self) -> None:
        with _refusing():
            writing = landlock.Ruleset(_WRITE)
            try:
                writing.allow(_WRITE, [str(self.folder), *TEMPORARY_FOLDERS])
                writing.allow(landlock.WRITE_FILE, [*_DEVICES, "/dev/pts"])
                writing.restrict_thread()
            finally:
                writing.close()
            if reading := _hide(_account_ssh_folder()):
                reading.restrict_thread()


class SandboxExecHost(ShellHost):
    def __init__(self, folder: Path, secrets_file: Path, server_root: Path) -> None:
        super().__init__(folder, secrets_file)
        self._server_root = server_root

    def wrap(self, arguments: Sequence[str]) -> Sequence[str]:
        if complaint := _try_sandbox_exec():
            raise _refusal(f"sandbox-exec fails: {complaint}")
        return [*_sandbox_exec(self._server_root, self.folder), *arguments]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except landlock.Unavailable as cause:
        raise _refusal(str(cause)) from None


@cache
def _signal_domain(_process_id: int) -> ThreadPoolExecutor:
    """Commands that descend from this one thread can signal each other, and nothing else.

    So `pkill node` spares the developer's programs, and `kill` reaches an earlier command's job.
    """
    rules = landlock.Ruleset(landlock.MOVE, own_signals_only=True)
    rules.allow(landlock.MOVE, ["/"])
    executor = ThreadPoolExecutor(1, "mock-computer-commands")
    executor.submit(rules.restrict_thread).result()
    return executor


def _refusal(cause: str) -> Problem:
    return Problem(
        "feature-disabled",
        f"The command was not run, because the server can't limit where it writes: {cause}. "
        "Start the server with --isolate, or with --unconfined (MOCK_COMPUTER_UNCONFINED=1) "
        "to let commands write anywhere that you can.",
    )


@cache
def _account_ssh_folder() -> Path:
    """OpenSSH finds it in the account database, whatever `HOME` says."""
    import pwd

    home = "/"
    with suppress(KeyError):  # a container may run under an id that has no account
        home = pwd.getpwuid(os.getuid()).pw_dir
    return Path(home, ".ssh").resolve()


def _hide(folder: Path) -> landlock.Ruleset | None:
    """Rules that let a command read every file outside this folder."""
    with suppress(PermissionError):  # a parent can't be listed, and may hold programs
        # In a temporary folder, the rules would also hide the files that a command makes.
        if folder.is_dir() and not any(map(folder.is_relative_to, TEMPORARY_FOLDERS)):
            return _read_around(folder, tuple(each.stat().st_mtime_ns for each in folder.parents))
    return None


@lru_cache(maxsize=1)
def _read_around(folder: Path, _last_changes: tuple[int, ...]) -> landlock.Ruleset:
    """Landlock can only allow, so this allows each neighbour of the folder and of its parents."""
    rules = landlock.Ruleset(landlock.READ_FILE | landlock.MOVE)
    rules.allow(landlock.MOVE, ["/"])
    for inner in (folder, *folder.parents[:-1]):
        neighbours = [str(path) for path in inner.parent.iterdir() if path != inner]
        rules.allow(landlock.READ_FILE, neighbours)
    return rules


def _sandbox_exec(server_root: Path, folder: Path) -> list[str]:
    paths = {
        "TMP": Path(tempfile.gettempdir()).resolve(),  # the profile matches real paths only
        "SERVER": server_root,
        "SESSION": folder,
        "SSH": _account_ssh_folder(),
    }
    return [SANDBOX_EXEC, "-p", _PROFILE, *(f"-D{name}={path}" for name, path in paths.items())]


@cache
def _try_sandbox_exec() -> str:
    """What went wrong, if anything. It fails inside another sandbox, for example."""
    unused = Path("/nonexistent")
    try:
        trial = subprocess.run(
            [*_sandbox_exec(unused, unused), "/usr/bin/true"], capture_output=True, text=True
        )
    except FileNotFoundError:
        return "it is not installed"
    complaint = " ".join(trial.stderr.split()) or f"exit status {trial.returncode}"
    return complaint if trial.returncode else ""
