"""The sessions' shells: real bash, with a directory and exports that carry over."""

import logging
import os
import posixpath
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem, invalid
from mock_computer.runtime import bash, openssh
from mock_computer.runtime.command import Command
from mock_computer.runtime.confinement import confined
from mock_computer.runtime.disk import Disk
from mock_computer.runtime.isolation import Bubblewrap, IsolationError, Jail, ShellHost
from mock_computer.runtime.processes import kill_family, signal_group
from mock_computer.runtime.secrets_file import SecretsFile
from mock_computer.runtime.tags import discard_tags, new_tag
from mock_computer.runtime.watcher import watch

__all__ = ["DEFAULT_TIMEOUT_MS", "Command", "IsolationError", "Shell", "Shells"]

log = logging.getLogger("mock_computer")

DEFAULT_TIMEOUT_MS = 24 * 60 * 60 * 1000
LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


class Shell:
    def __init__(
        self, session_name: str, place: ShellHost, secrets: SecretsFile, disk: Disk, tag: str
    ) -> None:
        self.visible_folder = place.visible_folder
        self._session_name = session_name
        self._place = place
        self._secrets = secrets
        self._disk = disk
        self._files = f"{self.visible_folder}/files"
        self._home = f"{self.visible_folder}/home"
        self._bash = ""
        self._tag = tag
        # A jail needs none, since its account has the session's home folder.
        self._ssh_wrappers = None if isinstance(place, Jail) else disk.scratch / "bin"
        self._started = 0
        self._may_have_processes = False
        self._commands: set[Command] = set()
        self._groups_with_jobs: set[int] = set()  # left behind by commands that have exited
        self.reset()

    def hand_over(self, path: Path) -> None:
        """Gives a file or folder that the server made to the session's user."""
        self._place.hand_over(path)

    def reset(self) -> None:
        """Commands that are still running keep the old state, so they can't undo this."""
        path = os.environ.get("PATH", os.defpath)
        variables = {
            "PATH": f"{self._ssh_wrappers}:{path}" if self._ssh_wrappers else path,
            "LANG": LOCALE,
            "HOME": self._home,
            "TMPDIR": "/tmp",  # or SQLite, for one, would pick /var/tmp, which isn't writable
            "PINE_SESSION": self._session_name,
            "SESSION_SECRETS": self._place.visible_secrets_file,
        }
        self._state = bash.State(self._files, "", bash.export_script(variables))

    def start(
        self,
        command: str,
        *,
        cwd: str | None = None,
        timeout_ms: int | None = None,
        as_agent: bool = False,
        env: Mapping[str, str] = {},
    ) -> Command:
        """With `as_agent` the command also has `env` and the secrets, and leaves no state."""
        for field, text in (("command", command), ("cwd", cwd or ""), *env.items()):
            if "\0" in text:
                raise invalid(field, "has a NUL character, which bash can't take.")
        self._bash = self._bash or _find_bash()
        self._restore_files()
        start = replace(self._state)
        if cwd:
            start.previous_directory, start.directory = start.directory, self._resolve(cwd)
        restore = start.restore_script(self._files)
        if as_agent:
            restore += bash.source_script(self._place.visible_secrets_file)
            restore += bash.export_script(env)
        state = start if as_agent else self._state
        started = self._run(restore, command, start, state, timeout_ms or DEFAULT_TIMEOUT_MS)
        state.directory, state.previous_directory = start.directory, start.previous_directory
        return started

    def _restore_files(self) -> None:
        """Before each command, since the last one or a cleaner of /tmp may have deleted them."""
        self._disk.restore()
        self._secrets.refresh()
        self.hand_over(self._secrets.path)
        if self._ssh_wrappers:
            openssh.install_wrappers(self._ssh_wrappers)
        for name in ("files", "home"):
            with suppress(FileExistsError, PermissionError):
                (self._place.folder / name).mkdir(parents=True, exist_ok=True)
                self.hand_over(self._place.folder / name)

    def _resolve(self, cwd: str) -> str:
        path = self._home + cwd[1:] if cwd.partition("/")[0] == "~" else cwd
        if not path.startswith("/"):
            current = self._state.directory
            path = f"{current if self._place.can_enter(current) else self._files}/{path}"
        path = posixpath.normpath(path)
        if not self._place.can_enter(path):
            raise invalid("cwd", f"is not a directory that the shell can enter: {path[:500]}")
        return path

    def _run(
        self, restore: str, script: str, start: bash.State, state: bash.State, timeout_ms: int
    ) -> Command:
        """Runs from `start`, and at the exit puts what the command changed into `state`."""
        file = tempfile.TemporaryFile(dir=self._disk.scratch)  # noqa: SIM115 (it outlives the call)
        started_in = start.directory, start.previous_directory

        def on_exit(command: Command) -> None:
            try:
                with file:
                    reports = bash.read_reports(file, reports_offset)
            except OSError as error:
                log.warning("A command's directory and exports were lost: %s.", error.strerror)
                reports = []
            # Only what this command changed, so that it doesn't undo one that ran beside it.
            if len(reports) > 1:
                before, after = reports[0], reports[-1]
                if (after.directory, after.previous_directory) != started_in:
                    state.directory = after.directory
                    state.previous_directory = after.previous_directory
                if after.exports != before.exports:
                    state.exports = after.exports
            groups = {*self._groups_with_jobs, command.pid}
            self._groups_with_jobs = {group for group in groups if signal_group(group, 0)}
            if command.pid in self._groups_with_jobs:
                watch(command.pid, "exited")
            for group in groups - self._groups_with_jobs:
                watch(group, None)

        self._started += 1
        self._may_have_processes = True
        tag = f"{self._tag}.{self._started}."
        try:
            reports_offset = bash.write_scripts(file, restore, script)
            command = Command(
                self._place.wrap([self._bash, *bash.ARGUMENTS]),
                stdin=file,
                tag=tag,
                place=self._place,
                timeout_seconds=timeout_ms / 1000,
                on_exit=on_exit,
                on_released=self._commands.discard,
            )
        except BaseException:
            file.close()
            raise
        self._commands.add(command)
        return command


