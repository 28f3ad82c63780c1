from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm, Shortfall
from mock_computer.explore.judging.narration import differing_texts
from mock_computer.explore.judging.quotes import quote
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.wording import quoted, times


class EventMissed(Harm):
    name = "event-missed"
    cost = (
        "The record that your users see has holes. The same bug can skip a question, and then "
        "the turn waits for ever."
    )

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding | Shortfall]:
        missed = (s for s in differing_texts(record, clean) if s.now.total() < s.usual.total())
        if not (shown := next(missed, None)):
            return
        text, count, streams = (
            quoted(shown.text),
            shown.now.total(),
            record.requests("agent.events"),
        )
        finding = self.finding(
            "agent.events",
            f"The output {f'has {text} only {times(count)}' if count else f'lacks {text}'}, though "
            "the agent said it as in a clean run.",
            "Move the cursor only after an event is whole and handled. After a break, read on "
            "from that cursor.",
            streams[:3],
        )
        resumed = len(streams) > len(clean.first.requests("agent.events")) and streams[-1].succeeded
        told = next((s for s in clean.difference(record).statements if s.differs_in_words), None)
        if resumed:
            yield finding
        elif told:  # a client that gives up on the stream and says so has made a choice
            yield Shortfall(finding, quote(told, record))
        else:
            yield Shortfall(finding)
