"""Where a session's commands run: on the host as it is, or in a bubblewrap jail."""

import os
import random
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL, PIPE
from threading import Thread

from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.runtime.disk import remove_tree

SESSIONS = "/var/lib/sandbox/sessions"
SECRETS_FILE = "/var/lib/sandbox/secrets"
# Above the ids that hosts give to people, and within the 65,536 that a container may be limited to.
USER_IDS = range(20_000, 60_000)
CHECK_SECONDS = 10
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PRIVATE_PARTS = ("tmp", "shm", "passwd", "group")


class IsolationError(Exception):
    """Sessions can't be isolated on this machine. The message is one line that says why."""


class ShellHost:
    """No isolation: commands run as the server's user and see what it sees."""

    def __init__(self, folder: Path, secrets_file: Path) -> None:
        self.folder = folder
        self.secrets_file = secrets_file
        self.visible_folder = str(folder)
        self.visible_secrets_file = str(secrets_file)

    @property
    def owner(self) -> int | None:
        """The host's id for the user of the commands, if that isn't the server's user."""
        return None

    def wrap(self, arguments: Sequence[str]) -> Sequence[str]:
        return arguments

    def start_thread(self, thread: Thread) -> None:
        """Starts the short-lived thread that starts a command and waits for it."""
        thread.start()

    def restrict_thread(self) -> None:
        """Runs in that thread, before it starts the command."""

    def can_enter(self, directory: str) -> bool:
        return os.access(f"{directory}/.", os.X_OK)

    def hand_over(self, path: Path) -> None:
        pass

    def close(self) -> None:
        pass


class Bubblewrap:
    """What the jails of one server share."""

    def __init__(self, root: Path, scratch: Path) -> None:
        import pwd

        self.root = root.resolve()
        self.scratch = scratch
        self.jails: dict[Path, set[Jail]] = {}  # by the folder of their sandbox
        self.free_users = list(set(USER_IDS) - {user.pw_uid for user in pwd.getpwall()})
        self.program = _find("bwrap", "bubblewrap")
        # In a user namespace root would still be root on the host, so it changes to a real user.
        self.setpriv = _find("setpriv", "util-linux") if os.geteuid() == 0 else None
        self.nsenter = self.setpriv and shutil.which("nsenter")
        self._check()

    def take_user_id(self) -> int:
        """At random, so that two servers on one host are unlikely to share one."""
        if not self.free_users:
            raise Problem("session-limit", "Every user id is taken. Destroy a session first.")
        return self.free_users.pop(random.randrange(len(self.free_users)))

    def _check(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.scratch) as sandbox:
            folder = Path(sandbox, "check")
            folder.mkdir()
            (folder / "secrets").touch()
            jail = Jail(self, "check", folder, folder / "secrets")
            try:
                complaint = jail.try_to_enter(jail.visible_folder)
            except OSError as error:
                complaint = str(error)
            finally:
                jail.close()
        if complaint:
            complaint += _remedy()
            raise IsolationError(f"--isolate needs bubblewrap, which fails here: {complaint}")


class _KeptMounts:
    """A jail's mount namespace. Root can enter it much faster than bubblewrap can make it."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._made_from: object = None
        self.close: Callable[[], object] = lambda: None

    def of(self, bubblewrap: list[str], mounted: list[Path]) -> str | None:
        """Its path. None if it can't be made, and then bubblewrap itself will say why."""
        with suppress(OSError, ValueError):
            made_from = bubblewrap, [path.stat().st_ino for path in mounted]
            if made_from != self._made_from:
                self._make(bubblewrap)
                self._made_from = made_from
            return f"/proc/{os.getpid()}/fd/{self._descriptor}"
        return None

    def _make(self, bubblewrap: list[str]) -> None:
        arguments = [*bubblewrap, "/bin/sh", "-c", "echo $$; read _"]
        with subprocess.Popen(arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env={}) as inside:
            assert inside.stdout
            made = os.open(f"/proc/{int(inside.stdout.readline())}/ns/mnt", os.O_RDONLY)
        if self._descriptor is None:
            self._descriptor, self.close = made, weakref.finalize(self, os.close, made)
        else:  # under the same number, which a command that is starting may yet look for
            os.dup2(made, self._descriptor, inheritable=False)
            os.close(made)


