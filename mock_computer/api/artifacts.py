"""Routes for a session's artifacts, and for orphan downloads, which belong to no session."""

from typing import Literal, NotRequired
from urllib.parse import quote

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api.access import COMPUTER, EITHER, check_again
from mock_computer.domain.artifacts import Artifact, Origin, Orphan, check_filename, newest_first
from mock_computer.domain.problems import Problem
from mock_computer.domain.times import rfc3339
from mock_computer.runtime import zips
from mock_computer.runtime.disk import content_type_of
from mock_computer.runtime.sharing import paced
from mock_computer.web import bodies
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import BYTES, Download

routes = Routes("/v1/sessions/{name}/artifacts", EITHER)
orphan_routes = Routes("/downloads/orphans", COMPUTER)
MAX_ARTIFACT = 100 * 1024 * 1024


class Claim(Body):
    session_name: Text
    filename: str | None = None


class ArtifactInfo(TypedDict):
    id: str
    session_id: str
    turn_id: NotRequired[str]
    root: Literal["artifact", "download_quarantine"]
    relative_path: str
    filename: str
    content_type: str
    size: int
    sha256: str
    created_by: Origin
    created_at: str
    retention: str


class Artifacts(TypedDict):
    artifacts: list[ArtifactInfo]


class OrphanInfo(TypedDict):
    guid: str
    filename: str
    size: int
    url: str


class Orphans(TypedDict):
    orphans: list[OrphanInfo]


def _describe(artifact: Artifact) -> ArtifactInfo:
    info = ArtifactInfo(
        id=artifact.id,
        session_id=artifact.parent.name,
        root="download_quarantine" if artifact.origin == "download" else "artifact",
        relative_path=f"{artifact.id}/{artifact.filename}",
        filename=artifact.filename,
        content_type=artifact.content_type,
        size=artifact.blob.size,
        sha256=artifact.blob.sha256,
        created_by=artifact.origin,
        created_at=rfc3339(artifact.created_at),
        retention="session",
    )
    if artifact.turn_id:
        info["turn_id"] = artifact.turn_id
    return info


def _orphan(call: Call) -> Orphan:
    if orphan := call.sandbox.orphans.get(call.path_params["guid"]):
        return orphan
    raise Problem(
        "not-found",
        "There is no orphan download with this id. `GET /downloads/orphans` lists them.",
    )


@routes.add("GET", "artifacts.list")
async def list_all(call: Call, turn_id: str = "") -> Artifacts:
    return {"artifacts": [_describe(item) for item in newest_first(call.agent_session, turn_id)]}


@routes.add("POST", "artifacts.upload", status=201, accepts=BYTES)
async def upload(call: Call, filename: str = "") -> ArtifactInfo:
    session, disk = call.agent_session, call.machine.disk
    check_filename(filename)
    too_large = Problem("artifact-too-large", "An artifact can be at most 100 MiB.")
    with disk.staging() as staged:
        await staged.receive(bodies.upload(call, MAX_ARTIFACT, too_large))
        check_again(call)
        filename = session.secrets.redaction().text(filename)
        content_type = content_type_of(filename)
        blob = staged.keep_in(disk.blob_folder(session))
    session.note_activity()
    return _describe(Artifact.register(session, "upload", filename, content_type, blob))


@routes.add("GET /zip", "artifacts.zip", produces="application/zip")
async def download_all(call: Call, turn_id: str = "") -> Response:
    session, disk = call.agent_session, call.machine.disk
    oldest_first = reversed(newest_first(session, turn_id))
    entries = []
    async for item in paced(oldest_first):
        session.check_alive()  # its files go with it
        (await disk.open_intact(item)).close()
        entries.append((item.filename, disk.file_of(item), item.blob.size, item.created_at))
    filename = f"{session.name}-artifacts.zip"
    return Download(call, zips.archive(entries), "application/zip", filename=filename)


@routes.add("GET /{id}", "artifacts.read", produces="*/*")
async def read(call: Call) -> Response:
    artifact = call.agent_session.artifact(call.path_params["id"])
    file = await call.machine.disk.open_intact(artifact)
    return Download.of_file(call, file, artifact.content_type, filename=artifact.filename)


@orphan_routes.add("GET", "orphans.list")
async def list_orphans(call: Call) -> Orphans:
    """Pine's guide describes this route, but Pine removed it with SDK 0.3.19."""
    orphans = [
        OrphanInfo(
            guid=orphan.id,
            filename=orphan.filename,
            size=orphan.blob.size,
            url=f"https://downloads.example/{quote(orphan.filename)}",
        )
        for orphan in call.sandbox.orphans.values()
    ]
    return {"orphans": orphans}


@orphan_routes.add("POST /{guid}/claim", "orphans.claim")
async def claim(call: Call, body: Claim) -> ArtifactInfo:
    """Pine's guide describes this route, but Pine removed it with SDK 0.3.19."""
    filename = body.filename and check_filename(body.filename)
    orphan, session = _orphan(call), call.sandbox.session(body.session_name)
    filename = session.secrets.redaction().text(filename or orphan.filename)
    return _describe(call.machine.claim(orphan, session, filename))


@orphan_routes.add("DELETE /{guid}", "orphans.discard", status=204)
async def discard(call: Call) -> None:
    """Pine's guide describes this route, but Pine removed it with SDK 0.3.19."""
    _orphan(call).remove()
