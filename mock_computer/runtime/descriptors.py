"""Prepares the file descriptors of the process: the standard streams, and the limit."""

import os
from contextlib import suppress

_STDERR = 2
_OPEN_FILES = 65536


def fill_standard_streams() -> None:
    """A socket or a file would take a closed one's number, and get the log or abort libuv."""
    with suppress(OSError):
        while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STDERR:
            os.set_inheritable(descriptor, True)
        os.close(descriptor)


def raise_open_file_limit() -> None:
    """At the usual 1,024, streams are reset without a word."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_OPEN_FILES, 10240):  # macOS may refuse more than the latter
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return
