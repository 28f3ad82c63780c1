"""A server whose whole state a test can compare before and after a failure."""

import re
import shutil
from contextlib import contextmanager

from mock_computer.domain.signals import Signal
from mock_computer.runtime.data_folder import DATABASE
from tests.support import Session, ok
from tests.support.stored_state import load, state_of

BEFORE_A_CHANGE = ("session_opening", "secrets_adding")
# Whether the session's user owns everything matters under `--isolate`.
LOOK_AROUND = """. "$SESSION_SECRETS"; echo "$KEY $MORE ${PWD##*/}"; cat ~/runs 2>/dev/null
cd ~/..; find . ! -type l ! -writable"""


def without_random_ids(value):
    return re.sub(r"[0-9a-f]{12,}", "#", repr(value))


class Observed:
    """A server on a thread, with a view of all its state."""

    def __init__(self, server, data_dir):
        self.server, self.data_dir = server, data_dir
        services = server._server._started.result().services
        self.world, self.disk = services.machine.world, services.machine.disk
        self.removals = services.machine._removals
        self.signals = []
        for name, signal in vars(self.world).items():
            if isinstance(signal, Signal) and name not in BEFORE_A_CHANGE:
                signal.connect(lambda *_, name=name: self.signals.append(name))

    @contextmanager
    def scene(self, case):
        project = self.server.project(clock="manual")
        try:
            session = Session(project)
            call = case(session)
            self.signals.clear()
            yield session, call
        finally:
            for name in self.world.projects.keys() - {"default"}:
                ok(project.http.delete(f"/__mock/projects/{name}"))
            project.http.close()

    def state(self, session, shell):
        """Records, events, signals, secrets and bytes, and what a command sees."""
        parts = [*state_of(self.world).items(), list(self.signals)]
        for sandbox in self.world.sandboxes.values():
            kept = [*sandbox.orphans.values(), *sandbox.computer.store.objects.values()]
            for live in sandbox.sessions.values():
                kept += live.artifacts.values()
                folder = self.disk.session_folder(sandbox, live.id)
                files = [path for path in folder.rglob("*") if path.is_file()]
                parts += [(str(path.relative_to(folder)), path.read_bytes()) for path in files]
                parts.append((live.name, live.secrets.values))
            parts += [self.disk.file_of(record).read_bytes() for record in kept]
        if shell and session.http.post(f"{session.root}/focus").is_success:
            if self.world.tokens[session.token].terminal_lost:
                ok(session.http.post(f"{session.root}/terminal/recreate"))
            parts.append(session.sh(f"({LOOK_AROUND})"))
        return sorted(map(without_random_ids, parts))

    def check_stored(self, copy):
        if self.data_dir:
            shutil.rmtree(copy, ignore_errors=True)
            copy.mkdir()
            for name in (DATABASE, f"{DATABASE}-wal"):
                shutil.copy(self.data_dir / name, copy)
            assert state_of(load(copy)) == state_of(self.world)
