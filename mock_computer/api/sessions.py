"""Routes that create, list, read and destroy sessions."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from mock_computer.api.access import COMPUTER, EITHER
from mock_computer.domain import ids
from mock_computer.domain.session import Session, StoreAccess
from mock_computer.domain.times import rfc3339
from mock_computer.web.bodies import Body
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

routes = Routes("/sessions", EITHER)


class NewSession(Body):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")] | None = None
    label: str | None = None
    browser: bool | None = None
    blind: bool | None = None
    artifact_access: StoreAccess | None = None


class SessionBrowser(TypedDict):
    primary_tab_id: str
    owned_tab_ids: list[str]
    window_id: int
    active_tab_id: str
    ws_url: str


class SessionInfo(TypedDict):
    name: str
    label: str
    token: NotRequired[str]
    session_dir: str
    blind: bool
    artifact_access: StoreAccess
    created_at: str
    last_active_at: str
    browser: NotRequired[SessionBrowser]


class OneSession(TypedDict):
    session: SessionInfo


class Sessions(TypedDict):
    sessions: list[SessionInfo]


class Epoch(TypedDict):
    epoch: int
    primary_tab_id: str


def _describe(call: Call, session: Session) -> SessionInfo:
    info = SessionInfo(
        name=session.name,
        label=session.label,
        session_dir=call.machine.workspace(session).shell.visible_folder,
        blind=session.blind,
        artifact_access=session.store_access,
        created_at=rfc3339(session.created_at),
        last_active_at=rfc3339(session.active_at),
    )
    if (browser := session.browser).tabs:
        info["browser"] = SessionBrowser(
            primary_tab_id=browser.primary_id,
            owned_tab_ids=[tab.id for tab in browser.tabs],
            window_id=ids.derived_number(session.id, "window"),
            active_tab_id=browser.active_id,
            ws_url="",
        )
    return info


@routes.add("POST", "sessions.create", COMPUTER, status=201)
async def create(call: Call, body: NewSession) -> OneSession:
    session = call.agent_session = Session.open(
        call.sandbox,
        body.name,
        label=body.label or "",
        browser=body.browser is not False,
        blind=bool(body.blind),
        store_access=body.artifact_access or "none",
    )
    return {"session": {**_describe(call, session), "token": session.token}}


@routes.add("GET", "sessions.list", COMPUTER)
async def list_all(call: Call) -> Sessions:
    return {"sessions": [_describe(call, session) for session in call.sandbox.sessions.values()]}


@routes.add("GET /{name}", "sessions.get")
async def get(call: Call) -> OneSession:
    return {"session": _describe(call, call.agent_session)}


@routes.add("DELETE /{name}", "sessions.destroy", COMPUTER, status=204)
async def destroy(call: Call, clean: bool = False) -> None:
    call.agent_session.destroy(clean=clean)
    await call.machine.files_removed()


@routes.add("GET /{name}/epoch", "sessions.epoch")
async def epoch(call: Call) -> Epoch:
    primary = call.agent_session.browser.primary_id
    return Epoch(epoch=call.sandbox.control_epoch, primary_tab_id=primary)


@routes.add("POST /{name}/focus", "sessions.focus", status=204)
async def focus(call: Call) -> None:
    call.agent_session.note_activity()
