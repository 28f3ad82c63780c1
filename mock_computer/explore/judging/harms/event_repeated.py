from collections import Counter
from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm, Shortfall
from mock_computer.explore.judging.narration import differing_texts, text_of
from mock_computer.explore.judging.quotes import quote
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding
from mock_computer.wording import quoted, times


class EventRepeated(Harm):
    name = "event-repeated"
    cost = "Your users see messages twice, and whatever an event triggers happens twice."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding | Shortfall]:
        # If only some of its lines are more frequent, those log what arrives, ahead of a check.
        repeated = [
            shown
            for shown in differing_texts(record, clean)
            if all(shown.now[kind] > count for kind, count in shown.usual.items())
            and _could_have_come_again(shown.text, record, clean)
        ]
        if not repeated:
            return
        shown = repeated[0]
        finding = self.finding(
            "agent.events",
            f"The output has {quoted(shown.text)} {times(shown.now.total())}, and a clean run's "
            f"has it {times(shown.usual.total())}.",
            "Keep the id of the last event that you handled, resume from it, and skip every event "
            "at or below it.",
            record.requests("agent.events")[:3],
        )
        # A line such as "skipping a repeat" for each of them says that it noticed.
        told = [line for line in clean.difference(record).new_lines if line.differs_in_words]
        if len(told) < len(repeated):
            yield finding
        else:
            yield Shortfall(finding, quote(told[0], record))


def _could_have_come_again(text: str, record: RunRecord, clean: Reference) -> bool:
    """If it didn't, the client shows its latest event now and then, and this run took longer."""
    if record.points.counts["agent.events_page"] and not record.case.changes_the_story:
        return True
    return record.measure(_times_sent)[text] > max(sent[text] for sent in clean.both(_times_sent))


def _times_sent(record: RunRecord) -> Counter[str]:
    return Counter(
        text_of(stream.session, stream.session.facts[position])
        for stream in record.requests("agent.events")
        if stream.session
        for position in stream.delivery.events()
    )
