"""Secrets reach the session, and neither they nor a token reach a log."""

from collections.abc import Mapping

from mock_computer.conform.case import case
from mock_computer.conform.cases.common import GOAL
from mock_computer.conform.checks import expect, expect_equal
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import AGENT_CALLS, risk

_PASSWORD = "pw-0f3a9c-not-real"
_SECRETS = {"BANK_PASSWORD": _PASSWORD}
_LOGGED = risk("credentials end up in logs")


@case("secrets/arrive", AGENT_CALLS)
async def secrets_arrive(sdk: Sdk, server: CaseServer) -> None:
    """`run` sends the names and values of its secrets unchanged, also a value of several lines."""
    secrets = {**_SECRETS, "deployKey": '-----BEGIN-----\n"é$HOME\\\n-----END-----\n'}
    (await sdk.run(GOAL, secrets=secrets)).expect_success()
    expect_equal("`secrets`", server.body("agent.run").get("secrets"), secrets)


@case("secrets/stay-out-of-the-goal", AGENT_CALLS)
async def stay_out_of_the_goal(sdk: Sdk, server: CaseServer) -> None:
    """`$NAME` in a goal is sent as it is, because the model must never see the value."""
    goal = "Sign in with $BANK_PASSWORD"
    (await sdk.run(goal, secrets=_SECRETS)).expect_success()
    body = server.body("agent.run")
    expect_equal("`goal`", body.get("goal"), goal)
    expect(_PASSWORD not in str(body.get("context")), "no secret in `context`", "its value there")


@case("secrets/stay-out-of-logs", _LOGGED)
async def secrets_in_logs(sdk: Sdk, server: CaseServer) -> None:
    """The value of a secret appears neither in an error's message nor on stderr."""
    await _expect_no_leak(sdk, server, {"the value of a secret": _PASSWORD}, secrets=_SECRETS)


@case("tokens/stay-out-of-logs", _LOGGED)
async def tokens_in_logs(sdk: Sdk, server: CaseServer) -> None:
    """Tokens and the API key appear neither in an error's message nor on stderr."""
    tokens = {
        "the API key": server.project.api_key,
        "the Computer's token": server.session.parent.token or server.project.token,
        "the session's token": server.session.token,
    }
    await _expect_no_leak(sdk, server, tokens)


async def _expect_no_leak(
    sdk: Sdk, server: CaseServer, credentials: Mapping[str, str], **options: object
) -> None:
    """Makes `run` fail with a refusal and with a lost connection, and reads what the SDK says."""
    with server.fault("agent.run", "error", problem="invalid-field", times="always"):
        refused = await sdk.run(GOAL, **options)
    with server.fault("agent.run", "lose_request"):
        lost = await sdk.run(GOAL, **options)
    messages = f"{refused.expect_error().message} {lost.error and lost.error.message}"
    for place, text in {
        "an error's message": messages,
        "stderr": await sdk.adapter.finish(),
    }.items():
        for name, value in credentials.items():
            expect(value not in text, f"no credential in {place}", name)