class Shells:
    """One server's shells."""

    def __init__(self, disk: Disk, *, isolate: bool, unconfined: bool = False) -> None:
        self._disk = disk
        self._unconfined = unconfined
        # Derived, so that a data directory's next start knows its predecessor's commands.
        self._tag = ids.derived("server", os.fspath(disk.root))
        self._bubblewrap = Bubblewrap(disk.root, disk.scratch) if isolate else None

    def open(self, session_name: str, folder: Path, secrets: SecretsFile) -> Shell:
        paths = folder.absolute(), secrets.path.absolute()
        if self._bubblewrap:
            place: ShellHost = Jail(self._bubblewrap, session_name, *paths)
        else:
            place = ShellHost(*paths) if self._unconfined else confined(*paths, self._disk.root)
        return Shell(session_name, place, secrets, self._disk, new_tag(self._tag))

    def stop_strays(self) -> None:
        """Kills what an earlier server on this root left running, if its watcher didn't."""
        kill_family([self._tag], any_age=True)

    def stop(self, shells: Iterable[Shell]) -> None:
        """Kills their commands and background jobs. The shells stay usable."""
        used = [shell for shell in shells if shell._may_have_processes]
        if not used:
            return
        commands = [command for shell in used for command in shell._commands]
        running = [command for command in commands if command.running]
        for command in running:
            command.killed = True
        kill_family(
            [shell._tag for shell in used],
            [command.pid for command in running],
            [group for shell in used for group in shell._groups_with_jobs],
        )
        for command in commands:
            command.release()
        for shell in used:
            shell._may_have_processes = False
            while shell._groups_with_jobs:
                watch(shell._groups_with_jobs.pop(), None)
            discard_tags(shell._tag)

    def close(self, shell: Shell) -> None:
        """Frees what a stopped shell holds, when its session has ended."""
        shell._place.close()


def _find_bash() -> str:
    if path := shutil.which("bash"):
        return path
    raise Problem("feature-disabled", "The server found no `bash` on its PATH. Install bash.")
