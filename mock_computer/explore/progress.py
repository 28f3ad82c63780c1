"""What a person sees on stderr while the search goes on."""

import asyncio
import sys
from time import monotonic

from mock_computer.explore.results import Story
from mock_computer.explore.search import Search
from mock_computer.wording import printable

_SECONDS_BETWEEN_LINES = 10  # in a log
_SECONDS_BETWEEN_REDRAWS = 0.2  # on a terminal


def clear_line() -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def announce(harm: str, operation: str, story: Story) -> None:
    clear_line()
    line = f"Found {harm} at {operation}: {story.message}"
    print(printable(line), file=sys.stderr, flush=True)


async def show(search: Search, began: float) -> None:
    on_terminal = sys.stderr.isatty()
    try:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_REDRAWS if on_terminal else _SECONDS_BETWEEN_LINES)
            done = len(search.results)
            line = f"{done} of {done + len(search.pending)} cases in {monotonic() - began:.0f} s"
            clear_line()
            print(line, end="" if on_terminal else "\n", file=sys.stderr, flush=True)
    finally:
        clear_line()
