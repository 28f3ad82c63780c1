"""Frees ended sessions and deleted projects, so that the bounds on memory hold.

Sessions and projects are cycles of objects, which only a full garbage collection frees. Python
schedules those by the number of objects, so a few large texts could wait for a very long time.
"""

import asyncio
import gc
from contextlib import suppress

MAX_UNCOLLECTED_BYTES = 16 * 1024 * 1024
_uncollected = 0


def note_dropped(size: int) -> None:
    """Count only texts. Python notices many small objects by itself, and a collection stalls."""
    global _uncollected
    _uncollected += size
    if _uncollected > MAX_UNCOLLECTED_BYTES:
        _uncollected = 0
        with suppress(RuntimeError):  # no server is running
            asyncio.get_running_loop().call_soon(gc.collect)  # once the caller has let go
