"""Texts, scenario steps and sequences of calls that several groups of cases use."""

from mock_computer.conform.checks import expect_events
from mock_computer.conform.protocol import SdkEvent
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer, EventJson

GOAL = "Pay the invoice"
AWKWARD_TEXT = 'Zoë said "pay 42 €" & <left> 請求書 🧾\n\tC:\\new\\100%'
GATE = "finish"
HOLD = {"hold": GATE}  # the turn runs until the case opens that gate
SOME_WORK = [{"reasoning": f"Reading page {page}."} for page in range(1, 6)]
# Longer than the 5 s after which many HTTP libraries give up. The whole 20 s between two
# keep-alives would double the time that the suite takes.
QUIET_SECONDS = 6.0


async def play(sdk: Sdk, server: CaseServer, *steps: object, **result: object) -> str:
    """Starts a turn through the SDK, lets it get as far as it can, and returns its id."""
    await server.script(*steps, **{"summary": "Done.", **result})
    (await sdk.run(GOAL)).expect_success()
    await server.settle()
    return server.turn_id


def release_at_next_request(server: CaseServer) -> None:
    """Lets a turn at `HOLD` go on once the SDK's next request has arrived."""
    before = server.history.request_count
    server.when(
        lambda: server.history.request_count > before, lambda: server.project.open_gate(GATE)
    )


def log_until(server: CaseServer, event_type: str, after: int = 0) -> list[EventJson]:
    """The log from its start to the first event of that type past `after`."""
    log = server.events
    ends = (n for n, e in enumerate(log, 1) if e["type"] == event_type and e["event_id"] > after)
    return log[: next(ends, None)]


async def read_events(
    sdk: Sdk, server: CaseServer, until: str = "result", after: int = 0
) -> list[SdkEvent]:
    """Reads through the SDK in one call, and checks that nothing is missing or changed."""
    events = (await sdk.events([until], after)).expect_value()
    expect_events(events, log_until(server, until, after), after)
    return events


async def read_question(sdk: Sdk, server: CaseServer, after: int = 0) -> SdkEvent:
    """On `/v2` a question ends its turn, and so arrives as a result."""
    await server.settle()
    until = "needs_input" if sdk.generation == "v1" else "result"
    return (await read_events(sdk, server, until, after))[-1]
