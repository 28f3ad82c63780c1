"""The rules for `/v2` agent requests. Each request names a turn, which is one `Leg`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from mock_computer.domain.problems import Problem
from mock_computer.domain.results import CANCELED
from mock_computer.domain.session import Session
from mock_computer.domain.task import Task
from mock_computer.domain.work import Leg

TurnState = Literal[
    "running", "canceling", "needs_input", "answered", "completed", "failed", "canceled"
]
_QUESTION_STATES: dict[str, TurnState] = {"answered": "answered", "canceled": "canceled"}


def state_of(leg: Leg) -> TurnState:
    if leg.result is None:
        return "canceling" if leg.parent.stopping == CANCELED else "running"
    if leg.question is None:
        return leg.result.ending.turn_state
    return _QUESTION_STATES.get(leg.question.status, "needs_input")


def guarded_task(session: Session, expected_id: str | None) -> Task | None:
    task = Task.of(session, 2)
    if task and expected_id and expected_id != task.id:
        detail = (
            "`expected_task_id` doesn't match this session's task. "
            "Discard your cursor, and read the task again."
        )
        raise Problem("stale-task", detail)
    return Task.required(session, 2) if expected_id else task


def turn(session: Session, turn_id: str) -> Leg:
    task = Task.of(session, 2)
    if task and turn_id in task.legs:
        return task.legs[turn_id]
    raise Problem(
        "turn-not-found", "This session has no turn with this id. `GET /turns` lists them."
    )


def admitted_under(session: Session, key: str | None) -> Leg | None:
    task = Task.of(session, 2)
    work = task.works_by_key.get(key) if task and key else None
    return work.legs[0] if work else None


def steer(session: Session, turn_id: str, text: str, secrets: Mapping[str, str]) -> Leg:
    session.secrets.check(secrets)
    leg = turn(session, turn_id)
    session.check_agent_drives()
    _check_latest(leg)
    if leg.result:
        raise Problem(
            "no-active-task",
            "This turn has ended. If it asked a question, answer it. Otherwise send a new `run`.",
        )
    if leg.parent.stopping:
        raise Problem(
            "no-active-turn", "This turn is ending. Wait until it has ended, then send a new `run`."
        )
    leg.parent.steer(text, secrets)
    return leg


def answer(session: Session, turn_id: str, text: str, secrets: Mapping[str, str]) -> Leg:
    session.secrets.check(secrets)
    leg = turn(session, turn_id)
    question = leg.question
    # Only the redacted answer is kept, and a resend must match it even after a restart.
    same = (text, session.secrets.redaction(secrets).text(text))
    if question and question.next_leg_id and question.answer in same:
        return turn(session, question.next_leg_id)
    session.project.check_can_open_turn()
    session.check_agent_drives()
    _check_latest(leg)
    if leg.parent.question is None:
        raise Problem("no-pending-request", "This turn isn't waiting for an answer. Send a `run`.")
    leg.parent.answer(text, secrets)
    return leg.parent.leg


def cancel(session: Session, turn_id: str) -> Leg:
    leg = turn(session, turn_id)
    state = state_of(leg)
    if state == "answered":
        raise Problem(
            "stale-turn", "This turn's question was answered. Cancel its `next_turn_id` instead."
        )
    if state == "needs_input" and leg.question:
        leg.question = replace(leg.question, status="canceled")
    leg.parent.stop(CANCELED)
    return leg


def _check_latest(leg: Leg) -> None:
    if leg is not leg.parent.parent.works[-1].leg:
        raise Problem(
            "stale-turn", "This is not the latest turn. Read the task to get the latest one."
        )
