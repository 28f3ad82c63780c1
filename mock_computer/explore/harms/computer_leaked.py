from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.leaks import failed_attempts, has_tried_enough, leaked_sandboxes
from mock_computer.explore.record import Record

_ENDINGS = ("sandboxes.stop", "sandboxes.delete")


class ComputerLeaked(Harm):
    name = "computer-leaked"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        leaked = {sandbox.id for sandbox in leaked_sandboxes(record, clean)}
        attempts = failed_attempts(record, *_ENDINGS)
        if not leaked or not record.had_its_chance_to_clean_up or has_tried_enough(attempts):
            return
        creates = record.requests("sandboxes.create")
        unknown = leaked - {request.handling.made for request in creates if request.succeeded}
        if unknown:
            yield self.damage(
                "sandboxes.create",
                "A sandbox that the client never learned of is still running, and billed.",
                "Send a `create_id`. After a create without an answer, send it again with the "
                "same one, also when you only mean to stop it.",
                (request for request in creates if request.handling.made in unknown),
            )
            return
        usual = attempts or clean.first.requests(*_ENDINGS)
        yield self.damage(
            usual[-1].operation if usual else _ENDINGS[0],
            "A sandbox that the client made is still running, and billed.",
            "Stop it on every way out, whatever failed before, and retry a stop that fails.",
            [*(request for request in creates if request.handling.made in leaked), *attempts],
        )
