"""Attachments, working files and artifacts."""

from base64 import b64encode
from collections.abc import Sequence

from mock_computer.conform.case import case
from mock_computer.conform.cases.common import play
from mock_computer.conform.checks import (
    expect,
    expect_equal,
    expect_error_unless,
    expect_refusal,
)
from mock_computer.conform.protocol import CallResult, SdkArtifact, SdkFile
from mock_computer.conform.sdk import Sdk
from mock_computer.conform.server import CaseServer
from mock_computer.conform.sources import (
    ATTACHMENTS,
    DOWNLOADS,
    HTTP_INCOMPLETE,
    HTTP_STATUS,
    READ_FILES,
    SESSION_FILES,
)
from mock_computer.domain.problems import Problem

_ALL_BYTES = bytes(range(256)) + b"\r\n\n"
_AWKWARD_NAMES = ("Q3 & Q4 #2.txt", "a+b=100%25?.txt", "Zoë 請求書.txt")


def _write(path: str, data: bytes) -> object:
    """A scenario step."""
    return {"write": {"path": path, "base64": b64encode(data).decode()}}


def _attachment(server: CaseServer, name: str) -> bytes | None:
    try:
        with server.machine.workspace(server.session).open(f"attachments/{name}") as file:
            return file.read()
    except Problem:
        return None


def _download(server: CaseServer, filename: str, data: bytes) -> str:
    """Lands a browser download, and returns the id of its artifact."""
    return server.machine.land_download(server.session.parent, server.session, filename, data).id


async def _expect_written(sdk: Sdk, server: CaseServer, name: str, data: bytes) -> None:
    (await sdk.write_file(name, data)).expect_success()
    stored = _attachment(server, name)
    expect(stored is not None, f"an attachment named `{name}`", "no such file")
    expect_equal(f"the attachment `{name}`", stored, data)


def _expect_bytes(answer: CallResult[SdkFile], data: bytes) -> None:
    expect_equal(f"what `{answer.call}` returns", answer.expect_value().base64, data)


@case("files/write-keeps-every-byte", ATTACHMENTS)
async def write_keeps_every_byte(sdk: Sdk, server: CaseServer) -> None:
    """`write_file` stores all 256 byte values unchanged."""
    await _expect_written(sdk, server, "logo.png", _ALL_BYTES)


@case("files/write-keeps-the-name", ATTACHMENTS)
async def write_keeps_the_name(sdk: Sdk, server: CaseServer) -> None:
    """`write_file` keeps a name with spaces, `&`, `#`, `+`, `%` or non-ASCII characters."""
    for name in _AWKWARD_NAMES:
        await _expect_written(sdk, server, name, b"Pay")


@case("files/lost-write-is-not-a-success", ATTACHMENTS)
async def lost_write(sdk: Sdk, server: CaseServer) -> None:
    """A `write_file` that never arrived fails, or is sent again with all its bytes."""
    with server.fault("files.write", "lose_request"):
        answer = await sdk.write_file("logo.png", _ALL_BYTES)
    stored = _attachment(server, "logo.png")
    expect_error_unless(stored is not None, answer)
    if stored is not None:
        expect_equal("the attachment", stored, _ALL_BYTES)


@case("files/read-keeps-every-byte", READ_FILES)
async def read_keeps_every_byte(sdk: Sdk, server: CaseServer) -> None:
    """`read_file` returns the bytes unchanged, whatever the file's content type is."""
    files = {"logo.png": _ALL_BYTES, "old.txt": _ALL_BYTES, "data.json": b'{ "total":  1.0 }\n'}
    await play(sdk, server, *(_write(path, data) for path, data in files.items()))
    for path, data in files.items():
        _expect_bytes(await sdk.read_file(path), data)


@case("files/read-keeps-the-path", READ_FILES)
async def read_keeps_the_path(sdk: Sdk, server: CaseServer) -> None:
    """`read_file` finds a path with a folder, spaces, `&`, `#`, `+`, `%` or non-ASCII
    characters."""
    await play(sdk, server, *(_write(f"out/{name}", name.encode()) for name in _AWKWARD_NAMES))
    for name in _AWKWARD_NAMES:
        _expect_bytes(await sdk.read_file(f"out/{name}"), name.encode())


