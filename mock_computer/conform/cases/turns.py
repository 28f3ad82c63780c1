"""Starting, answering, steering and ending a turn, and reading its result."""

from contextlib import suppress

from mock_computer.conform.case import case
from mock_computer.conform.cases.common import (
    AWKWARD_TEXT,
    GOAL,
    HOLD,
    play,
    read_question,
    release_at_next_request,
)
from mock_computer.conform.checks import (
    expect,
    expect_equal,
    expect_error_unless,
    expect_problem,
    expect_sent_once,
    expect_tried,
)
from mock_computer.conform.outcomes import CaseSkipped
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import AGENT_CALLS, EVENT_STREAM, GO_SDK, risk
from mock_computer.wording import counted

_TWO_QUESTIONS = ({"ask": "Which invoice?"}, {"ask": "Shall I pay it?"})
_LIMITS = {"max_tokens": 50_000, "max_wall_ms": 90_000}


@case("run/goal-arrives", AGENT_CALLS)
async def goal_arrives(sdk: Sdk, server: CaseServer) -> None:
    """`run` sends the goal unchanged, with its quotes, line breaks and non-ASCII characters."""
    (await sdk.run(AWKWARD_TEXT)).expect_success()
    expect_equal("the goals that the agent got", server.received("run"), [AWKWARD_TEXT])


@case("run/context-arrives-once", AGENT_CALLS)
async def context_arrives(sdk: Sdk, server: CaseServer) -> None:
    """`run` sends its `context` unchanged, and doesn't send it again with the next `run`."""
    (await sdk.run(GOAL, context=AWKWARD_TEXT)).expect_success()
    expect_equal("`context`", server.body("agent.run").get("context"), AWKWARD_TEXT)
    await server.settle()
    await play(sdk, server)
    expect_equal("the second `context`", server.body("agent.run").get("context") or None, None)


@case("run/constraints-arrive", AGENT_CALLS)
async def constraints_arrive(sdk: Sdk, server: CaseServer) -> None:
    """`run` sends `max_tokens` and `max_wall_ms` under those names, inside `constraints`."""
    (await sdk.run(GOAL, constraints=_LIMITS)).expect_success()
    expect_equal("`constraints`", server.body("agent.run").get("constraints"), _LIMITS)


@case("run/returns-while-the-turn-runs", AGENT_CALLS)
async def returns_while_the_turn_runs(sdk: Sdk, server: CaseServer) -> None:
    """`run` returns once the turn is accepted, and doesn't wait for it to end."""
    await play(sdk, server, HOLD)
    expect(server.session.busy, "a turn in progress", "an idle session")


@case("run/same-goal-twice-is-two-turns", EVENT_STREAM)
async def same_goal_twice(sdk: Sdk, server: CaseServer) -> None:
    """Two calls of `run` with the same goal start two turns."""
    await play(sdk, server)
    await play(sdk, server)
    expect_equal("the goals that the agent got", server.received("run"), [GOAL, GOAL])


@case("run/keeps-the-memory", EVENT_STREAM)
async def run_keeps_the_memory(sdk: Sdk, server: CaseServer) -> None:
    """A second `run` continues the agent's conversation, and doesn't reset it."""
    await play(sdk, server, {"remember": {"invoice": "1001"}})
    await _expect_memory(sdk, server, remembers=True)


async def _expect_memory(sdk: Sdk, server: CaseServer, *, remembers: bool) -> None:
    await play(sdk, server, summary="{{ 'kept' if memory.invoice is defined else 'cleared' }}")
    got = server.events[-1]["payload"].get("summary")
    expect_equal("the agent's memory", got, "kept" if remembers else "cleared")


@case("run/lost-response-is-not-resent", EVENT_STREAM)
async def lost_response(sdk: Sdk, server: CaseServer) -> None:
    """A `run` whose response is lost is not sent again, except on /v2 under the same
    `Idempotency-Key`."""
    await _expect_no_second_run(sdk, server, "lose_response")


@case("run/cut-response-is-not-resent", EVENT_STREAM)
async def cut_response(sdk: Sdk, server: CaseServer) -> None:
    """A `run` whose response breaks off is not sent again, except on /v2 under the same
    `Idempotency-Key`."""
    await _expect_no_second_run(sdk, server, "half_body")


@case("run/gateway-timeout-is-not-resent", EVENT_STREAM)
async def gateway_timeout(sdk: Sdk, server: CaseServer) -> None:
    """A `run` whose response is replaced by a gateway's 504 is not sent again, except on /v2
    under the same `Idempotency-Key`."""
    await _expect_no_second_run(sdk, server, "error", status=504, applied=True)


