"""Lines of a command's output as the reports show them: short, and without secrets or times."""

from mock_computer.explore.judging.comparison import NewLine, masked
from mock_computer.explore.running.record import RunRecord, masking_for
from mock_computer.history.masking import Masking
from mock_computer.wording import quoted

_LONGEST_QUOTE = 200


def quote(line: NewLine, record: RunRecord) -> str:
    return f"In {line.part}: {quoted_output(line.text, record)}"


def quoted_output(text: str, record: RunRecord) -> str:
    return quoted(masked(record.measure(_masking).text(text)), _LONGEST_QUOTE)


def _masking(record: RunRecord) -> Masking:
    return masking_for([record.history])
