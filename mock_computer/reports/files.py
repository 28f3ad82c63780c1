"""The reports that go to files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from mock_computer.hosting.errors import HostingError
from mock_computer.reports.events import Event, ReportReady
from mock_computer.reports.junit import write_junit
from mock_computer.reports.model import Report
from mock_computer.reports.page import write_page


class FileReport:
    def __init__(self, kind: str, path: Path) -> None:
        """`kind` is `json`, `junit` or `html`. A path that can't be written fails at once."""
        self._write = {"json": _write_json, "junit": write_junit, "html": write_page}[kind]
        self._path = path
        # An earlier run's report must not pass for this one's, if this one ends without any.
        with writing(path):
            if path.is_file() and not path.is_symlink():
                path.unlink()

    def __call__(self, event: Event) -> None:
        if isinstance(event, ReportReady):
            with writing(self._path) as file:
                self._write(file, event.report)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8", errors="replace") as file:
            yield file
    except OSError as error:
        raise HostingError(f"Can't write {path}: {error.strerror}.") from None


def _write_json(file: TextIO, report: Report) -> None:
    verdict = {"status": report.status, "summary": report.summary}
    limits = {"remarks": report.remarks, "problems": report.problems}
    json.dump({**verdict, **limits, **report.json()}, file, indent=2)
    file.write("\n")
