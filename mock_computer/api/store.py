"""The artifact store itself: the part of Google Cloud Storage's JSON API that Pine's SDKs speak."""

import re
from bisect import bisect_right
from typing import Annotated, Literal, NotRequired

from fastapi import Header, Query
from pydantic import Field
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from mock_computer.api import access, tokens
from mock_computer.api.store_access import BUCKET
from mock_computer.domain import ids
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.store import LIMIT_BYTES, Store, StoredObject, Upload, check_path
from mock_computer.domain.times import rfc3339
from mock_computer.runtime import uploads
from mock_computer.web.bodies import Body
from mock_computer.web.call import Call
from mock_computer.web.routing import Access, Routes
from mock_computer.web.streaming import BYTES, Download

_OBJECTS = "/storage/v1/b/{bucket}/o"
_NUMBER = "[0-9]{1,18}"
_CONTENT_RANGE = re.compile(rf"bytes (?:\*|({_NUMBER})-({_NUMBER}))/(?:\*|({_NUMBER}))")
_RANGE = re.compile(rf"bytes=({_NUMBER})-({_NUMBER})?")
_LARGEST_PAGE = 1000


class NewObject(Body):
    name: str | None = None
    content_type: str | None = Field(default=None, alias="contentType")
    metadata: dict[str, str] | None = None


class StorageObject(TypedDict):
    name: str
    size: str
    generation: str
    updated: str
    contentType: str
    metadata: dict[str, str]


class StorageListing(TypedDict):
    items: list[StorageObject]
    prefixes: list[str]
    nextPageToken: NotRequired[str]


class Rewritten(TypedDict):
    done: bool
    resource: StorageObject


def _check_token(call: Call) -> None:
    verified = tokens.verify(call.world, call.bearer, "store")
    if verified:
        call.project = verified[0]
    else:
        access.attribute(call)
    computer = verified[0].computers.get(verified[1]["computer"]) if verified else None
    if computer is None or computer.deleted:
        raise Problem("unauthorized", "Send a fresh `access_token` as `Authorization: Bearer`.")
    call.computer = computer
    if {call.path_params["bucket"], call.path_params.get("target_bucket", BUCKET)} != {BUCKET}:
        raise Problem("not-found", "There is no such bucket. Use the one that the token came with.")


def _upload_of(call: Call) -> Upload:
    """The upload's URL is its credential."""
    project_id, _, rest = call.query_params.get("upload_id", "").partition(".")
    computer_id, _, upload_id = rest.partition(".")
    if project := call.world.projects.get(project_id):
        call.project = project
        computer = project.computers.get(computer_id)
        if computer and upload_id in computer.store.uploads:
            return computer.store.uploads[upload_id]
    raise Problem("not-found", "There is no such upload. Start it again.")


routes = Routes("", Access(_check_token, ("store_token",), errors="storage"))


def _path(store: Store, name: str) -> str:
    if not name.startswith(store.prefix):
        raise Problem("forbidden", f"This token covers names under `{store.prefix}` only.")
    return check_path(name.removeprefix(store.prefix))


def _named(call: Call) -> StoredObject:
    store = call.computer.store
    return store.get(_path(store, call.path_params["object"]))


def _describe(item: StoredObject | Upload) -> StorageObject:
    updated = item.updated_at if isinstance(item, StoredObject) else item.finished_at
    return StorageObject(
        name=item.parent.store.prefix + item.path,
        size=str(item.size),
        generation=str(item.generation),
        updated=rfc3339(updated or 0),
        contentType=item.content_type,
        metadata=item.metadata,
    )


@routes.add(f"GET {_OBJECTS}", "store.list")
async def list_objects(
    call: Call,
    prefix: str = "",
    delimiter: str = "",
    page_token: Annotated[str, Query(alias="pageToken")] = "",
    max_results: Annotated[int, Query(alias="maxResults", ge=1)] = _LARGEST_PAGE,
) -> StorageListing:
    store = call.computer.store
    if not prefix.startswith(store.prefix):
        raise Problem("forbidden", f"This token lists under `{store.prefix}` only. Set `prefix`.")
    try:
        after = tokens.from_base64url(page_token).decode()
    except ValueError:
        raise invalid("pageToken", "must be the `nextPageToken` of an earlier page.") from None
    entries = store.listing(prefix, delimiter)
    del entries[: bisect_right(entries, after, key=lambda entry: entry[0])]
    page = entries[: min(max_results, _LARGEST_PAGE)]
    listing = StorageListing(
        items=[_describe(stored) for _, stored in page if stored],
        prefixes=[name for name, stored in page if stored is None],
    )
    if len(entries) > len(page):
        listing["nextPageToken"] = tokens.to_base64url(page[-1][0].encode())
    return listing


