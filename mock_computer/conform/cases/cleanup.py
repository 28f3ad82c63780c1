"""What `open` makes, `close` removes. A Computer that is left running costs money."""

from mock_computer.conform.case import case
from mock_computer.conform.cases.common import HOLD, play
from mock_computer.conform.checks import expect, expect_equal, expect_error_unless, expect_sent_once
from mock_computer.conform.outcomes import CaseSkipped
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import DESTROY, GO_SDK, risk
from mock_computer.domain.session import Session
from mock_computer.history.entries import SandboxEntry
from mock_computer.wording import counted


def _live_sessions(server: CaseServer) -> list[str]:
    return [entry.name for entry in server.history.sessions.values() if entry.ended is None]


def _started_sandboxes(server: CaseServer) -> list[SandboxEntry]:
    return [entry for entry in server.history.sandboxes if not entry.came_with_project]


async def _expect_no_running_sandbox(server: CaseServer) -> None:
    await server.settle()
    running = sum(entry.ended is None for entry in _started_sandboxes(server))
    expect(not running, "the SDK to stop the sandbox that it started", f"{running} still running")


@case("close/destroys-the-session", DESTROY)
async def destroys_the_session(sdk: Sdk, server: CaseServer) -> None:
    """`close` leaves no session that `open` made."""
    (await sdk.close()).expect_success()
    left = _live_sessions(server)
    expect(not left, "no session", counted(len(left), "live session"))


@case("close/ends-a-running-turn", risk("an abandoned turn goes on spending money"))
async def ends_a_running_turn(sdk: Sdk, server: CaseServer) -> None:
    """`close` during a turn doesn't leave that turn running."""
    await play(sdk, server, HOLD)
    session = server.session
    await sdk.close()
    await server.settle()
    expect(not session.busy, "the turn to end", "a turn that is still running")


@case("close/lost-request-is-not-a-success", risk("sessions pile up until none can be made"))
async def lost_request(sdk: Sdk, server: CaseServer) -> None:
    """If the request to destroy the session is lost, `close` sends it again or fails."""
    with server.fault("sessions.destroy", "lose_request"):
        answer = await sdk.close()
    expect_error_unless(not _live_sessions(server), answer)


@case("close/keeps-other-sessions", risk("another worker loses its session and its files"))
async def keeps_other_sessions(sdk: Sdk, server: CaseServer) -> None:
    """`close` destroys its own session, and no session or Computer that `open` didn't make."""
    Session.open(server.project.first_sandbox(), "other")
    (await sdk.close()).expect_success()
    expect_equal("the sessions that are left", _live_sessions(server), ["other"])


@case("close/stops-its-computer", GO_SDK)
async def stops_its_computer(sdk: Sdk, server: CaseServer) -> None:
    """`close` leaves no sandbox running that `open` started."""
    if not _started_sandboxes(server):
        raise CaseSkipped("The SDK didn't start a Computer of its own.")
    (await sdk.close()).expect_success()
    await _expect_no_running_sandbox(server)


@case("open/failed-start-leaves-no-sandbox", GO_SDK, opens=False)
async def failed_start(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK starts a sandbox and the attach is refused, it deletes that sandbox."""
    with server.fault("computers.attach", "error", code="PROJECT_SUSPENDED", times="always"):
        answer = await sdk.open()
    answer.expect_error()
    await _expect_no_running_sandbox(server)


@case("open/revoked-key-is-not-retried", GO_SDK, opens=False)
async def revoked_key(sdk: Sdk, server: CaseServer) -> None:
    """If the SDK signs in and its API key is refused, it fails without trying that key again."""
    with server.fault("portal.control_token", "error", code="INVALID_API_KEY", times="always"):
        answer = await sdk.open()
    answer.expect_error()
    expect_sent_once(server, "portal.control_token")
