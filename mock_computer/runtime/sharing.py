"""Helps long work yield or move to a thread, since all projects share one event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from time import monotonic, thread_time
from typing import TypeVar

T = TypeVar("T")

SLICE_SECONDS = 0.01  # for which one piece of work may hold the loop
_ROUNDS_OF_A_REQUEST = 3


class Allowance:
    """Of this thread's processor time, which a busy machine doesn't use up."""

    __slots__ = ("_earliest_end", "_end", "seconds")

    def __init__(self, seconds: float = SLICE_SECONDS) -> None:
        self.seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._end = thread_time() + self.seconds
        self._earliest_end = monotonic() + self.seconds

    @property
    def spent(self) -> bool:
        if (now := monotonic()) < self._earliest_end:  # the cheaper clock
            return False
        self._earliest_end = now + self._end - thread_time()
        return self._earliest_end <= now

    async def give_way(self) -> None:
        """For long enough that a request which has arrived gets its answer."""
        for _ in range(_ROUNDS_OF_A_REQUEST):
            await asyncio.sleep(0)
        self.renew()


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Gives way between items now and then, so `items` mustn't change meanwhile."""
    allowance = Allowance()
    for item in items:
        yield item
        if allowance.spent:
            await allowance.give_way()


async def aside_if(large: bool, job: Callable[[], T]) -> T:
    """A small job runs at once, so that nothing can come between."""
    return await asyncio.to_thread(job) if large else job()


async def within(seconds: float, job: Callable[[float], T]) -> T:
    """`job` is told its seconds, and raises TimeoutError past them. It may be run twice."""
    try:
        return job(SLICE_SECONDS)
    except TimeoutError:
        return await asyncio.to_thread(job, seconds)
