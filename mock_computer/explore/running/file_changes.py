"""Notes which working files each `exec` changed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from mock_computer.history.entries import CommandEntry, SessionEntry
from mock_computer.history.recorder import Recorder
from mock_computer.history.requests import RequestEntry
from mock_computer.runtime.disk import Disk

FileStates = dict[str, tuple[int, str]]
_MOST_BYTES_READ = 8 * 1024 * 1024  # beyond that, files go by their size


class FileChanges:
    def __init__(self, disk: Disk, recorder: Recorder) -> None:
        self._disk = disk
        self._recorder = recorder
        self._before: dict[RequestEntry, FileStates] = {}
        recorder.command_ended.connect(self._command_ended)

    def request_read(self, request: RequestEntry) -> None:
        if request.operation == "exec":
            self._before[request] = self._states(request.session)

    def _command_ended(self, command: CommandEntry) -> None:
        before = self._before.pop(command.request, {})
        command.changed_files = dict(self._states(command.request.session).items() - before.items())

    def _states(self, entry: SessionEntry | None) -> FileStates:
        session = next((s for s, known in self._recorder.sessions.items() if known is entry), None)
        if session is None:
            return {}
        root = self._disk.session_folder(session.parent, session.id) / "files"
        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        states, room = {}, _MOST_BYTES_READ
        for path in sorted(paths):
            with suppress(OSError):  # a command may be removing it
                if path.is_file() and not path.is_symlink():
                    size = path.stat().st_size
                    content = path.read_bytes() if size <= room else b""
                    room -= len(content)
                    states[str(path.relative_to(root))] = size, hashlib.sha256(content).hexdigest()
        return states
