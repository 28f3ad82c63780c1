from collections.abc import Iterator

from mock_computer.explore.judging.harm import Harm
from mock_computer.explore.judging.reference import Reference
from mock_computer.explore.running.record import RunRecord
from mock_computer.findings import Finding


class SecretLost(Harm):
    name = "secret-lost"
    cost = "The agent has no value for the secret, so it fails or asks a person for it."

    def find(self, record: RunRecord, clean: Reference) -> Iterator[Finding]:
        usual = set().union(*clean.both(_missing))
        sent: set[str] = set()
        for request in record.history.requests:
            lost = sorted(sent.intersection(request.secrets_missing) - usual)
            if lost and request.took_effect and record.history.incidents:
                yield self.finding(
                    request.operation,
                    f"The text names ${lost[0]}, which the Computer had forgotten. The agent has "
                    "no value for it.",
                    "Send `secrets` with every message that names them. A restart between two "
                    "turns leaves no sign.",
                    [request],
                )
            sent.update(request.secrets_sent)


def _missing(record: RunRecord) -> set[str]:
    return {name for request in record.history.requests for name in request.secrets_missing}
