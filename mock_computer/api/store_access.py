"""Routes that give access to a Computer's artifact store: tokens and public links."""

from typing import Annotated, NotRequired

from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from mock_computer.api import access, tokens
from mock_computer.domain import ids
from mock_computer.domain.problems import Problem
from mock_computer.domain.store import Link, check_path
from mock_computer.domain.times import DAY, SECOND, real_now, rfc3339
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Access, Routes
from mock_computer.web.streaming import Download

BUCKET = "mock-computer-artifacts"


class StoreTokenRequest(Body):
    copy_from: list[str] | None = None


class NewLink(Body):
    path: Text
    expires_in_seconds: Annotated[int, Field(ge=60, le=30 * DAY // SECOND)] | None = None


class StoreToken(TypedDict):
    access_token: str
    expires_at: str
    endpoint: str
    bucket: str
    prefix: str
    writable: bool
    used_bytes: int
    limit_bytes: int
    copy_from: dict[str, str]


class PublicLink(TypedDict):
    url: str
    expires_at: NotRequired[str]


def _no_link() -> Problem:
    return Problem("not-found", "This link is unknown or has expired. Create a new one.")


def _check_link(call: Call) -> None:
    sandbox = call.world.sandboxes.get(call.path_params["link"].partition(".")[0])
    if sandbox is None:
        raise _no_link()
    access.enter(call, sandbox)


routes = Routes("", access.COMPUTER)


@routes.add("POST /v1/computers/{id}/artifacts/token", "store.token", access.PORTAL)
async def token(call: Call, body: StoreTokenRequest) -> StoreToken:
    computer = call.project.computer(call.path_params["id"])
    sources = {other: call.project.computer(other).store.prefix for other in body.copy_from or ()}
    claims = {"computer": computer.id, "reads": list(sources), "full": not computer.store.writable}
    return StoreToken(
        access_token=tokens.mint(call.project, "store", **claims),
        expires_at=rfc3339(real_now() + tokens.LIFETIME),
        endpoint=call.origin,
        bucket=BUCKET,
        prefix=computer.store.prefix,
        writable=computer.store.writable,
        used_bytes=computer.store.used,
        limit_bytes=computer.store.limit,
        copy_from=sources,
    )


@routes.add("POST /v1/artifacts/links", "store.link", status=201)
async def make_link(call: Call, body: NewLink) -> PublicLink:
    """Creates a link that needs no token. It works until it expires or the sandbox ends."""
    sandbox = call.sandbox
    stored = sandbox.computer.store.get(check_path(body.path))
    seconds = body.expires_in_seconds
    link = Link(
        id=ids.random(f"{sandbox.id}."),
        parent=sandbox,
        path=stored.path,
        expires_at=sandbox.clock.now() + seconds * SECOND if seconds else None,
    )
    shown = PublicLink(url=f"{call.origin}/a/{link.id}")
    if link.expires_at is not None:
        shown["expires_at"] = rfc3339(link.expires_at)
    return shown


@routes.add("GET /a/{link}", "store.read_link", Access(_check_link), produces="*/*")
async def read_link(call: Call) -> Response:
    link = call.sandbox.links.get(call.path_params["link"])
    if link is None or link.expired:
        raise _no_link()
    stored = call.sandbox.computer.store.get(link.path)
    file = await call.machine.disk.open_intact(stored)
    return Download.of_file(call, file, stored.content_type, filename=link.path.rpartition("/")[2])
