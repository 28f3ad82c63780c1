"""Landlock, with which a Linux thread limits file access for itself and the processes it starts."""

import ctypes
import errno
import os
import struct
import weakref
from collections.abc import Iterable
from functools import cache

# System calls, which have the same numbers on every current architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = 1
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
CHANGE_FOLDER = 0b1_1111_1111 << 4  # make or remove an entry of any type
MOVE = 1 << 13  # rename or link between folders, which is refused unless a rule allows it
TRUNCATE = 1 << 14
_SCOPE_SIGNAL = 1 << 1
SIGNALS_SINCE = 6  # the version in Linux 6.12


class Unavailable(Exception):
    """Landlock doesn't work on this machine. The message gives the cause."""


_CAUSES = {
    errno.ENOSYS: "this kernel has no Landlock (it needs Linux 5.13 or later)",
    errno.EOPNOTSUPP: "Landlock is turned off in this kernel",
    errno.EPERM: "this container or service forbids Landlock",
    errno.E2BIG: "the server already runs under too many Landlock rulesets",
}


class Ruleset:
    """Denies these rights, if the kernel knows them, except where `allow` grants them.

    With `own_signals_only`, a process can signal only those that share this restriction.
    """

    def __init__(self, rights: int, *, own_signals_only: bool = False) -> None:
        self._rights = rights & ~{1: MOVE | TRUNCATE, 2: TRUNCATE}.get(version(), 0)
        scope = _SCOPE_SIGNAL if own_signals_only and version() >= SIGNALS_SINCE else 0
        fields = struct.pack("=QQQ", self._rights, 0, scope)
        self._descriptor = _call(_CREATE_RULESET, fields, len(fields), 0)
        self.close = weakref.finalize(self, os.close, self._descriptor)

    def allow(self, rights: int, paths: Iterable[str]) -> None:
        """A folder's rule covers everything in it. A link's rule doesn't cover its target."""
        if not (rights := rights & self._rights):
            return
        for path in paths:
            try:
                target = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            except (FileNotFoundError, PermissionError):
                continue
            try:
                rule = struct.pack("=Qi", rights, target)
                _call(_ADD_RULE, self._descriptor, _PATH_BENEATH, rule, 0)
            finally:
                os.close(target)

    def restrict_thread(self) -> None:
        """This can't be undone, so the calling thread must be fit to throw away."""
        _checked(_libc().prctl(*map(ctypes.c_long, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))))
        _call(_RESTRICT_SELF, self._descriptor, 0)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@cache
def version() -> int:
    return _call(_CREATE_RULESET, 0, 0, _GET_VERSION)


def _call(*arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return _checked(_libc().syscall(*words))


def _checked(result: int) -> int:
    if result >= 0:
        return result
    number = ctypes.get_errno()
    if number in _CAUSES:
        raise Unavailable(_CAUSES[number])
    raise OSError(number, os.strerror(number))
