"""Where requirements come from. The source of a case decides its level.

Nothing that docs/reference/fidelity.md calls assumed is a source.
"""

from typing import Literal, NamedTuple

Level = Literal["must", "should"]


class RequirementSource(NamedTuple):
    level: Level
    text: str


def _guide(title: str, section: str) -> RequirementSource:
    return RequirementSource("must", f'Pine\'s guide "{title}", section "{section}"')


AGENT_CALLS = _guide("Agent", "What you can do")
ONE_DRIVER = _guide("Agent", "One driver at a time")
EVENT_STREAM = _guide("Agent", "The event stream")
KEEP_ALIVE = _guide("Agent", "Keep-alive")
ERRORS = _guide("Agent", "Errors")
SESSION_FILES = _guide("Files and shell", "Files and artifacts")
READ_FILES = _guide("Files and shell", "Read and write files")
ATTACHMENTS = _guide("Files and shell", "Give the agent files")
DOWNLOADS = _guide("Files and shell", "Collect browser downloads")
EXEC = _guide("Files and shell", "Run commands with exec")
DESTROY = RequirementSource("must", 'Pine\'s guide "Files and shell", on `session.destroy`')

SSE = RequirementSource("must", 'The HTML standard, section "Server-sent events"')
HTTP_STATUS = RequirementSource("must", 'RFC 9110, section 15, "Status Codes"')
HTTP_INCOMPLETE = RequirementSource("must", 'RFC 9112, section 8, "Handling Incomplete Messages"')
PROBLEM_DETAILS = RequirementSource("must", 'RFC 9457, "Problem Details for HTTP APIs"')

GO_SDK = RequirementSource("should", "What Pine's Go SDK does")


def risk(cost: str) -> RequirementSource:
    """For what no document demands, and would cost money or data."""
    return RequirementSource("should", f"Good practice. Otherwise {cost}.")
