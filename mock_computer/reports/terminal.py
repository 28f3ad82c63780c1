"""The report on a terminal or in a CI log: progress on stderr, and the result on stdout."""

import sys
from collections.abc import Iterator
from time import monotonic

from mock_computer.reports.events import Event, Found, Notice, Progress, ReportReady
from mock_computer.reports.model import Report
from mock_computer.wording import counted, duration, printable, wrapped

_SECONDS_BETWEEN_LINES = 15  # in a log
_SECONDS_BETWEEN_REDRAWS = 0.2  # on a terminal
_REASONS_SHOWN = 8
_ERASE_LINE = "\r\x1b[K"


class Terminal:
    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._began: float | None = None
        self._shown = 0.0

    def __call__(self, event: Event) -> None:
        match event:
            case Progress(done, total):
                self._show_progress(done, total)
            case Notice(text, is_result):
                self._print(text, is_result=is_result)
            case Found(finding):
                place = "" if finding.operation == "*" else f" at {finding.operation}"
                self._print(printable(f"Found {finding.name}{place}: {finding.message}"))
            case ReportReady(report):
                self._print("\n".join(["", *lines(report)]), is_result=True)

    def _print(self, text: str, *, is_result: bool = False) -> None:
        if self._is_live:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
        print(text, file=sys.stdout if is_result else sys.stderr, flush=True)

    def _show_progress(self, done: int, total: int) -> None:
        now = monotonic()
        if self._began is None:
            self._began = self._shown = now
        pause = _SECONDS_BETWEEN_REDRAWS if self._is_live else _SECONDS_BETWEEN_LINES
        if now - self._shown < pause:
            return
        self._shown, spent = now, now - self._began
        line = f"{done} of {total} cases in {duration(spent)}"
        if 0 < done < total:
            line += f", about {duration(spent * (total - done) / done)} left"
        start, end = (_ERASE_LINE, "") if self._is_live else ("", "\n")
        print(start + line, end=end, file=sys.stderr, flush=True)


def lines(report: Report) -> Iterator[str]:
    for finding in report.by_cause():
        yield from (finding.text, "")
    for outcome, groups in report.by_reason().items():
        yield f"{outcome.heading}:"
        for reason, cases in groups[:_REASONS_SHOWN]:
            example = f"{counted(len(cases), 'case')}, such as {cases[0].id}"
            yield printable(f"  {example if len(cases) > 1 else cases[0].id}")
            for paragraph in reason.split("\n"):
                yield from map(printable, wrapped(paragraph, "  "))
        if (more := len(groups) - _REASONS_SHOWN) > 0:
            yield f"  And {counted(more, 'other reason')}. The --html and --json reports list all."
        yield ""
    for remark in (*report.remarks, *report.problems):
        yield from map(printable, remark.split("\n"))
    yield report.summary
