"""Serves an event log as a stream or in pages."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Annotated

from mock_computer.api.frames import Encode
from mock_computer.domain.events import EventLog, Fact, Generation, Subscription
from mock_computer.domain.problems import invalid
from mock_computer.runtime.sharing import Allowance
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header, Query
from mock_computer.web.streaming import EventBatch, EventStream

CursorHeader = Annotated[str, Header(alias="Last-Event-ID")]
After = Annotated[int | None, Query(ge=0, lt=2**63)]
Limit = Annotated[
    int, Query(ge=1, description="The most events in a page. Values above 500 count as 500.")
]

PAGE = 200
_LARGEST_PAGE = 500
_FACTS_PER_TAKE = 512
_BYTES_PER_WRITE = 64 * 1024


def parse_cursor(text: str) -> int | None:
    if text and not re.fullmatch(r"[0-9]{1,100}", text):
        raise invalid(
            "Last-Event-ID",
            "must be a whole number. Send the `id` of the last event that you received.",
        )
    return int(text) if text else None


def page_of(log: EventLog | None, after: int | None, limit: int) -> tuple[list[Fact], int, int]:
    """Returns the page's facts, `next_after` and `latest_event_id`."""
    if log is None:
        return [], after or 0, 0
    after = log.checked_cursor(after)
    facts = log.page(after, min(limit, _LARGEST_PAGE))
    return facts, facts[-1].id if facts else after, log.latest_id


def follow(
    call: Call,
    log: EventLog,
    cursor: int | None,
    generation: Generation,
    encode: Encode,
    *,
    redeliver: bool = True,
    is_last: Callable[[Fact], bool] | None = None,
    is_over: Callable[[], bool] = lambda: False,
    skip: str | None = None,
) -> EventStream:
    """Replays what follows the cursor, then follows live.

    It ends after a result that `is_last`, or on catching up with a log that `is_over`. `skip` is
    a kind of fact to leave out.
    """
    handling = call.handling
    after = log.checked_cursor(cursor)
    handling.cursor, handling.first_new_event = cursor, log.position_after(after)
    subscription = Subscription(
        log,
        after,
        redeliver=call.project.options.redeliver if redeliver else 0,
        rewind=call.rewind,
        is_last=is_last,
    )
    wake = asyncio.Event()
    log.changed.connect(wake.set)

    frames = log.frames.setdefault(generation, {})

    def in_batches(facts: list[Fact]) -> Iterator[EventBatch]:
        batch: list[bytes] = []
        start, size = log.position_after(facts[0].id - 1), 0
        for following, fact in enumerate(facts, start + 1):
            if fact.kind != skip:
                if not (frame := frames.get(fact.id)):
                    frame = frames[fact.id] = encode(fact)
                batch.append(frame)
                size += len(frame)
            if fact.kind == skip or size >= _BYTES_PER_WRITE:
                if batch:
                    yield EventBatch(batch, start)
                batch, start, size = [], following, 0
        if batch:
            yield EventBatch(batch, start)

    async def batches() -> AsyncIterator[EventBatch]:
        allowance = Allowance()
        while not (subscription.complete or subscription.interrupted):
            wake.clear()
            if facts := subscription.take(_FACTS_PER_TAKE):
                for batch in in_batches(facts):
                    yield batch
                    if allowance.spent:
                        await allowance.give_way()
            elif not subscription.interrupted:
                if is_over():
                    break
                await wake.wait()
                allowance.renew()
        handling.interrupted = subscription.interrupted

    def close() -> None:
        log.changed.disconnect(wake.set)
        subscription.close()

    return EventStream(call, batches(), close)
