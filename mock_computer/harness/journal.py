"""A project's requests, as the admin API shows them."""

from typing import Any

from typing_extensions import TypedDict

from mock_computer.domain.operations import selects
from mock_computer.domain.times import rfc3339
from mock_computer.harness.history.project import History
from mock_computer.harness.history.requests import Outcome, RequestEntry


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


def matching(history: History, operation: str = "", session: str = "") -> list[RequestEntry]:
    return [
        entry
        for entry in history.requests
        if (not operation or selects(operation, entry.operation or ""))
        and (not session or entry.session_name == session)
    ]
