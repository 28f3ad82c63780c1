"""The observers of projects that were deleted or reset, which the inspector still shows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mock_computer.runtime.garbage import note_dropped

if TYPE_CHECKING:
    from mock_computer.observers import Observer

MAX_PROJECTS = 20
MAX_BYTES = 64 * 1024 * 1024


class Archive:
    def __init__(self) -> None:
        self.sizes: dict[Observer, int] = {}  # the oldest first

    def add(self, observer: Observer) -> None:
        """Keeps the observer whatever its size, and drops the oldest ones to make room."""
        history = observer.history
        if not (history.request_count or history.session_count or history.incidents):
            return
        self.sizes[observer] = history.size
        while len(self.sizes) > 1 and (
            len(self.sizes) > MAX_PROJECTS or sum(self.sizes.values()) > MAX_BYTES
        ):
            del self.sizes[oldest := next(iter(self.sizes))]
            note_dropped(oldest.history.text_size)
