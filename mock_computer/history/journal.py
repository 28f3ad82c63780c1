"""A project's requests, as the admin API shows them."""

from typing import Any, NotRequired
from urllib.parse import parse_qsl

from typing_extensions import TypedDict

from mock_computer.domain.operations import selects
from mock_computer.domain.times import rfc3339
from mock_computer.history.masking import Masking
from mock_computer.history.project import History
from mock_computer.history.requests import Outcome, RequestEntry


class JournaledRequest(TypedDict):
    seq: int
    at: str
    operation: str | None
    method: str
    path: str
    session: str | None
    request: Any
    status: int | None
    problem: str | None
    fault: str | None
    scenario: str | None
    outcome: Outcome
    query: NotRequired[dict[str, str] | None]
    headers: NotRequired[dict[str, str] | None]


def journaled(entry: RequestEntry) -> JournaledRequest:
    return JournaledRequest(
        seq=entry.seq,
        at=rfc3339(entry.at),
        operation=entry.operation,
        method=entry.method,
        path=entry.path,
        session=entry.session_name,
        request=entry.body,
        status=entry.status,
        problem=entry.problem,
        fault=entry.fault.effect if entry.fault else None,
        scenario=entry.handling.scenario,
        outcome=entry.outcome,
    )


def journaled_in_full(entry: RequestEntry, server_key: str | None) -> JournaledRequest:
    """As far as the history still has the request as it was sent."""
    shown, raw = journaled(entry), entry.raw
    shown["query"] = shown["headers"] = None
    if raw:
        masking = Masking(raw.names_by_secret, server_key, clips=False)
        query = parse_qsl(raw.query.decode(errors="replace"), keep_blank_values=True)
        shown["query"] = masking.fields(query)
        shown["headers"] = masking.fields(
            (name.decode(), value.decode(errors="replace")) for name, value in raw.headers.items()
        )
        if raw.payload is not None:
            shown["request"] = masking.body(raw.payload)
    return shown


def matching(history: History, operation: str = "", session: str = "") -> list[RequestEntry]:
    return [
        entry
        for entry in history.requests
        if (not operation or selects(operation, entry.operation or ""))
        and (not session or entry.session_name == session)
    ]
