from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.leaks import failed_attempts, has_given_up_on, leaked_sandboxes
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding

_ENDINGS = ("sandboxes.stop", "sandboxes.delete")


class ComputerLeaked(Harm):
    name = "computer-leaked"
    cost = "A sandbox that nobody stops is billed until it times out."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        leaked = {sandbox.id for sandbox in leaked_sandboxes(record, clean)}
        attempts = failed_attempts(record, *_ENDINGS)
        has_given_up = any(has_given_up_on(sandbox_id, attempts) for sandbox_id in leaked)
        if not leaked or not record.had_its_chance_to_clean_up or has_given_up:
            return
        creates = record.requests("sandboxes.create")
        unknown = leaked - {request.handling.made for request in creates if request.succeeded}
        if unknown:
            yield self.finding(
                "sandboxes.create",
                "A sandbox that the client never learned of is still running, and billed.",
                "In your own client, send a `create_id`, and repeat a create that got no response "
                "with the same id. If an SDK makes this call and hides the id, only its authors "
                "can fix that: give the sandbox a short timeout, and accept this finding with "
                "--baseline.",
                (request for request in creates if request.handling.made in unknown),
            )
            return
        usual = attempts or clean.first.requests(*_ENDINGS)
        yield self.finding(
            usual[-1].operation if usual else _ENDINGS[0],
            "A sandbox that the client made is still running, and billed.",
            "Stop it on every way out, whatever failed before, and retry a stop that fails. If an "
            "SDK fails midway and gives you nothing to stop, accept this finding with --baseline.",
            [*(request for request in creates if request.handling.made in leaked), *attempts],
            cause="not stopped",
        )
