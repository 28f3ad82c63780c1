"""`exec`: a command's output and exit code, and a stream that can't be resumed."""

from mock_computer.conform.case import case
from mock_computer.conform.cases import common
from mock_computer.conform.checks import expect, expect_equal, expect_refusal
from mock_computer.conform.protocol import CallResult, SdkOutput
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import EXEC, GO_SDK, KEEP_ALIVE, SSE

_THREE_LINES = "echo one; echo two; echo three"


def _expect_output(answer: CallResult[SdkOutput], expected: str) -> None:
    """The stream doesn't say whether the last line had a line break, so both are right."""
    output = answer.expect_value()
    expect_equal("`stdout`", output.stdout and output.stdout.removesuffix("\n"), expected)
    expect_equal("`exit_code`", output.exit_code, 0)


def _expect_no_success(answer: CallResult[SdkOutput]) -> None:
    is_success = not answer.error and answer.value and answer.value.exit_code == 0
    expect(not is_success, "an error, or an `exit_code` other than 0", "`exit_code` 0")


@case("exec/output-arrives", EXEC)
async def output_arrives(sdk: Sdk, server: CaseServer) -> None:
    """A command that succeeds gives exit code 0 and all its output, with blank lines, repeated
    lines and the spaces around a line."""
    answer = await sdk.exec(r"printf 'one\n\n\n  two  \nend\n'; echo end >&2")
    _expect_output(answer, "one\n\n\n  two  \nend\nend")


@case("exec/command-arrives", EXEC)
async def command_arrives(sdk: Sdk, server: CaseServer) -> None:
    """A command of several lines, with a heredoc and quotes, runs as it was written."""
    answer = await sdk.exec(f"cat <<'END'\n{common.AWKWARD_TEXT} $HOME\nEND")
    _expect_output(answer, f"{common.AWKWARD_TEXT} $HOME")


@case("exec/state-carries-over", EXEC)
async def state_carries_over(sdk: Sdk, server: CaseServer) -> None:
    """The directory and the exported variables of one command are there for the next."""
    (await sdk.exec("mkdir work && cd work && export YEAR=2026")).expect_success()
    _expect_output(await sdk.exec('echo "${PWD##*/} $YEAR"'), "work 2026")


@case("exec/cwd-arrives", EXEC)
async def cwd_arrives(sdk: Sdk, server: CaseServer) -> None:
    """With `cwd`, the command runs in that directory."""
    (await sdk.exec("mkdir 'my work'")).expect_success()
    _expect_output(await sdk.exec('echo "${PWD##*/}"', cwd="my work"), "my work")


@case("exec/timeout-stops-the-command", EXEC)
async def timeout(sdk: Sdk, server: CaseServer) -> None:
    """`timeout_ms` is sent in milliseconds, and a command that it stops doesn't get exit code 0."""
    answer = await sdk.exec("sleep 2; exit 1", timeout_ms=300)
    expect_equal("`timeout_ms`", server.body("exec").get("timeout_ms"), 300)
    _expect_no_success(answer)


@case("exec/failure-is-not-a-success", EXEC)
async def failure_is_not_a_success(sdk: Sdk, server: CaseServer) -> None:
    """A command that exits with 3 is not reported with exit code 0."""
    _expect_no_success(await sdk.exec("echo failed; exit 3"))
    expect(server.requests("exec"), "a request to `exec`", "none")


@case("exec/failure-has-its-exit-code", GO_SDK)
async def failure_has_its_exit_code(sdk: Sdk, server: CaseServer) -> None:
    """A failed command gives its output, and the exit code from its `error` event."""
    output = (await sdk.exec("echo failed; exit 3")).expect_value()
    expect_equal("`exit_code`", output.exit_code, 3)
    expect_equal("`stdout`", output.stdout and output.stdout.removesuffix("\n"), "failed")


@case("exec/keep-alives-are-ignored", KEEP_ALIVE)
async def keep_alives(sdk: Sdk, server: CaseServer) -> None:
    """The comment `: ka` in a command's stream doesn't become output."""
    with server.fault("exec", "keep_alives"):
        _expect_output(await sdk.exec(_THREE_LINES), "one\ntwo\nthree")


@case("exec/split-characters-are-joined", SSE)
async def split_characters(sdk: Sdk, server: CaseServer) -> None:
    """Output arrives intact when the network splits it inside a line or a UTF-8 character."""
    with server.fault("exec", "split_events"):
        _expect_output(await sdk.exec("echo '42 € 請求書 🧾'"), "42 € 請求書 🧾")


@case("exec/quiet-command-is-awaited", KEEP_ALIVE, waits=True)
async def quiet_command(sdk: Sdk, server: CaseServer) -> None:
    """A command that prints nothing for 6 seconds doesn't fail with a read timeout."""
    _expect_output(await sdk.exec(f"sleep {common.QUIET_SECONDS:g}; echo done"), "done")


@case("exec/dropped-stream-is-not-resent", EXEC)
async def dropped_stream_is_not_resent(sdk: Sdk, server: CaseServer) -> None:
    """A command whose stream drops is not sent again, because it would run twice."""
    with server.fault("exec", "drop_stream", after_events=2):
        await sdk.exec(_THREE_LINES)
    expect_equal("the number of times that the command ran", _times_run(server), 1)


@case("exec/lost-response-is-not-resent", EXEC)
async def lost_response_is_not_resent(sdk: Sdk, server: CaseServer) -> None:
    """A command whose response is lost is not sent again, because it would run twice."""
    with server.fault("exec", "lose_response"):
        await sdk.exec(_THREE_LINES)
    expect_equal("the number of times that the command ran", _times_run(server), 1)


def _times_run(server: CaseServer) -> int:
    """The SDK may send other commands, for example to see what the first one did."""
    first, *later = server.requests("exec")
    return 1 + sum(request.command == first.command for request in later)


@case("exec/unfinished-stream-is-not-a-success", EXEC)
async def unfinished_stream(sdk: Sdk, server: CaseServer) -> None:
    """A stream that is cut, or that ends before its last event, is not reported with exit code
    0."""
    for effect in ("drop_stream", "end_stream"):
        with server.fault("exec", effect, after_events=2):
            answer = await sdk.exec(f"{_THREE_LINES}; exit 1")
        _expect_no_success(answer)


@case("exec/lost-shell-is-an-error", EXEC)
async def lost_shell(sdk: Sdk, server: CaseServer) -> None:
    """When the shell was lost, `exec` fails with the server's error, unless the SDK recreates the
    terminal."""
    server.session.lose_terminal()
    answer = await sdk.exec("echo done")
    if server.session.terminal_lost:
        expect_refusal(answer)
    elif not answer.error:
        _expect_output(answer, "done")
