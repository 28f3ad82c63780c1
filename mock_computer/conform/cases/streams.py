"""The agent's event stream: its framing, its cursor, and what happens when it breaks."""

from mock_computer.conform.case import case
from mock_computer.conform.cases import common
from mock_computer.conform.cases.common import (
    AWKWARD_TEXT,
    HOLD,
    SOME_WORK,
    log_until,
    play,
    read_events,
    release_at_next_request,
)
from mock_computer.conform.checks import (
    UNKNOWN_TYPE,
    expect,
    expect_equal,
    expect_events,
    expect_no_crash,
    expect_problem,
    expect_refusal,
)
from mock_computer.conform.protocol import CallResult, SdkEvent
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import EVENT_STREAM, GO_SDK, KEEP_ALIVE, SSE, risk
from mock_computer.runtime.incidents import cause

_USAGE = {"usage": {"input_tokens": 1200, "output_tokens": 80}}
_RESUMES = 3


@case("events/arrive-in-order", EVENT_STREAM)
async def arrive_in_order(sdk: Sdk, server: CaseServer) -> None:
    """Every event of a turn reaches the caller in order, with its id, type and turn."""
    steps = ({"step": "Opening the invoice"}, {"visit": "https://example.com/"}, _USAGE)
    await play(sdk, server, *SOME_WORK, *steps, summary=AWKWARD_TEXT)
    await read_events(sdk, server)


@case("events/arrive-while-the-turn-runs", EVENT_STREAM)
async def arrive_while_the_turn_runs(sdk: Sdk, server: CaseServer) -> None:
    """An event reaches the caller when it arrives, and not only when the stream ends."""
    await play(sdk, server, _USAGE, HOLD)
    await read_events(sdk, server, "usage")


@case("events/ids-may-skip", EVENT_STREAM)
async def ids_may_skip(sdk: Sdk, server: CaseServer) -> None:
    """A gap between two event ids is not treated as a lost event."""
    server.set_options(gaps=True)
    await play(sdk, server, *SOME_WORK)
    await read_events(sdk, server)


@case("events/unknown-type-is-harmless", EVENT_STREAM)
async def unknown_type(sdk: Sdk, server: CaseServer) -> None:
    """An event of an unknown type is passed on or skipped, and doesn't end the stream."""
    await play(sdk, server, {"emit": {"type": UNKNOWN_TYPE, "payload": {"a": [1]}}}, *SOME_WORK)
    await read_events(sdk, server)


async def _expect_all_events(sdk: Sdk, server: CaseServer, effect: str) -> None:
    """For an effect that changes how the events are sent, and not what they say."""
    await play(sdk, server, SOME_WORK[0], summary=AWKWARD_TEXT)
    with server.fault("agent.events", effect, times="always"):
        await read_events(sdk, server)


@case("events/unknown-fields-are-harmless", GO_SDK)
async def unknown_fields(sdk: Sdk, server: CaseServer) -> None:
    """An event with fields that the SDK doesn't know still reaches the caller."""
    await _expect_all_events(sdk, server, "unknown_fields")


@case("events/turn-id-may-be-missing", GO_SDK)
async def missing_turn_id(sdk: Sdk, server: CaseServer) -> None:
    """An event without a `turn_id` doesn't end the stream."""
    await play(sdk, server, _USAGE)
    with server.fault("agent.events", "omit_turn_id", type="usage", times="always"):
        events = (await sdk.events(["result"])).expect_value()
    log = [event for event in log_until(server, "result") if event["type"] != "usage"]
    expect_events([event for event in events if event.type != "usage"], log)


@case("events/repeats-are-harmless", EVENT_STREAM)
async def repeats(sdk: Sdk, server: CaseServer) -> None:
    """An event that arrives twice is passed on or skipped, and doesn't end the stream."""
    await _expect_all_events(sdk, server, "duplicate_events")


