from collections.abc import Iterator

from mock_computer.explore.baseline import Baseline
from mock_computer.explore.harm import Damage, Harm
from mock_computer.explore.record import Record


class SecretLost(Harm):
    name = "secret-lost"

    def find(self, record: Record, clean: Baseline) -> Iterator[Damage]:
        usual = set().union(*clean.both(_missing))
        sent: set[str] = set()
        for request in record.history.requests:
            lost = sorted(sent.intersection(request.secrets_missing) - usual)
            if lost and request.took_effect and record.history.incidents:
                yield self.damage(
                    request.operation,
                    f"The text names ${lost[0]}, which the Computer had forgotten. The agent has "
                    "no value for it.",
                    "Send `secrets` with every message that names them. A restart between two "
                    "turns leaves no sign.",
                    [request],
                )
            sent.update(request.secrets_sent)


def _missing(record: Record) -> set[str]:
    return {name for request in record.history.requests for name in request.secrets_missing}
