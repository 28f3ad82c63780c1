"""Everything that a pytest test prints. `explore` needs it to tell whether a failure was reported.

pytest's own report lacks what `-s` lets through, what `capsys` or a subtest takes, what goes to a
replaced `sys.stdout`, and what a child process writes to a pipe. This module runs only under
`explore`, and it leaves the output where the test expects it.
"""

import atexit
import builtins
import os
import posix
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import IO, Any

import pytest

_LONGEST_STDOUT = 4 * 1024 * 1024
_STDERR_KEPT = 1024 * 1024
_STDOUT, _STDERR = 1, 2
_STREAMS = {"stdout": _STDOUT, "stderr": _STDERR}


class OutputRecorder:
    """Records one test, through its setup, call and teardown."""

    def __init__(self, config: pytest.Config) -> None:
        self._pytest_has_descriptors = config.getoption("capture", "no") == "fd"
        self._pytest_tees = config.getoption("capture", "no") == "tee-sys"
        self._texts: dict[int, list[str]] = {_STDOUT: [], _STDERR: []}
        self._hidden: str | None = None
        self._unread_children: set[subprocess.Popen[Any]] = set()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """One phase of the test. Between phases, pytest prints its own progress."""
        with ExitStack() as stack:
            if not self._pytest_has_descriptors:
                for descriptor in self._texts:
                    stack.enter_context(self._copying(descriptor))
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            self._watch_capture_fixtures(patch)
            self._watch_children(patch)
            stack.enter_context(self._watching_replacements())
            yield

    def fields(self, report: pytest.TestReport) -> dict[str, str | None]:
        """For a TestReport. `report` is the teardown's, which has the output of all phases."""
        if not self._pytest_tees:  # or the descriptors have had it too
            self._add(report.capstdout, report.capstderr)
        # Under pytest `logging.basicConfig` does nothing, so a client's log ends up only here.
        self._add(None, report.caplog)
        stdout, stderr = ("".join(texts) for texts in self._texts.values())
        if self._unread_children:
            self._hide(
                "The test redirects the stdout of a child process.",
                "Use `subprocess.run` with `capture_output=True`, or leave stdout alone.",
            )
        if len(stdout) > _LONGEST_STDOUT:
            self._hide(f"The test prints more than {_LONGEST_STDOUT >> 20} MiB.", "Print less.")
        return {
            "output": None if self._hidden else stdout,
            "output_hidden": self._hidden,
            "stderr": stderr[-_STDERR_KEPT:],
        }

    def _add(self, stdout: str | bytes | None, stderr: str | bytes | None) -> None:
        for texts, text in zip(self._texts.values(), (stdout, stderr), strict=True):
            if text:
                texts.append(text.decode(errors="replace") if isinstance(text, bytes) else text)

    def _add_to(self, descriptor: int, text: str | bytes) -> None:
        self._add(*((text, None) if descriptor == _STDOUT else (None, text)))

    def _hide(self, cause: str, remedy: str) -> None:
        self._hidden = self._hidden or f"{cause} {remedy}"

    @contextmanager
    def _copying(self, descriptor: int) -> Iterator[None]:
        """The text is passed on when the phase ends. pyfakefs patches `os`, but not `posix`."""
        copy, original = _spare_file(descriptor).fileno(), posix.dup(descriptor)
        _flush()
        posix.dup2(copy, descriptor)
        try:
            yield
        finally:
            _flush()
            posix.dup2(original, descriptor)
            posix.close(original)
            written = posix.pread(copy, posix.lseek(copy, 0, os.SEEK_END), 0)
            posix.ftruncate(copy, 0)
            posix.lseek(copy, 0, os.SEEK_SET)
            self._add_to(descriptor, written)
            while written:
                written = written[posix.write(descriptor, written) :]

    def _watch_capture_fixtures(self, patch: pytest.MonkeyPatch) -> None:
        read = pytest.CaptureFixture.readouterr

        def readouterr(fixture: pytest.CaptureFixture[Any]) -> Any:
            taken = read(fixture)
            if fixture.request.fixturename != "capteesys":  # which passes the text on
                self._add(*taken)
            return taken

        patch.setattr(pytest.CaptureFixture, "readouterr", readouterr)

    def _watch_children(self, patch: pytest.MonkeyPatch) -> None:
        popen = subprocess.Popen
        if not isinstance(popen, type):  # a fixture has replaced it
            return
        start, communicate = popen.__init__, popen.communicate

        def started(child: subprocess.Popen[Any], *values: Any, **options: Any) -> None:
            start(child, *values, **options)
            if options.get("stdout") not in (None, _STDOUT, sys.stdout):
                self._unread_children.add(child)

        def communicated(child: subprocess.Popen[Any], *values: Any, **options: Any) -> Any:
            stdout, stderr = communicate(child, *values, **options)
            self._add(stdout, stderr)
            if stdout is not None:
                self._unread_children.discard(child)
            return stdout, stderr

        patch.setattr(popen, "__init__", started)
        patch.setattr(popen, "communicate", communicated)

    @contextmanager
    def _watching_replacements(self) -> Iterator[None]:
        """`redirect_stdout`, click's CliRunner and `mock.patch` all assign to a module."""
        recorder, originals = self, (sys.stdout, sys.stderr)

        class Watched(ModuleType):
            def __setattr__(self, name: str, value: object) -> None:
                if self is sys and name in _STREAMS and getattr(sys, name) not in originals:
                    recorder._read_stream(name, replacement=value)
                elif self is builtins and name == "print":
                    recorder._hide("The test replaces `print`.", "Use the `capsys` fixture.")
                super().__setattr__(name, value)

        sys.__class__ = builtins.__class__ = Watched
        try:
            yield
        finally:
            sys.__class__ = builtins.__class__ = ModuleType

    def _read_stream(self, name: str, replacement: object) -> None:
        """Reads a stream at the moment when it is swapped out."""
        stream = getattr(sys, name)
        if stream is replacement or type(stream).__module__.startswith("_pytest."):
            return
        with suppress(AttributeError, OSError, TypeError, ValueError):
            stream.flush()
            if isinstance(text := getattr(stream, "buffer", stream).getvalue(), str | bytes):
                self._add_to(_STREAMS[name], text)
                return
        with suppress(AttributeError, OSError, TypeError, ValueError):
            descriptor = stream.fileno()  # a wrapper, such as a progress bar's, passes text on
            if type(descriptor) is int and os.path.sameopenfile(descriptor, _STREAMS[name]):
                return
        if name == "stdout":
            self._hide("The test replaces `sys.stdout`.", "Use `capsys` or an `io.StringIO`.")


@cache
def _spare_file(descriptor: int) -> IO[bytes]:
    """One for each stream. The first test's setup opens it, before any fixture patches `open`."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    atexit.register(file.close)
    return file


def _flush() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream:
            stream.flush()