async def _expect_no_second_run(
    sdk: Sdk, server: CaseServer, effect: str, **options: object
) -> None:
    with server.fault("agent.run", effect, **options):
        await sdk.run(GOAL)
    first, *resent = server.requests("agent.run")
    if sdk.generation == "v1":
        expect_sent_once(server, "agent.run")
    for request in resent:
        key = request.idempotency_key
        expect(
            key is not None and key == first.idempotency_key,
            "the same `Idempotency-Key` on the resent `run`",
            "a different key" if key else "no key",
        )


@case("run/lost-request-is-not-a-success", EVENT_STREAM)
async def lost_request(sdk: Sdk, server: CaseServer) -> None:
    """A `run` that never arrived is not reported as a success, even if an earlier turn has the
    same goal."""
    await play(sdk, server)
    with server.fault("agent.run", "lose_request"):
        answer = await sdk.run(GOAL)
    expect_error_unless(len(server.received("run")) == 2, answer)


@case("answer/reaches-its-question", AGENT_CALLS)
async def answer_reaches_its_question(sdk: Sdk, server: CaseServer) -> None:
    """Each of two questions in a row gets its own answer, unchanged."""
    await play(sdk, server, *_TWO_QUESTIONS)
    first = await read_question(sdk, server)
    (await sdk.answer(AWKWARD_TEXT, first)).expect_success()
    second = await read_question(sdk, server, first.event_id or 0)
    (await sdk.answer("Yes", second)).expect_success()
    expect_equal("the answers that the agent got", server.received("answer"), [AWKWARD_TEXT, "Yes"])


@case("answer/names-its-turn", GO_SDK, only="v1")
async def answer_names_its_turn(sdk: Sdk, server: CaseServer) -> None:
    """`answer` sends the question's turn as `expected_turn_id`."""
    turn_id = await play(sdk, server, *_TWO_QUESTIONS)
    (await sdk.answer("The first", await read_question(sdk, server))).expect_success()
    expect_equal("`expected_turn_id`", server.body("agent.answer").get("expected_turn_id"), turn_id)


@case("answer/late-answer-misses-the-next-question", AGENT_CALLS)
async def late_answer(sdk: Sdk, server: CaseServer) -> None:
    """An answer to a question that is already closed doesn't answer the next question."""
    await play(sdk, server, *_TWO_QUESTIONS)
    first = await read_question(sdk, server)
    (await sdk.answer("The first", first)).expect_success()
    await read_question(sdk, server, first.event_id or 0)
    await sdk.answer("No, the second", first)
    expect_equal("the answers that the agent got", server.received("answer"), ["The first"])