@case("events/keep-alives-are-ignored", KEEP_ALIVE)
async def keep_alives(sdk: Sdk, server: CaseServer) -> None:
    """The comment `: ka` between events is ignored."""
    await _expect_all_events(sdk, server, "keep_alives")


@case("events/split-characters-are-joined", SSE)
async def split_characters(sdk: Sdk, server: CaseServer) -> None:
    """An event arrives intact when the network splits it inside a line or a UTF-8 character."""
    await _expect_all_events(sdk, server, "split_events")


@case("events/crlf-ends-a-line", SSE)
async def crlf(sdk: Sdk, server: CaseServer) -> None:
    """The lines of the stream may end in CRLF."""
    await _expect_all_events(sdk, server, "crlf_lines")


@case("events/data-may-span-lines", SSE)
async def multiline_data(sdk: Sdk, server: CaseServer) -> None:
    """Several `data:` lines in one event are joined before they are parsed."""
    await _expect_all_events(sdk, server, "multiline_data")


@case("events/space-after-colon-is-optional", SSE)
async def compact_fields(sdk: Sdk, server: CaseServer) -> None:
    """`data:{...}` means the same as `data: {...}`."""
    await _expect_all_events(sdk, server, "compact_fields")


@case("events/other-lines-are-ignored", SSE)
async def extra_lines(sdk: Sdk, server: CaseServer) -> None:
    """A comment, a `retry:` line or an unknown field inside an event doesn't change the event."""
    await _expect_all_events(sdk, server, "extra_lines")


@case("events/large-event-arrives", SSE)
async def large_event(sdk: Sdk, server: CaseServer) -> None:
    """An event of 1 MiB, such as a screenshot, arrives whole."""
    await play(sdk, server, summary="{{ '0123456789abcdef' * 65536 }}")
    await read_events(sdk, server)


@case("events/quiet-stream-stays-open", KEEP_ALIVE, waits=True)
async def quiet_stream(sdk: Sdk, server: CaseServer) -> None:
    """A stream that is silent for 6 seconds doesn't fail with a read timeout."""
    await play(sdk, server, HOLD, {"wait": common.QUIET_SECONDS})
    release_at_next_request(server)
    await read_events(sdk, server)


@case("events/question-does-not-end-the-stream", EVENT_STREAM, only="v1")
async def question_does_not_end_the_stream(sdk: Sdk, server: CaseServer) -> None:
    """`needs_input` only pauses a turn, so the caller can read past it to the result."""
    await play(sdk, server, {"ask": "Which invoice?"})
    if work := server.session.work:
        work.answer("The first", {})  # as another process would
    await server.settle()
    await read_events(sdk, server)


@case("events/one-log-spans-turns", EVENT_STREAM)
async def one_log_spans_turns(sdk: Sdk, server: CaseServer) -> None:
    """Without a cursor the stream replays earlier turns, and goes on past their results."""
    await play(sdk, server)
    await play(sdk, server, _USAGE)
    await read_events(sdk, server, "usage")


async def _second_turn(sdk: Sdk, server: CaseServer) -> int:
    """Plays two turns, and returns the id of the first one's result."""
    server.set_options(gaps=True, redeliver=1)
    await play(sdk, server, summary="The first turn.")
    cursor = int(server.events[-1]["event_id"])
    await play(sdk, server, *SOME_WORK, summary="The second turn.")
    return cursor


@case("events/start-after-the-cursor", EVENT_STREAM)
async def start_after_the_cursor(sdk: Sdk, server: CaseServer) -> None:
    """With a cursor, the caller gets every later event and no earlier turn's result."""
    await read_events(sdk, server, after=await _second_turn(sdk, server))
    await play(sdk, server, *SOME_WORK)
    await read_events(sdk, server, after=server.events[-3]["event_id"])


