"""Explains in sentences why a request got its response."""

from collections.abc import Iterator

from mock_computer.history.masking import Masking
from mock_computer.history.requests import RequestEntry


def explain(entry: RequestEntry, masking: Masking) -> Iterator[str]:
    handling, rule = entry.handling, entry.rule
    if rule and entry.fault:
        yield from _fault(entry)
    elif rule:
        why = f": {rule.idle_when}" if rule.idle_when and not handling.problem else ""
        yield f"The fault `{rule.effect}` matched this request and changed nothing{why}."
    if handling.problem:
        yield f"Refused as `{handling.problem}`: {masking.text(handling.detail)}"
    if handling.interrupted:
        yield "The Computer ended this stream early."
    elif entry.outcome == "lost" and not entry.fault:
        yield "The connection ended before the client received the whole response."
    if handling.scenario:
        yield f"The request selected the scenario `{handling.scenario}`."


def _fault(entry: RequestEntry) -> Iterator[str]:
    rule, handling = entry.rule, entry.handling
    assert rule
    verb = "was injected" if handling.fault_fired else "will be injected"
    yield f"The fault `{rule.effect}` {verb}. {type(rule).__doc__}"
    if not entry.delivery.broken_by_fault:
        return
    if handling.status is None:
        yield "The request never reached the Computer."
    elif handling.status != entry.delivery.status:
        done = "carried out the request and " if entry.took_effect else ""
        yield f"The Computer {done}responded with {handling.status}. The client never saw that."
