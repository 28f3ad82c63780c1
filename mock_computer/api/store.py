"""The artifact store: the part of Google Cloud Storage's JSON API that Pine's SDKs use."""

import re
from bisect import bisect_right
from typing import Annotated, Literal, NotRequired
from urllib.parse import unquote_to_bytes

from pydantic import Field
from starlette.responses import JSONResponse, Response
from typing_extensions import TypedDict

from mock_computer.api import access, tokens
from mock_computer.api.store_access import BUCKET
from mock_computer.domain import ids
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.store import Store, StoredObject, Upload, check_path, full
from mock_computer.domain.times import rfc3339
from mock_computer.runtime import uploads
from mock_computer.runtime.disk import link
from mock_computer.web import bodies
from mock_computer.web.bodies import Body
from mock_computer.web.call import Call
from mock_computer.web.parameters import Header, Query
from mock_computer.web.routing import Access, Routes
from mock_computer.web.streaming import BYTES, Download

_OBJECTS = "/storage/v1/b/{bucket}/o"
_NUMBER = "[0-9]{1,18}"
_CONTENT_RANGE = re.compile(rf"bytes (?:\*|({_NUMBER})-({_NUMBER}))/(?:\*|({_NUMBER}))")
_RANGE = re.compile(rf"bytes=({_NUMBER})?-({_NUMBER})?", re.IGNORECASE)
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
        raise Problem(
            "unauthorized",
            "The store token is missing, invalid or expired. "
            "Send a new `access_token` as `Authorization: Bearer`.",
        )
    call.computer = computer
    if {call.path_params["bucket"], call.path_params.get("target_bucket", BUCKET)} != {BUCKET}:
        raise Problem(
            "not-found",
            "There is no bucket with this name. Use the `bucket` that came with the token.",
        )
    try:  # the usual decoding would quietly rename such an object
        unquote_to_bytes(call.scope["raw_path"] + call.scope["query_string"]).decode()
    except ValueError:
        raise invalid("path", "must be valid UTF-8, percent-encoded.") from None


def _upload_of(call: Call) -> Upload:
    """An upload needs no token, because its URL is the credential."""
    project_id, _, rest = call.query_params.get("upload_id", "").partition(".")
    computer_id, _, upload_id = rest.partition(".")
    if project := call.world.projects.get(project_id):
        call.project = project
        computer = project.computers.get(computer_id)
        if computer and upload_id in computer.store.uploads:
            return computer.store.uploads[upload_id]
    raise Problem("not-found", "There is no upload with this id. Start the upload again.")


routes = Routes("", Access(_check_token, ("store_token",), errors="storage"))


def _path(store: Store, name: str) -> str:
    if not name.startswith(store.prefix):
        raise Problem("forbidden", f"This token can only access names under `{store.prefix}`.")
    return check_path(name.removeprefix(store.prefix))


def _store_to_write(call: Call) -> Store:
    """A 401 makes an SDK request a new token, which tells it that the store is full."""
    if not (call.computer.store.writable or tokens.claims_of(call.bearer).get("full")):
        raise Problem(
            "unauthorized",
            "The store became full after this token was issued. Request a new token.",
        )
    return call.computer.store


def _named(call: Call, store: Store) -> StoredObject:
    return store.get(_path(store, call.path_params["object"]))


def _readable(call: Call) -> StoredObject:
    """Finds the named object. It may belong to a Computer in the token's `copy_from`."""
    for computer_id in tokens.claims_of(call.bearer)["reads"]:
        other = call.project.computers.get(computer_id)
        if other and call.path_params["object"].startswith(other.store.prefix):
            return _named(call, other.store)
    return _named(call, call.computer.store)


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
        raise Problem(
            "forbidden", f"This token can only list names under `{store.prefix}`. Set `prefix`."
        )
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


@routes.add(
    f"GET {_OBJECTS}/{{object}}", "store.read", produces="*/*", shape=StorageObject, also=(206,)
)
async def read(
    call: Call,
    alt: Literal["media", "json"] = "json",
    generation: Annotated[int | None, Query(alias="ifGenerationMatch")] = None,
    wanted: Annotated[str, Header(alias="Range")] = "",
) -> Response:
    stored = _readable(call)
    if generation not in (None, stored.generation):
        raise Problem(
            "precondition-failed", "This file has been replaced. Download it again from the start."
        )
    if alt == "json":
        return JSONResponse(_describe(stored))
    part = _wanted_part(wanted, stored.size)
    if part is not None and not part:
        call.reply.headers.append((b"content-range", b"bytes */%d" % stored.size))
        raise Problem(
            "invalid-field", f"`Range` must be within the file's {stored.size} bytes.", status=416
        )
    file = await call.machine.disk.open_intact(stored)
    headers = {"x-goog-generation": str(stored.generation), "accept-ranges": "bytes"}
    return Download.of_file(call, file, stored.content_type, part=part, headers=headers)