async def _read_broken_stream(
    sdk: Sdk, server: CaseServer, after: int = 0
) -> CallResult[list[SdkEvent]]:
    """Reads to the result, and returns the answer to the first call.

    If the SDK doesn't resume the stream, this resumes it as the SDK's caller would.
    """
    log, cursor, answers = log_until(server, "result", after), after, []
    while cursor < log[-1]["event_id"]:
        answers.append(answer := await sdk.events(["result"], cursor))
        events = answer.value or []
        if len(answers) > _RESUMES:
            answer.expect_success()
        expect_events(events, log, cursor, whole=len(answers) > _RESUMES)
        cursor = max([cursor, *(event.event_id or 0 for event in events)])
        is_replay = events and events[-1].type == "result" and cursor < log[-1]["event_id"]
        expect(not is_replay, "the events after the cursor", "an earlier turn's result")
    return answers[0]


@case("events/dropped-stream-loses-no-event", EVENT_STREAM)
async def dropped_stream(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK resumes a dropped stream, it loses no event and starts no other turn."""
    server.set_options(gaps=True)
    await play(sdk, server, *SOME_WORK)
    with server.fault("agent.events", "drop_stream", after_events=3):
        await _read_broken_stream(sdk, server)
    expect_equal("the number of turns", len(server.received("run")), 1)


@case("events/early-end-is-not-a-result", EVENT_STREAM)
async def early_end(sdk: Sdk, server: CaseServer) -> None:
    """When a stream ends cleanly before the result, the SDK invents no result and skips no
    event."""
    server.set_options(redeliver=1)
    await play(sdk, server, *SOME_WORK)
    with server.fault("agent.events", "end_stream", after_events=3):
        await _read_broken_stream(sdk, server)


@case("events/half-an-event-is-discarded", SSE)
async def half_an_event(sdk: Sdk, server: CaseServer) -> None:
    """An event that is cut off is discarded. It isn't delivered, it causes no parser error, and
    its id doesn't move the cursor."""
    await play(sdk, server, *SOME_WORK)
    with server.fault("agent.events", "drop_stream", after_events=3, mid_event=True):
        answer = await _read_broken_stream(sdk, server)
    expect_no_crash(answer)


@case("events/resume-keeps-the-callers-cursor", EVENT_STREAM)
async def resume_keeps_the_cursor(sdk: Sdk, server: CaseServer) -> None:
    """If a stream drops before its first event and a reconnect fails, the next attempt still
    starts at the caller's cursor."""
    cursor = await _second_turn(sdk, server)
    with (
        server.fault("agent.events", "drop_stream"),
        server.fault("agent.events", "lose_request", skip=1),
    ):
        await _read_broken_stream(sdk, server, cursor)


@case("events/drop-is-resumed-or-reported", GO_SDK)
async def drop_is_resumed_or_reported(sdk: Sdk, server: CaseServer) -> None:
    """When the connection of a stream is cut, the SDK resumes the stream or reports an error."""
    await play(sdk, server, *SOME_WORK)
    with server.fault("agent.events", "drop_stream", after_events=3):
        answer = await sdk.events(["result"])
    has_result = answer.value and answer.value[-1].type == "result"
    expect(has_result or answer.error, "the result, or an error", "a stream that just ended")


@case("events/refusal-is-an-error", SSE)
async def refusal_is_an_error(sdk: Sdk, server: CaseServer) -> None:
    """A stream that the server refuses with 403 is an error, and not an empty stream."""
    await play(sdk, server)
    with server.fault("agent.events", "error", problem="forbidden", times="always"):
        answer = await sdk.events(["result"])
    expect_refusal(answer)


@case("events/expired-history-is-handled", risk("the caller waits for events that are gone"))
async def expired_history(sdk: Sdk, server: CaseServer) -> None:
    """If the events after the cursor were pruned, the SDK reports `history-expired` or goes on
    with the events that are left."""
    pruned = await _second_turn(sdk, server)
    cause("prune_history", server.session.parent, server.session, through=pruned)
    answer = await sdk.events(["result"], server.events[0]["event_id"])
    if answer.error:
        expect_problem(answer, "history-expired")
    else:
        expect_events(answer.value or [], server.events, pruned)
