"""Refusals and failures: what the caller learns of them, and whether the SDK retries."""

import asyncio
from collections import Counter
from collections.abc import Callable

from mock_computer.conform.case import case
from mock_computer.conform.cases.common import GATE, GOAL, HOLD, play
from mock_computer.conform.checks import (
    expect,
    expect_equal,
    expect_error_unless,
    expect_no_crash,
    expect_problem,
    expect_refusal,
    expect_sent_once,
)
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import (
    ERRORS,
    GO_SDK,
    HTTP_STATUS,
    ONE_DRIVER,
    PROBLEM_DETAILS,
    risk,
)
from mock_computer.runtime.incidents import cause
from mock_computer.wording import counted

OUTAGE_SECONDS = 1.0
_STORM = 20  # requests during the outage
_SHORTEST_WAIT = 0.9  # of the second that is asked for. A timer may round, or add jitter.
_ANOTHER_GOAL = "Book a flight"
_HTML = "<html><head><title>Error</title></head><body><h1>Error</h1>nginx</body></html>"


def _after_refusal(server: CaseServer, slug: str, action: Callable[[], object]) -> None:
    """Removes the cause of a refusal, so that an SDK that waits and retries gets through."""
    server.when(lambda: any(r.problem == slug for r in server.history.requests), action)


@case("errors/busy-has-its-type", ONE_DRIVER)
async def busy(sdk: Sdk, server: CaseServer) -> None:
    """A `run` during a turn fails with the type `session-busy`, unless the SDK waits for that
    turn."""
    await play(sdk, server, HOLD)
    _after_refusal(server, "session-busy", lambda: server.project.open_gate(GATE))
    answer = await sdk.run(_ANOTHER_GOAL)
    if _ANOTHER_GOAL not in server.received("run") + server.received("steer"):
        expect_problem(answer, "session-busy")


@case("errors/control-not-held-has-its-type", ONE_DRIVER)
async def control_not_held(sdk: Sdk, server: CaseServer) -> None:
    """A `run` while a person has control fails with the type `control-not-held`, unless the SDK
    waits for that person."""
    control = server.session.control
    control.update("user_click", "human")
    _after_refusal(server, "control-not-held", lambda: control.update("user_click", "agent"))
    answer = await sdk.run(GOAL)
    if not server.received("run"):
        expect_problem(answer, "control-not-held")


@case("errors/type-survives-a-new-status", ERRORS)
async def type_survives_a_new_status(sdk: Sdk, server: CaseServer) -> None:
    """An error keeps its type when the server sends it with another status than usual."""
    with server.fault("agent.run", "error", problem="forbidden", status=409, times="always"):
        answer = await sdk.run(GOAL)
    expect_problem(answer, "forbidden")


@case("errors/status-is-exposed", ERRORS)
async def status_is_exposed(sdk: Sdk, server: CaseServer) -> None:
    """An error from the server carries its HTTP status."""
    with server.fault("agent.run", "error", problem="invalid-field", times="always"):
        answer = await sdk.run(GOAL)
    expect_equal("the error's `status`", expect_refusal(answer).status, 400)


@case("errors/request-id-is-exposed", ERRORS)
async def request_id_is_exposed(sdk: Sdk, server: CaseServer) -> None:
    """An error from the server carries the id of its request."""
    with server.fault("agent.run", "error", problem="invalid-field", times="always"):
        answer = await sdk.run(GOAL)
    sent = dict(server.requests("agent.run")[-1].delivery.headers)[b"x-request-id"].decode()
    expect_equal("the error's `request_id`", expect_refusal(answer).request_id, sent)


@case("errors/unknown-type-is-passed-on", PROBLEM_DETAILS)
async def unknown_type(sdk: Sdk, server: CaseServer) -> None:
    """A problem document with an unknown type and unknown fields becomes an error of that type."""
    body = {"type": "/errors/added-later", "status": 403, "retryable": False, "hint": {"a": [1]}}
    with server.fault("agent.run", "error", status=403, body=body, times="always"):
        answer = await sdk.run(GOAL)
    expect_problem(answer, "added-later")


@case("errors/gateway-page-is-an-error", HTTP_STATUS)
async def gateway_page(sdk: Sdk, server: CaseServer) -> None:
    """A gateway's 403 or 502, with an HTML page or no body, is an error and crashes no parser."""
    # The 502 comes once, since an SDK may retry it for a long time.
    for status, body, times in ((403, _HTML, "always"), (403, "", "always"), (502, _HTML, 1)):
        with server.fault("agent.run", "error", status=status, body=body, times=times):
            answer = await sdk.run(GOAL)
        expect_error_unless(server.received("run"), answer)
        expect_no_crash(answer)


@case("errors/lost-connection-is-not-a-refusal", GO_SDK)
async def lost_connection(sdk: Sdk, server: CaseServer) -> None:
    """The caller can tell a lost connection from a refusal, because after a lost connection the
    turn may have started."""
    with server.fault("agent.run", "lose_response", how="reset"):
        answer = await sdk.run(GOAL)
    is_clear = not answer.error or answer.error.kind == "connection"
    expect(is_clear, "a success, or an error of kind `connection`", str(answer.error))


@case("errors/final-refusal-is-not-retried", GO_SDK)
async def final_refusal(sdk: Sdk, server: CaseServer) -> None:
    """A request that is refused with `retryable: false`, here at the spend limit, fails and is
    not sent again."""
    server.project.reach_spend_limit()
    answer = await sdk.run(GOAL)
    expect_sent_once(server, "agent.run")
    answer.expect_error()


@case("errors/rejected-token-is-not-retried", GO_SDK)
async def rejected_token(sdk: Sdk, server: CaseServer) -> None:
    """After a 401, the SDK doesn't send the request again with the same token."""
    cause("reject_tokens", server.session.parent, None)
    answer = await sdk.run(GOAL)
    expect_error_unless(server.history.work_count, answer)
    uses = Counter(request.credential for request in server.requests("agent.run"))
    most = max(uses.values(), default=0)
    expect(most == 1, "one `agent.run` request with the rejected token", counted(most, "request"))


@case("errors/retry-after-is-honored", risk("retries add to an overload"), waits=True)
async def retry_after(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK retries after a 429 or a 503, it first waits as long as `Retry-After` says."""
    for status in (429, 503):
        before = len(server.requests("artifacts.list"))
        with server.fault("artifacts.list", "error", status=status, retry_after="1s"):
            await sdk.list_artifacts()
        refused, *retries = server.requests("artifacts.list")[before:]
        if retries:
            waited = retries[0].began - refused.delivery.head_moment
            expect(waited >= _SHORTEST_WAIT, f"a wait of 1 s after the {status}", "an early retry")


@case("errors/retries-pause", risk("retries add to an overload"), waits=True)
async def retries_pause(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK retries during an outage, it pauses between its attempts."""

    def attempts() -> int:
        return len(server.requests("artifacts.list"))

    faults = server.history.faults
    with server.fault("artifacts.list", "error", status=503, times=_STORM):
        loop = asyncio.get_running_loop()
        server.when(attempts, lambda: loop.call_later(OUTAGE_SECONDS, faults.clear))
        await sdk.list_artifacts()
    expected = f"fewer than {_STORM} requests during an outage of one second"
    expect(attempts() < _STORM, expected, f"{_STORM} or more")
