"""Makes a new bash for each command behave like one lasting shell.

Bash gets a nameless file as its standard input. It reads two NUL-terminated scripts from it: one
that restores the directory and the exports, and the command. It appends its state to the same file
before and after the command, so neither a command's size nor what it prints can get in the way.
"""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO

from mock_computer.runtime.processes import TAG_VARIABLE

MAX_REPORT_BYTES = 16 * 1024 * 1024

_FILE = 251  # far from the descriptors that scripts use, and under macOS's limit of 256
_NOT_CARRIED = f"PWD OLDPWD {TAG_VARIABLE}"
# `builtin`, because the command may have defined functions with these names.
_REPORT = (
    f"builtin pwd >&{_FILE}; builtin printf '\\0%s\\0' \"${{OLDPWD-}}\" >&{_FILE}; "
    f"builtin export -n {_NOT_CARRIED}; builtin export -p >&{_FILE}; "
    f"builtin printf '\\0' >&{_FILE}; builtin export {_NOT_CARRIED}"
)
# It keeps the exit code in $1, and stays out of the output of `set -x`.
_FINAL_REPORT = (
    f"{{ builtin set +evx -- \"$?\"; builtin trap '' XFSZ; {_REPORT}; }} >/dev/null 2>&1"
)
# One line, so that bash's messages count lines from the start of the command. It reports both in
# a trap and at the end, because a command may call `exit` or set a trap of its own.
_DRIVER = "; ".join(
    [
        "IFS= read -rd '' __restore",
        "IFS= read -rd '' __command",
        f"exec {_FILE}<&0 </dev/null",
        '{ eval "$__restore"; unset __restore; ' + _REPORT + "; } 2>/dev/null",
        f"trap {shlex.quote(_FINAL_REPORT)} EXIT",
        'eval "$__command"',
        _FINAL_REPORT,
        'builtin exit "$1"',
    ]
)
ARGUMENTS = ("--norc", "-c", _DRIVER, "bash")


def export_script(variables: Mapping[str, str]) -> str:
    return "".join(
        f"export {shlex.quote(f'{name}={value}')}\n" for name, value in variables.items()
    )


def source_script(path: str) -> str:
    return f"source {shlex.quote(path)}\n"


@dataclass(slots=True)
class State:
    """What carries over from one command to the next."""

    directory: str
    previous_directory: str  # for `cd -`
    exports: str  # a script, as `export -p` prints it

    def restore_script(self, fallback_directory: str) -> str:
        previous = shlex.quote(self.previous_directory)
        return (
            f"cd {shlex.quote(self.directory)} || cd {shlex.quote(fallback_directory)}\n"
            + (f"OLDPWD={previous}\n" if self.previous_directory else "unset OLDPWD\n")
            + self.exports
        )


def write_scripts(file: IO[bytes], restore: str, command: str) -> int:
    """Returns the offset at which bash's reports will begin."""
    file.write(os.fsencode(restore) + b"\0" + command.encode() + b"\0")
    end = file.tell()
    file.seek(0)
    return end


def read_reports(file: IO[bytes], offset: int) -> list[State]:
    """The state before the command, then any later ones. A bash that was killed made fewer."""
    size = min(os.fstat(file.fileno()).st_size - offset, MAX_REPORT_BYTES)
    fields = os.fsdecode(os.pread(file.fileno(), max(size, 0), offset)).split("\0")[:-1]
    return [
        State(directory.removesuffix("\n"), previous, exports)
        for directory, previous, exports in zip(
            fields[::3], fields[1::3], fields[2::3], strict=False
        )
    ]