@routes.add(f"GET {_OBJECTS}/{{object}}", "store.read", produces="*/*", also=(206,))
async def read(
    call: Call,
    alt: Literal["media", "json"] = "json",
    generation: Annotated[int | None, Query(alias="ifGenerationMatch")] = None,
    wanted: Annotated[str, Header(alias="Range")] = "",
) -> Response:
    stored = _named(call)
    if generation not in (None, stored.generation):
        raise Problem("precondition-failed", "This file has been replaced. Read it from its start.")
    if alt == "json":
        return JSONResponse(_describe(stored))
    part = None
    if bounds := _RANGE.fullmatch(wanted):
        part = range(int(bounds[1]), min(int(bounds[2] or stored.size) + 1, stored.size))
        if not part:
            raise Problem(
                "invalid-field", f"`Range` must lie within {stored.size} bytes.", status=416
            )
    file = call.machine.disk.file_of(stored).open("rb")
    headers = {"x-goog-generation": str(stored.generation)}
    return Download.of_file(call, file, stored.content_type, part=part, headers=headers)


@routes.add(f"DELETE {_OBJECTS}/{{object}}", "store.delete", status=204)
async def delete(call: Call) -> None:
    _named(call).remove()


@routes.add(f"POST {_OBJECTS}/{{object}}/rewriteTo/b/{{target_bucket}}/o/{{target}}", "store.copy")
async def copy(call: Call, target: str) -> Rewritten:
    store, disk, name = call.computer.store, call.machine.disk, call.path_params["object"]
    verified = tokens.verify(call.world, call.bearer, "store")
    others = (
        call.project.computer(other).store for other in (verified[1]["reads"] if verified else ())
    )
    origin = next((other for other in others if name.startswith(other.prefix)), store)
    source, path = origin.get(_path(origin, name)), _path(store, target)
    store.check_room(source.size)
    file_id = ids.random()
    folder = disk.store_folder(call.computer)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file_id).hardlink_to(disk.file_of(source))  # stored bytes never change
    return Rewritten(done=True, resource=_describe(store.put(file_id, path, source.size, source)))


@routes.add(f"POST /upload{_OBJECTS}", "store.start_upload")
async def start_upload(
    call: Call,
    body: NewObject,
    upload_type: Annotated[Literal["resumable"], Query(alias="uploadType")],
    name: str = "",
    x_upload_content_type: Annotated[str, Header()] = "",
    x_upload_content_length: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Answers with the upload's URL in `Location`."""
    store = call.computer.store
    upload = store.start_upload(
        _path(store, name or body.name or ""),
        body.content_type or x_upload_content_type or BYTES,
        body.metadata or {},
        x_upload_content_length,
    )
    upload_id = f"{call.project.id}.{call.computer.id}.{upload.id}"
    query = f"uploadType={upload_type}&upload_id={upload_id}"
    return Response(headers={"location": f"{call.origin}{call.scope['path']}?{query}"})


@routes.add(
    f"PUT /upload{_OBJECTS}",
    "store.upload",
    Access(_upload_of, errors="storage"),
    accepts=BYTES,
    shape=StorageObject,
    also=(308,),
)
async def upload_bytes(
    call: Call, upload_id: str, content_range: Annotated[str, Header()] = ""
) -> Response:
    """Takes bytes, or reports progress. What arrived before a cut is kept."""
    upload = _upload_of(call)
    given = _CONTENT_RANGE.fullmatch(content_range)
    if content_range and not given:
        raise invalid("Content-Range", "must be like `bytes 0-99/100` or `bytes */100`.")
    size = int(given[3]) if given and given[3] else upload.size
    if upload.size not in (None, size):
        raise invalid("Content-Range", f"must give the size that was announced, {upload.size}.")
    store, file = upload.parent.store, call.machine.disk.file_of(upload)
    kept = uploads.progress(file)
    if upload.finished_at is None and not (given and given[1] is None):
        start = int(given[1]) if given else 0
        if start > kept:
            raise invalid("Content-Range", f"must start by byte {kept}, where the upload stands.")
        end = min(
            int(given[2]) + 1 if given else LIMIT_BYTES, LIMIT_BYTES if size is None else size
        )
        excess = invalid("Content-Range", "or the announced size is less than the body's length.")
        kept = await uploads.append(upload, file, start, call.upload(max(end - start, 0), excess))
        size = size if given or size is not None else kept
    if upload.finished_at is None and kept == size:
        store.check_room(kept)
        uploads.ensure(file)
        store.finish_upload(upload, kept)
    if upload.finished_at is not None:
        return JSONResponse(_describe(upload))
    return Response(status_code=308, headers={"range": f"bytes=0-{kept - 1}"} if kept else {})
