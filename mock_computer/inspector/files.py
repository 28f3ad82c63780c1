"""Lists and serves a session's files and artifacts, always as `application/octet-stream`."""

import stat
from itertools import islice
from typing import Any

from starlette.responses import Response

from mock_computer.domain.artifacts import newest_first
from mock_computer.history.entries import SessionEntry
from mock_computer.inspector.addressing import (
    SESSION,
    live_session,
    named_entry,
    named_observer,
    required_session,
)
from mock_computer.runtime.disk import content_type_of
from mock_computer.runtime.sharing import paced
from mock_computer.web.call import Call
from mock_computer.web.guards import ADMIN
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import BYTES, Download

routes = Routes(SESSION, ADMIN)
_LISTED = 500


def _remains(session: SessionEntry) -> dict[str, Any]:
    """The listing of a session that has ended."""
    artifacts = [
        {
            "id": artifact.id,
            "filename": artifact.filename,
            "origin": artifact.origin,
            "was_read": artifact.sha256 in session.saved_digests,
        }
        for artifact in islice(reversed(session.artifacts.values()), _LISTED)
    ]
    count = len(session.artifacts)
    return {"ended": True, "files": [], "artifacts": artifacts, "artifact_count": count}


@routes.add("GET /files", "admin.internal.files", documented=False)
async def listing(call: Call, path: str = "") -> dict[str, Any]:
    observer = named_observer(call)
    kept = named_entry(call, observer)
    if (session := live_session(observer, kept)) is None:
        return _remains(kept)
    entries = [entry async for entry in paced(call.machine.workspace(session).listing(path, ""))]
    artifacts = newest_first(session)
    return {
        "files": [
            {
                "path": entry.path,
                "is_dir": stat.S_ISDIR(entry.status.st_mode),
                "size": entry.status.st_size,
                "content_type": content_type_of(entry.path),
                # Changes with every write, even one that keeps the size and modification time.
                "version": f"{entry.status.st_ino}.{entry.status.st_ctime_ns}",
            }
            for entry in entries[:_LISTED]
        ],
        "file_count": len(entries),
        "artifacts": [
            {
                "id": artifact.id,
                "filename": artifact.filename,
                "origin": artifact.origin,
                "size": artifact.blob.size,
                "content_type": artifact.content_type,
            }
            for artifact in artifacts[:_LISTED]
        ],
        "artifact_count": len(artifacts),
    }


@routes.add("GET /file", "admin.internal.file", documented=False)
async def read_file(call: Call, path: str) -> Response:
    file = call.machine.workspace(required_session(call)).open(path)
    return Download.of_file(call, file, BYTES, filename=path.rpartition("/")[2])


@routes.add("GET /artifacts/{artifact_id}", "admin.internal.artifact", documented=False)
async def read_artifact(call: Call, artifact_id: str) -> Response:
    artifact = required_session(call).artifact(artifact_id)
    file = await call.machine.disk.open_intact(artifact)
    return Download.of_file(call, file, BYTES, filename=artifact.filename)