@case("files/empty-file-is-a-file", READ_FILES)
async def empty_file(sdk: Sdk, server: CaseServer) -> None:
    """A file of zero bytes can be written and read back."""
    await _expect_written(sdk, server, "empty.txt", b"")
    _expect_bytes(await sdk.read_file("attachments/empty.txt"), b"")


@case("files/missing-file-is-an-error", HTTP_STATUS)
async def missing_file(sdk: Sdk, server: CaseServer) -> None:
    """Reading a file that doesn't exist fails, and doesn't return the error's body as content."""
    expect_refusal(await sdk.read_file("missing.txt"))


@case("files/half-a-file-is-not-a-file", HTTP_INCOMPLETE)
async def half_a_file(sdk: Sdk, server: CaseServer) -> None:
    """When a file's download breaks off, `read_file` fails or returns the whole file."""
    await play(sdk, server, _write("logo.png", _ALL_BYTES))
    with server.fault("files.read", "half_body"):
        answer = await sdk.read_file("logo.png")
    _expect_whole_or_error(answer)


def _expect_whole_or_error(answer: CallResult[SdkFile]) -> None:
    if not answer.error:
        _expect_bytes(answer, _ALL_BYTES)


def _expect_listed(answer: CallResult[list[SdkArtifact]], wanted: Sequence[list[str]]) -> None:
    """Each of `wanted` is a filename and its `created_by`."""
    answer.expect_success()
    listed = sorted([str(item.filename), str(item.created_by)] for item in answer.value or [])
    expect_equal("the artifacts' `filename` and `created_by`", listed, sorted(wanted))


@case("artifacts/list-has-outputs-and-downloads", DOWNLOADS)
async def list_has_everything(sdk: Sdk, server: CaseServer) -> None:
    """Without a turn, the list has the agent's outputs and the browser's downloads, also one that
    finished after the last listing."""
    await play(sdk, server, _write("out/Zoë 1.csv", b"42"), artifacts=["out/Zoë 1.csv"])
    output = ["Zoë 1.csv", "agent"]
    _expect_listed(await sdk.list_artifacts(), [output])
    _download(server, "invoice.pdf", b"%PDF")
    _expect_listed(await sdk.list_artifacts(), [output, ["invoice.pdf", "download"]])


@case("artifacts/list-by-turn", READ_FILES)
async def list_by_turn(sdk: Sdk, server: CaseServer) -> None:
    """With a `turn_id`, the list has only the outputs of that turn."""
    first = await play(sdk, server, _write("first.csv", b"1"), artifacts=["first.csv"])
    await play(sdk, server, _write("second.csv", b"2"), artifacts=["second.csv"])
    _download(server, "invoice.pdf", b"%PDF")
    _expect_listed(await sdk.list_artifacts(first), [["first.csv", "agent"]])


@case("artifacts/read-gives-the-fixed-copy", SESSION_FILES)
async def read_gives_the_fixed_copy(sdk: Sdk, server: CaseServer) -> None:
    """Two artifacts with one filename each keep their own id and their own bytes."""
    versions = [_ALL_BYTES, b"The second version"]
    for data in versions:
        await play(sdk, server, _write("report.txt", data), artifacts=["report.txt"])
    ids = list(server.session.artifacts)
    listed = (await sdk.list_artifacts()).expect_value()
    expect_equal("the artifacts' ids", sorted(str(item.id) for item in listed), sorted(ids))
    for artifact_id, data in zip(ids, versions, strict=True):
        _expect_bytes(await sdk.read_artifact(artifact_id), data)


@case("artifacts/half-an-artifact-is-not-a-file", HTTP_INCOMPLETE)
async def half_an_artifact(sdk: Sdk, server: CaseServer) -> None:
    """When an artifact's download breaks off, `read_artifact` fails or returns the whole file."""
    artifact_id = _download(server, "logo.png", _ALL_BYTES)
    with server.fault("artifacts.read", "half_body"):
        answer = await sdk.read_artifact(artifact_id)
    _expect_whole_or_error(answer)
