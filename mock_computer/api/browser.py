"""Routes for tabs, and for driving the simulated browser without the agent."""

import asyncio
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from mock_computer.api.access import EITHER
from mock_computer.domain.browser import Browser, Tab, page_of
from mock_computer.domain.problems import Problem, invalid
from mock_computer.domain.times import rfc3339
from mock_computer.runtime import pictures
from mock_computer.web.bodies import Body, Text
from mock_computer.web.call import Call
from mock_computer.web.routing import Routes

tab_routes = Routes("/sessions/{name}/tabs", EITHER)
drive_routes = Routes("/v1/sessions/{name}", EITHER)

_PIXELS_PER_NOTCH = 100
_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_NEEDS = {
    "mouse_move": "coordinate",
    "left_click_drag": "coordinate",
    "type": "text",
    "key": "text",
    "hold_key": "text",
    "scroll": "scroll_direction",
}


class NewTab(Body):
    url: Text
    label: str | None = None


class TabPatch(Body):
    active: bool | None = None
    label: str | None = None


class Action(Body):
    action: Literal[
        "screenshot",
        "left_click",
        "right_click",
        "middle_click",
        "double_click",
        "triple_click",
        "mouse_move",
        "left_click_drag",
        "left_mouse_down",
        "left_mouse_up",
        "type",
        "key",
        "hold_key",
        "scroll",
        "wait",
        "navigate",
    ]
    coordinate: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    text: str | None = None
    url: str | None = None
    scroll_direction: Literal["up", "down", "left", "right"] | None = None
    scroll_amount: Annotated[int, Field(ge=0, le=1_000_000)] | None = None


class FileChoice(Body):
    selector: Text
    file: Text


class TabInfo(TypedDict):
    target_id: str
    url: str
    title: str
    label: str
    active: bool
    primary: bool


class OneTab(TypedDict):
    tab: TabInfo


class Tabs(TypedDict):
    tabs: list[TabInfo]


class Size(TypedDict):
    width: int
    height: int


class Point(TypedDict):
    x: int
    y: int


class Observation(TypedDict):
    schema_version: int
    observed_at: str
    seq: int
    page_epoch: int
    url: str
    screenshot: str
    viewport: Size
    screenshot_size: Size
    device_scale_factor: int
    scroll: Point
    elements: list[dict[str, Any]]


class ActionResult(TypedDict):
    ok: NotRequired[bool]
    screenshot: NotRequired[str]


class Staged(TypedDict):
    staged: bool


def _describe(browser: Browser, tab: Tab) -> TabInfo:
    return TabInfo(
        target_id=tab.id,
        url=tab.url,
        title=page_of(tab.url)["title"],
        label=tab.label,
        active=tab.id == browser.active_id,
        primary=tab.id == browser.primary_id,
    )


def _acting(call: Call) -> Browser:
    browser = call.agent_session.browser
    browser.begin_action()
    return browser


def _storable(call: Call, text: str) -> str:
    return call.agent_session.secrets.redaction().text(text)


async def _screenshot(url: str) -> str:
    return (await asyncio.to_thread(pictures.of_page, url, "png"))["data"]


@tab_routes.add("GET", "tabs.list")
async def list_tabs(call: Call) -> Tabs:
    browser = call.agent_session.browser
    return {"tabs": [_describe(browser, tab) for tab in browser.tabs]}


@tab_routes.add("POST", "tabs.create")
async def create(call: Call, body: NewTab) -> OneTab:
    browser = _acting(call)
    tab = browser.open_tab(_storable(call, body.url), _storable(call, body.label or ""))
    return {"tab": _describe(browser, tab)}


@tab_routes.add("PATCH /{target_id}", "tabs.update")
async def update(call: Call, target_id: str, body: TabPatch) -> OneTab:
    browser = _acting(call)
    tab = browser.tab(target_id)
    if body.label is not None:
        tab = browser.relabel(tab, _storable(call, body.label))
    if body.active:
        browser.activate(tab)
    return {"tab": _describe(browser, tab)}


@tab_routes.add("DELETE /{target_id}", "tabs.close", status=204)
async def close(call: Call, target_id: str) -> None:
    browser = _acting(call)
    browser.close_tab(browser.tab(target_id))


@drive_routes.add("POST /observe", "drive.observe")
async def observe(call: Call) -> Observation:
    browser = call.agent_session.browser
    browser.check_present()
    url, page_epoch, (x, y) = browser.url, browser.page_epoch, browser.scroll
    screenshot = await _screenshot(url)
    browser.observations += 1
    size = Size(width=pictures.WIDTH, height=pictures.HEIGHT)
    return Observation(
        schema_version=1,
        observed_at=rfc3339(call.project.clock.now()),
        seq=browser.observations,
        page_epoch=page_epoch,
        url=url,
        viewport=size,
        screenshot_size=size,
        device_scale_factor=1,
        scroll=Point(x=x, y=y),
        elements=[],
        screenshot=screenshot,
    )


@drive_routes.add("POST /computer-use", "drive.computer_use")
async def computer_use(call: Call, body: Action) -> ActionResult:
    if (needed := _NEEDS.get(body.action)) and getattr(body, needed) in (None, ""):
        raise invalid(needed, f"is required for `{body.action}`.")
    destination = body.url or body.text
    if body.action == "navigate" and not destination:
        raise invalid("url", "is required for `navigate`.")
    if body.action == "screenshot":
        call.agent_session.browser.check_present()
        return {"screenshot": await _screenshot(call.agent_session.browser.url)}
    browser = _acting(call)
    if body.action == "navigate" and destination:
        browser.navigate(_storable(call, destination))
    elif body.action == "scroll" and body.scroll_direction:
        distance = _PIXELS_PER_NOTCH * (1 if body.scroll_amount is None else body.scroll_amount)
        browser.scroll_by(*(distance * sign for sign in _DIRECTIONS[body.scroll_direction]))
    return {"ok": True}


@drive_routes.add("POST /upload_file", "drive.upload_file")
async def upload_file(call: Call, body: FileChoice) -> Staged:
    _acting(call)
    workspace = call.machine.workspace(call.agent_session)
    within = body.file.removeprefix(f"{workspace.shell.visible_folder}/")
    try:
        workspace.open(body.file if within == body.file else f"../{within}").close()
    except Problem as refusal:
        raise Problem(refusal.slug, refusal.detail.replace("`path`", "`file`")) from None
    return {"staged": True}
