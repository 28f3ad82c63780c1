"""Small helpers for text that people read."""

import textwrap

WIDTH = 100
_LONGEST_QUOTE = 60


def printable(text: str) -> str:
    """A caller's text must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count} times")


def quoted(text: str, longest: int = _LONGEST_QUOTE) -> str:
    line = " ".join(text.split())
    return f'"{line[: longest - 1]}…"' if len(line) > longest else f'"{line}"'


def wrapped(text: str, label: str = "") -> list[str]:
    """Indented lines, which hang under their label."""
    first, rest = f"  {label}", " " * (2 + len(label))
    return textwrap.wrap(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