@routes.add(f"DELETE {_OBJECTS}/{{object}}", "store.delete", status=204)
async def delete(call: Call) -> None:
    _named(call, call.computer.store).remove()


@routes.add(f"POST {_OBJECTS}/{{object}}/rewriteTo/b/{{target_bucket}}/o/{{target}}", "store.copy")
async def copy(call: Call, target: str) -> Rewritten:
    store, disk = _store_to_write(call), call.machine.disk
    source, path = _readable(call), _path(store, target)
    store.check_room(path, source.size)
    file_id = ids.random()
    link(disk.existing_file_of(source), disk.store_folder(call.computer) / file_id)
    copied = store.put(
        file_id, path, source.size, source.sha256, source.content_type, source.metadata
    )
    return Rewritten(done=True, resource=_describe(copied))


@routes.add(f"POST /upload{_OBJECTS}", "store.start_upload")
async def start_upload(
    call: Call,
    body: NewObject,
    upload_type: Annotated[Literal["resumable"], Query(alias="uploadType")],
    name: str = "",
    x_upload_content_type: Annotated[str, Header()] = "",
    x_upload_content_length: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Starts a resumable upload. The `Location` header has the upload's URL."""
    store = _store_to_write(call)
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
    """Receives bytes, or reports progress. Bytes received before a disconnect are kept."""
    upload = _upload_of(call)
    store, file = upload.parent.store, call.machine.disk.file_of(upload)
    if upload.finished_at is None:
        call.machine.disk.restore()
        span, size = _content_range(content_range, upload, uploads.progress(file))
        store.check_room(upload.path, size or (span.stop if span else 0))
        if span:
            await uploads.append(
                upload, file, span.start, bodies.upload(call, len(span), _too_long())
            )
        elif not content_range:  # the body is the whole file
            limit = (store.room_for(upload.path), full()) if size is None else (size, _too_long())
            await uploads.append(upload, file, 0, bodies.upload(call, *limit))
            size = uploads.progress(file) if size is None else size
        if (kept := uploads.progress(file)) != size:
            progress = {"range": f"bytes=0-{kept - 1}"} if kept else {}
            return Response(status_code=308, headers=progress)
        await uploads.finish(upload, file, kept)
    return JSONResponse(_describe(upload))


def _wanted_part(header: str, size: int) -> range | None:
    """Returns None, for the whole file, unless the header is one byte range. HTTP allows that."""
    first, last = bounds.groups() if (bounds := _RANGE.fullmatch(header)) else (None, None)
    if first:
        return range(size)[int(first) : int(last or size) + 1]
    if last and size:  # the end of an empty file is all of it
        return range(max(size - int(last), 0), size)
    return None


def _content_range(header: str, upload: Upload, kept: int) -> tuple[range | None, int | None]:
    """Returns the body's byte range and the file's size, where they are known."""
    if not header:
        return None, upload.size
    if not (given := _CONTENT_RANGE.fullmatch(header)):
        raise invalid("Content-Range", "must be like `bytes 0-99/100` or `bytes */100`.")
    span = range(int(given[1]), int(given[2]) + 1) if given[1] else None
    size = int(given[3]) if given[3] else upload.size
    if upload.size not in (None, size):
        raise invalid(
            "Content-Range", f"must give the size that the upload declared, {upload.size}."
        )
    if size is not None and size < kept:
        raise invalid(
            "Content-Range",
            f"must give a size of at least {kept} bytes, which the server has already received.",
        )
    if span is not None:
        if not span or (size is not None and span.stop > size):
            raise invalid(
                "Content-Range", "must not end before its start, or after the end of the file."
            )
        if span.start > kept:
            raise invalid(
                "Content-Range",
                f"must start at or before byte {kept}, the first that the server lacks.",
            )
    return span, size


def _too_long() -> Problem:
    return Problem(
        "invalid-field", "The body is longer than its `Content-Range` or the file's size."
    )
