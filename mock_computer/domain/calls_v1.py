"""The rules for steer, answer and cancel on `/v1`. Clients rely on the order of the checks."""

from collections.abc import Mapping

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import CANCELED, WorkResult
from mock_computer.domain.session import Session
from mock_computer.domain.task import Task
from mock_computer.domain.work import Work


def steer(
    session: Session,
    text: str,
    secrets: Mapping[str, str],
    turn_id: str | None = None,
    attempt: int | None = None,
) -> None:
    _addressee(session, secrets, turn_id, attempt).steer(text, secrets)


def answer(
    session: Session,
    request_id: str,
    text: str,
    secrets: Mapping[str, str],
    turn_id: str | None = None,
    attempt: int | None = None,
) -> None:
    work = _addressee(session, secrets, turn_id, attempt)
    if not work.question or work.question.id != request_id:
        detail = (
            "`request_id` doesn't match the open question. "
            "Use the one in the latest `needs_input` event."
        )
        raise Problem("no-pending-request", detail)
    work.answer(text, secrets)


def cancel(session: Session) -> Work:
    Task.of(session, 1)
    if (work := session.work) is None:
        raise _no_turn()
    work.stop(CANCELED)
    return work


def result(session: Session) -> WorkResult:
    if finished := Task.required(session, 1).works[-1].leg.result:
        return finished
    raise Problem(
        "task-not-ready",
        "A turn is in progress, so there is no result yet. Follow its events, or try again later.",
    )


def _addressee(
    session: Session, secrets: Mapping[str, str], turn_id: str | None, attempt: int | None
) -> Work:
    session.secrets.check(secrets)
    Task.of(session, 1)
    session.check_agent_drives()
    work = session.work
    if work is None or work.stopping:
        raise _no_turn()
    if (turn_id and turn_id != work.id) or attempt not in (None, 1):
        raise Problem(
            "stale-turn",
            "The request names a turn that is not the current one. Read the task's status again.",
        )
    return work


def _no_turn() -> Problem:
    return Problem("no-active-task", "No turn is in progress. Send a `run` to start one.")