class Jail(ShellHost):
    """A session's own user, directory and /tmp on a read-only host. Process ids are the host's."""

    def __init__(self, bubblewrap: Bubblewrap, name: str, folder: Path, secrets_file: Path) -> None:
        super().__init__(folder, secrets_file)
        self.visible_folder = f"{SESSIONS}/{name}"
        self.visible_secrets_file = SECRETS_FILE
        self._bubblewrap = bubblewrap
        self._user: int | None = None
        self._private: Path | None = None
        self._kept = _KeptMounts()
        self._neighbourhood = bubblewrap.jails.setdefault(folder.parent, set())
        self._neighbourhood.add(self)

    @property
    def owner(self) -> int | None:
        return self._user if self._bubblewrap.setpriv else None

    def wrap(self, arguments: Sequence[str]) -> Sequence[str]:
        private = self._private
        if not (private and all((private / name).exists() for name in _PRIVATE_PARTS)):
            private = self._move_in()
        user, setpriv = str(self._user), self._bubblewrap.setpriv
        if setpriv:
            become = ["--", setpriv, "--reuid", user, "--regid", user, "--clear-groups"]
            become += ["--inh-caps=-all", "--no-new-privs", "--"]
        else:
            become = ["--unshare-user", "--uid", user, "--gid", user, "--"]
        enter = [self._bubblewrap.program, *self._mounts(private)]
        if nsenter := self._bubblewrap.nsenter:
            mounted = [self.folder, self.secrets_file, Path("/etc/passwd"), Path("/etc/group")]
            if namespace := self._kept.of(enter, mounted + [private / p for p in _PRIVATE_PARTS]):
                enter = [nsenter, f"--mount={namespace}"]
        return [*enter, *become, *arguments]

    def can_enter(self, directory: str) -> bool:
        return not self.try_to_enter(directory)

    def try_to_enter(self, directory: str) -> str:
        """What went wrong, if anything. Only a process inside sees paths as a command does."""
        arguments = self.wrap(["/bin/sh", "-c", 'cd "$0"', directory])
        try:
            done = subprocess.run(
                arguments,
                stdin=DEVNULL,
                capture_output=True,
                cwd="/",
                env={},
                timeout=CHECK_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return "it hangs"
        complaint = " ".join(done.stderr.decode(errors="replace").split())
        return (complaint or f"exit status {done.returncode}") if done.returncode else ""

    def hand_over(self, path: Path) -> None:
        if self.owner is not None:  # until there is one, `_move_in` is still to come
            os.chown(path, self.owner, self.owner, follow_symlinks=False)

    def close(self) -> None:
        self._kept.close()
        self._neighbourhood.remove(self)
        if not self._neighbourhood:
            del self._bubblewrap.jails[self.folder.parent]
        if self._user:
            self._bubblewrap.free_users.append(self._user)
        if self._private:
            remove_tree(self._private)

    def _mounts(self, private: Path) -> list[str]:
        mounts = ["--ro-bind", "/", "/", "--dev", "/dev", *self._var_lib]
        # Before /tmp, which may hold the root and would then cover this too.
        root = str(self._bubblewrap.root)
        mounts += ["--tmpfs", root, "--remount-ro", root]
        mounts += ["--bind", f"{private}/tmp", "/tmp", "--bind", f"{private}/shm", "/dev/shm"]
        if Path("/var/tmp").is_dir() and not Path("/var/tmp").is_symlink():
            mounts += ["--bind", f"{private}/tmp", "/var/tmp"]  # it holds other servers' files
        for name in ("passwd", "group"):
            mounts += ["--ro-bind", f"{private}/{name}", f"/etc/{name}"]
        mounts += ["--dir", "/var/lib/sandbox", "--dir", SESSIONS]
        for neighbour in self._neighbourhood - {self}:  # an empty stand-in that nobody may enter
            mounts += ["--perms", "0000", "--dir", neighbour.visible_folder]
        mounts += ["--bind", str(self.folder), self.visible_folder]
        mounts += ["--ro-bind", str(self.secrets_file), SECRETS_FILE]
        return [*mounts, "--remount-ro", "/var/lib"]

    @cached_property
    def _var_lib(self) -> list[str]:
        """A copy of /var/lib made of mounts, since `sandbox` can't be added to a read-only one."""
        mounts = ["--tmpfs", "/var/lib"]
        for entry in Path("/var/lib").iterdir():
            if entry.name == "sandbox":
                continue
            if entry.is_symlink():
                mounts += ["--symlink", str(entry.readlink()), str(entry)]
            else:
                mounts += ["--ro-bind-try", str(entry), str(entry)]
        return mounts

    def _move_in(self) -> Path:
        """Takes a user, and makes what lasts between commands, or what a cleaner took of it."""
        self._user = self._user or self._bubblewrap.take_user_id()
        private = self._private or self._bubblewrap.scratch / ids.random("jail-", 8)
        try:
            self._fill(private, self._user)
        except OSError:
            remove_tree(private)
            raise
        self._private = private
        return private

    def _fill(self, private: Path, user: int) -> None:
        private.mkdir(mode=0o700, exist_ok=True)
        for name in ("tmp", "shm"):
            (private / name).mkdir(exist_ok=True)
            self.hand_over(private / name)
        # Programs such as ssh refuse to run for a user who has no name.
        accounts = {
            "passwd": f"session:x:{user}:{user}::{self.visible_folder}/home:/bin/bash\n",
            "group": f"session:x:{user}:\n",
        }
        for name, line in accounts.items():
            (private / name).write_bytes(line.encode() + Path("/etc", name).read_bytes())
            (private / name).chmod(0o644)
        if self.owner is not None:
            for path in (self.secrets_file, self.folder, *self.folder.rglob("*")):
                self.hand_over(path)


def _remedy() -> str:
    with suppress(OSError):
        if os.geteuid() != 0 and APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                ". AppArmor restricts user namespaces, as on Ubuntu 24.04. Allow them with "
                f"`sudo sysctl kernel.{APPARMOR_SWITCH.name}=0`, or give bwrap a profile with "
                "`userns`."
            )
    return ""


def _find(program: str, package: str) -> str:
    if path := shutil.which(program):
        return path
    raise IsolationError(f"--isolate needs Linux and `{program}` on PATH. Install {package}.")
