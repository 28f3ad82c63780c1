from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm, quoted, times
from mock_computer.explore.narration import shown_texts
from mock_computer.explore.record import Record


class EventRepeated(Harm):
    name = "event-repeated"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        # If only some of its lines are more frequent, those log what arrives, ahead of a check.
        repeated = [
            shown
            for shown in shown_texts(record, clean)
            if all(shown.now[form] > count for form, count in shown.usual.items())
            and _could_have_come_again(shown.text, record, clean)
        ]
        if not repeated:
            return
        assert clean.output and record.output
        # A line such as "skipping a repeat" for each of them says that it noticed.
        if len(clean.output.novel_lines(record.output)) < len(repeated):
            shown = repeated[0]
            yield self.damage(
                "agent.events",
                f"The output has {quoted(shown.text)} {times(shown.now.total())}, and a clean "
                f"run's has it {times(shown.usual.total())}.",
                "Keep the id of the last event that you handled, resume from it, and skip every "
                "event at or below it.",
                record.requests("agent.events")[:3],
            )


def _could_have_come_again(text: str, record: Record, clean: Baseline) -> bool:
    """If it didn't, the client shows its latest event now and then, and this run took longer."""
    if record.requests("agent.events_page") and not record.case.changes_the_story:
        return True
    return _times_sent(text, record) > max(_times_sent(text, run) for run in clean.runs)


def _times_sent(text: str, record: Record) -> int:
    return sum(
        text in str(stream.session.facts[position].data.get("text"))
        for stream in record.requests("agent.events")
        if stream.session
        for position in stream.delivery.events()
    )
