"""Fails the file and process operations of a server that runs on a thread of this process."""

import _pyio
import builtins
import errno
import io
import os
import stat
import subprocess
import sys
import threading
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

import mock_computer
from mock_computer.runtime import disk

PACKAGE = str(Path(mock_computer.__file__).parent)
ERRORS = {
    errno.EMFILE: ("open", "pipe", "listdir", "scandir"),
    errno.ENOSPC: ("mkdir", "replace", "link", "symlink", "write"),
    errno.EIO: ("read", "pread", "stat", "fstat", "unlink", "rmdir"),
    errno.EROFS: ("chmod", "fchmod", "chown", "fchown"),
}
REASONS = tuple(os.strerror(number) for number in (*ERRORS, errno.EAGAIN))
ROUNDS_OF_A_LOOP = 2
LOADED_BY_THEN = {
    "mock_computer.scenario.language.document"
}  # wherever it is imported by its full name


class Failure:
    """Strikes the operation at `position`, and if `lasting` all later ones too."""

    def __init__(self, position, lasting):
        self.struck = None  # where, once it has
        self._left, self._lasting = position, lasting
        self._seen = Counter()

    def strikes(self, name):
        if not (places := _places()):
            return False
        if self.struck:
            return self._lasting
        self._seen[name, places] += 1
        if self._seen[name, places] > ROUNDS_OF_A_LOOP:
            return False
        self._left -= 1
        if self._left < 0:
            self.struck = f"{name} at {' < '.join(places[:3])}"
        return bool(self.struck)


def _places():
    """The server's own frames that led here. None in the test's thread."""
    if threading.current_thread() is threading.main_thread():
        return ()
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_stack(sys._getframe())]
    if any("genericpath" in file for file, _ in frames):
        return ()  # `os.path.exists` and its like answer no to any error, by design
    return tuple(
        f"{file[len(PACKAGE) + 1 :]}:{n}" for file, n in frames if file.startswith(PACKAGE)
    )


@contextmanager
def failing(position, *, lasting):
    failure = Failure(position, lasting)
    fstat, real_open = os.fstat, io.open

    def is_file(descriptor, *_):  # a pipe has no disk to fail it
        return stat.S_ISREG(fstat(descriptor).st_mode)

    def fail(owner, name, error, when=lambda *_: True):
        real = getattr(owner, name)

        def fallible(*arguments, **options):
            if when(*arguments) and failure.strikes(name):
                raise OSError(error, os.strerror(error)) if isinstance(error, int) else error
            return real(*arguments, **options)

        patch.setattr(owner, name, fallible)

    def called_by_the_server(*_):
        return sys._getframe(2).f_code.co_filename.startswith(PACKAGE)

    def may_be_first_import(name, *arguments):
        loaded = arguments[2:3] == ([],) or name in LOADED_BY_THEN  # C code passes a list
        return not loaded and sys._getframe(2).f_code.co_filename.startswith(PACKAGE)

    def open_through_os(*arguments, **options):
        return (_pyio.open if _places() else real_open)(*arguments, **options)

    def write_half(descriptor, data, write=os.write):
        short = len(data) > 1 and is_file(descriptor) and failure.strikes("short write")
        return write(descriptor, data[: len(data) // 2] if short else data)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "write", write_half)
        for number, names in ERRORS.items():
            for name in names:
                fail(os, name, number, *[is_file] * (name in ("read", "write")))
        patch.setattr(io, "open", open_through_os)
        patch.setattr(builtins, "open", open_through_os)
        fail(subprocess.Popen, "_execute_child", errno.EAGAIN)
        fail(threading.Thread, "start", RuntimeError("can't start"), called_by_the_server)
        # These two read files, but only the first time in a process.
        fail(builtins, "__import__", errno.EMFILE, may_be_first_import)
        fail(disk, "_known_types", errno.EMFILE)
        yield failure