@case("answer/lost-response-is-not-a-refusal", risk("the caller asks its user a second time"))
async def lost_answer(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK resends an `answer` whose response was lost, it doesn't report the answer as
    refused."""
    await play(sdk, server, *_TWO_QUESTIONS)
    question = await read_question(sdk, server)
    with server.fault("agent.answer", "lose_response"):
        answer = await sdk.answer("The first", question)
    is_refused = answer.error and answer.error.kind == "api"
    expect(not is_refused, "a success, or an error of kind `connection`", str(answer.error))
    expect_equal("the answers that the agent got", server.received("answer"), ["The first"])


@case("steer/text-arrives", AGENT_CALLS)
async def steer_arrives(sdk: Sdk, server: CaseServer) -> None:
    """`steer` sends its text unchanged to the running turn."""
    turn_id = await play(sdk, server, HOLD)
    (await sdk.steer(AWKWARD_TEXT, turn_id)).expect_success()
    expect_equal("the steers that the agent got", server.received("steer"), [AWKWARD_TEXT])


@case("steer/late-steer-misses-the-next-turn", AGENT_CALLS)
async def late_steer(sdk: Sdk, server: CaseServer) -> None:
    """`steer` names its turn, so a steer for a turn that has ended doesn't reach the next one."""
    ended = await play(sdk, server)
    await play(sdk, server, HOLD)
    expect_tried(server, "agent.steer", await sdk.steer("Use the other account", ended))
    expect_equal("the steers that the next turn got", server.received("steer"), [])


@case("steer/lost-response-is-not-resent", GO_SDK)
async def lost_steer(sdk: Sdk, server: CaseServer) -> None:
    """A `steer` whose response is lost is not sent again, because the agent would get it twice."""
    turn_id = await play(sdk, server, HOLD)
    with server.fault("agent.steer", "lose_response"):
        await sdk.steer("Add a 10% tip", turn_id)
    expect_sent_once(server, "agent.steer")


@case("cancel/ends-the-turn", AGENT_CALLS)
async def cancel_ends_the_turn(sdk: Sdk, server: CaseServer) -> None:
    """`cancel` ends the turn in progress."""
    (await sdk.cancel(await play(sdk, server, HOLD))).expect_success()
    await server.settle()
    expect(not server.session.busy, "the turn to end", "a turn that is still running")


@case("cancel/keeps-the-memory", AGENT_CALLS)
async def cancel_keeps_the_memory(sdk: Sdk, server: CaseServer) -> None:
    """After `cancel`, the next `run` continues the same conversation."""
    turn_id = await play(sdk, server, {"remember": {"invoice": "1001"}}, HOLD)
    (await sdk.cancel(turn_id)).expect_success()
    await server.settle()
    await _expect_memory(sdk, server, remembers=True)


@case("cancel/late-cancel-misses-the-next-turn", GO_SDK, only="v2")
async def late_cancel(sdk: Sdk, server: CaseServer) -> None:
    """`cancel` names its turn, so canceling a turn that has ended doesn't stop the next one."""
    ended = await play(sdk, server)
    await play(sdk, server, HOLD)
    expect_tried(server, "agent.cancel", await sdk.cancel(ended))
    await server.settle()
    expect(server.session.busy, "the next turn to keep running", "a canceled turn")


@case("reset/clears-the-memory", AGENT_CALLS)
async def reset_clears_the_memory(sdk: Sdk, server: CaseServer) -> None:
    """After `reset`, the next `run` starts without the agent's memory."""
    await play(sdk, server, {"remember": {"invoice": "1001"}})
    (await sdk.reset()).expect_success()
    await _expect_memory(sdk, server, remembers=False)


@case("result/belongs-to-the-latest-turn", AGENT_CALLS)
async def result_of_the_latest_turn(sdk: Sdk, server: CaseServer) -> None:
    """`result` gives the summary of the turn that has just ended, for each of two turns."""
    await _expect_result(sdk, server, "completed", "Paid the invoice.")
    await _expect_result(sdk, server, "completed", AWKWARD_TEXT)


@case("result/says-how-the-turn-ended", AGENT_CALLS)
async def result_of_a_failed_turn(sdk: Sdk, server: CaseServer) -> None:
    """A turn that ran out of budget or failed has a result with that `terminal_reason`."""
    await _expect_result(sdk, server, "budget", "The tokens ran out.")
    await _expect_result(sdk, server, "error", "The browser crashed.")


@case("result/unknown-reason-is-passed-on", GO_SDK)
async def result_with_an_unknown_reason(sdk: Sdk, server: CaseServer) -> None:
    """A `terminal_reason` that the SDK doesn't know reaches the caller unchanged."""
    await _expect_result(sdk, server, "added_later", "A new kind of ending.")


async def _expect_result(sdk: Sdk, server: CaseServer, reason: str, summary: str) -> None:
    turn_id = await play(sdk, server, terminal_reason=reason, summary=summary)
    result = (await sdk.result(turn_id)).expect_value()
    expect_equal("`terminal_reason`", result.terminal_reason, reason)
    expect_equal("`summary`", result.summary, summary)


@case("result/running-turn-has-none", AGENT_CALLS)
async def result_of_a_running_turn(sdk: Sdk, server: CaseServer) -> None:
    """During a turn, `result` waits or says that there is none yet (`task-not-ready` on /v1). It
    never gives the previous turn's result."""
    (await sdk.result(await play(sdk, server, summary="The first turn."))).expect_value()
    turn_id = await play(sdk, server, HOLD, summary="The second turn.")
    release_at_next_request(server)  # so that an SDK that waits gets its result
    answer = await sdk.result(turn_id)
    if answer.error and any(r.problem == "task-not-ready" for r in server.history.requests):
        expect_problem(answer, "task-not-ready")
    if not answer.error and answer.value and answer.value.summary:
        expect_equal("`summary`", answer.value.summary, "The second turn.")


@case("requests/no-unknown-fields", risk("Pine ignores a misspelled option without an error"))
async def no_unknown_fields(sdk: Sdk, server: CaseServer) -> None:
    """The SDK sends no field or query parameter that the API doesn't know."""
    await server.script({"ask": "Which invoice?"}, HOLD)
    for options in ({"secrets": {"PIN": "pin-4711"}}, {}):
        with suppress(CaseSkipped):
            await sdk.run(GOAL, context="For March.", constraints=_LIMITS, **options)
            break
    else:
        await sdk.run(GOAL)
    with suppress(CaseSkipped):
        await sdk.answer("The first", await read_question(sdk, server))
    turn_id = server.turn_id
    for call in (
        lambda: sdk.steer("Add a tip", turn_id),
        lambda: sdk.cancel(turn_id),
        lambda: sdk.exec("true", cwd=".", timeout_ms=60_000),
        lambda: sdk.write_file("brief.md", b"Pay"),
        lambda: sdk.read_file("attachments/brief.md"),
        lambda: sdk.list_artifacts(turn_id),
        sdk.close,
    ):
        with suppress(CaseSkipped):  # the other calls are still worth checking
            await call()
    found = [f for f in server.observer.audit.findings() if f.name == "unknown-field"]
    got = f"{counted(len(found), 'warning')}: {' '.join(f'{f.message} {f.fix}' for f in found)}"
    expect(not found, "no `unknown-field` warning", got)
