from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted, times
from mock_computer.explore.narration import shown_texts
from mock_computer.explore.record import Record


class EventMissed(Harm):
    name = "event-missed"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        streams = record.requests("agent.events")
        resumed = len(streams) > len(clean.first.requests("agent.events"))
        # One that gave up on the stream and said so has made a choice.
        if clean.says_more(record) and not (resumed and streams[-1].succeeded):
            return
        for shown in shown_texts(record, clean):
            if (count := shown.now.total()) < shown.usual.total():
                has = f"has {quoted(shown.text)} only {times(count)}"
                yield self.damage(
                    "agent.events",
                    f"The output {has if count else f'lacks {quoted(shown.text)}'}, though the "
                    "agent said it as in a clean run.",
                    "Move the cursor only once an event is whole and handled, and after a break "
                    "read on from there.",
                    streams[:3],
                )
                return
