"""What several cases expect of an SDK. Each function raises `CaseFailed` or returns."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeGuard

from mock_computer.conform.outcomes import CaseFailed
from mock_computer.conform.protocol import CallResult, SdkError, SdkEvent
from mock_computer.conform.server import CaseServer, EventJson
from mock_computer.wording import counted

UNKNOWN_TYPE = "added_later"
_LONGEST_SHOWN = 120
# The payload fields that Pine's guides or its SDK name. The others are our assumptions.
_KNOWN_PAYLOADS = {
    "result": ("terminal_reason", "summary"),
    "needs_input": ("request_id", "question"),
    "progress": ("text",),
}


def expect(holds: object, expected: str, got: str) -> None:
    if not holds:
        raise CaseFailed(expected, got)


def expect_equal(what: str, got: object, expected: object) -> None:
    if got == expected:
        return
    difference = ""
    if _is_summarized(got) and _is_summarized(expected):
        pairs = enumerate(zip_longest(got, expected))
        offset = next(offset for offset, (one, other) in pairs if one != other)
        difference = f", with the first difference at offset {offset}"
    raise CaseFailed(f"{what} to be {_shown(expected)}", _shown(got) + difference)


def _is_summarized(value: object) -> TypeGuard[str | bytes]:
    return isinstance(value, bytes) or (isinstance(value, str) and len(value) > _LONGEST_SHOWN)


def _shown(value: object) -> str:
    if _is_summarized(value):
        return counted(len(value), "byte" if isinstance(value, bytes) else "character")
    return json.dumps(value, ensure_ascii=False)


def expect_sent_once(server: CaseServer, operation: str) -> None:
    count = len(server.requests(operation))
    expect(count == 1, f"one `{operation}` request", counted(count, "request"))


def expect_error_unless(took_effect: object, answer: CallResult[Any]) -> None:
    """An SDK may recover from a failure or report it. It may not hide it."""
    expected = f"`{answer.call}` to take effect or to fail"
    expect(took_effect or answer.error, expected, "a success that had no effect")


def expect_tried(server: CaseServer, operation: str, answer: CallResult[Any]) -> None:
    """For a case that expects no effect, which a call that does nothing would pass too."""
    expected = f"a request to `{operation}`, or an error"
    expect(server.requests(operation) or answer.error, expected, "neither")


def expect_refusal(answer: CallResult[Any]) -> SdkError:
    error = answer.expect_error()
    expect(error.kind == "api", "an error of kind `api`", str(error))
    return error


def expect_problem(answer: CallResult[Any], slug: str) -> None:
    """The SDK may expose the whole type, or only its last part."""
    error = expect_refusal(answer)
    is_named = error.problem_type in (slug, f"/errors/{slug}")
    expect(is_named, f"an error whose `problem_type` is `/errors/{slug}`", str(error))


def expect_no_crash(answer: CallResult[Any]) -> None:
    """A parser's exception tells the caller nothing about what went wrong."""
    is_understood = not answer.error or answer.error.kind != "other"
    expect(is_understood, "an error of kind `api` or `connection`", str(answer.error))


def expect_events(
    got: Sequence[SdkEvent], log: Sequence[EventJson], after: int = 0, *, whole: bool = True
) -> None:
    """`got` has the events of `log` that follow `after`, in order, or the first few of them.

    An SDK may pass on or skip a repeated event, and an event of an unknown type.
    """
    sent = {event["event_id"]: event for event in log}
    for event in got:
        original = sent.get(event.event_id)
        if original is None:
            shown = event.model_dump_json()[:_LONGEST_SHOWN]
            raise CaseFailed("only events that the server sent, up to the first of `until`", shown)
        _expect_intact(event, original)
    wanted = [n for n, event in sent.items() if n > after and event["type"] != UNKNOWN_TYPE]
    delivered = list(dict.fromkeys(event.event_id for event in got if event.event_id in wanted))
    expect_equal("the ids of the events", delivered, wanted if whole else wanted[: len(delivered)])


def _expect_intact(event: SdkEvent, original: EventJson) -> None:
    name = f"event {event.event_id}"
    expect_equal(f"the `type` of {name}", event.type, original["type"])
    expect_equal(f"the `turn_id` of {name}", event.turn_id, original["turn_id"])
    payload = event.payload if isinstance(event.payload, dict) else {}
    for field in _KNOWN_PAYLOADS.get(original["type"], ()):
        expect_equal(f"`payload.{field}` of {name}", payload.get(field), original["payload"][field])
