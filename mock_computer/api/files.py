"""Routes for a session's working files and attachments."""

import stat
from typing import Annotated, Literal

from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api.access import EITHER, check_again
from mock_computer.domain.artifacts import check_filename
from mock_computer.domain.problems import Problem
from mock_computer.domain.times import rfc3339
from mock_computer.runtime.disk import content_type_of
from mock_computer.web import bodies
from mock_computer.web.call import Call
from mock_computer.web.long_lists import long_list
from mock_computer.web.parameters import Query
from mock_computer.web.routing import Routes
from mock_computer.web.streaming import BYTES, Download

routes = Routes("/v1/sessions/{name}/files", EITHER)
MAX_ATTACHMENT = 64 * 1024 * 1024


class FileEntry(TypedDict):
    relative_path: str
    name: str
    is_dir: bool
    size: int
    mode: str
    modified_at: str


class FileListing(TypedDict):
    entries: list[FileEntry]


class Attachment(TypedDict):
    root: Literal["attachments"]
    relative_path: str
    size: int


@routes.add("GET /list", "files.list", shape=FileListing)
async def list_folder(call: Call, path: str = "", pattern: str = "") -> Response:
    workspace = call.machine.workspace(call.agent_session)
    entries = (
        FileEntry(
            relative_path=entry.path,
            name=entry.path.rpartition("/")[2],
            is_dir=stat.S_ISDIR(entry.status.st_mode),
            size=0 if stat.S_ISDIR(entry.status.st_mode) else entry.status.st_size,
            mode=f"{stat.S_IMODE(entry.status.st_mode):04o}",
            modified_at=rfc3339(workspace.modified_at(entry.status)),
        )
        for entry in workspace.listing(path, pattern)
    )
    return await long_list("entries", entries)


@routes.add("GET", "files.read", produces="*/*")
async def read(call: Call, path: Annotated[str, Query(min_length=1)]) -> Response:
    file = call.machine.workspace(call.agent_session).open(path)
    return Download.of_file(call, file, content_type_of(path))


@routes.add("PUT", "files.write", accepts=BYTES)
async def write(call: Call, path: str = "") -> Attachment:
    name = check_filename(path)
    too_large = Problem("payload-too-large", "An attachment can be at most 64 MiB.")
    with call.machine.disk.staging() as staged:
        await staged.receive(bodies.upload(call, MAX_ATTACHMENT, too_large))
        check_again(call)
        call.machine.workspace(call.agent_session).attach(name, staged)
    return Attachment(root="attachments", relative_path=name, size=staged.size)
