"""The simulated browser: tabs, and driving it by hand."""

import base64
import io
import socket

import pytest
from PIL import Image

from tests.support import Session, ok, problem
from tests.support.data_host import START

TABS = "/sessions/main/tabs"
V1 = "/v1/sessions/main"
ACTIONS = [
    *({"action": f"{kind}_click"} for kind in ("left", "right", "middle", "double", "triple")),
    *({"action": kind, "coordinate": [3, 4]} for kind in ("left_click", "mouse_move")),
    {"action": "left_click_drag", "start_coordinate": [1, 2], "coordinate": [3, 4]},
    *({"action": kind} for kind in ("left_mouse_down", "left_mouse_up")),
    *({"action": kind, "text": " "} for kind in ("type", "key", "hold_key")),
    {"action": "scroll", "scroll_direction": "down", "scroll_amount": 3},
    {"action": "wait", "duration": 3600},
    {"action": "navigate", "url": "https://a.example/"},
]


def tabs(http):
    return ok(http.get(TABS))["tabs"]


def open_tab(http, url, **fields):
    return ok(http.post(TABS, json={"url": url, **fields}), 200)["tab"]


def use(http, **body):
    return http.post(f"{V1}/computer-use", json=body)


def observe(http):
    return ok(http.post(f"{V1}/observe"), 200)


def test_a_session_starts_with_one_blank_primary_tab(http, session):
    (tab,) = tabs(http)
    assert tab["target_id"] == session.info["browser"]["primary_tab_id"]
    assert (tab["url"], tab["active"], tab["primary"]) == ("about:blank", True, True)


def test_a_new_tab_is_active_and_the_session_owns_it(http, session):
    tab = open_tab(http, "https://a.example/b?c", label="Docs")
    assert tab == {
        "target_id": tab["target_id"],
        "url": "https://a.example/b?c",
        "title": "a.example",
        "label": "Docs",
        "active": True,
        "primary": False,
    }
    first, second = tabs(http)
    assert (first["active"], second) == (False, tab)
    browser = ok(http.get(session.root))["session"]["browser"]
    assert browser["owned_tab_ids"] == [first["target_id"], browser["active_tab_id"]]


def test_a_patch_changes_only_what_it_names(http, session):
    (first,) = tabs(http)
    open_tab(http, "https://a.example/")
    path = f"{TABS}/{first['target_id']}"
    assert ok(http.patch(path, json={"label": "A"}))["tab"] == first | {
        "label": "A",
        "active": False,
    }
    assert ok(http.patch(path, json={"active": True}))["tab"] == first | {"label": "A"}
    assert [tab["active"] for tab in tabs(http)] == [True, False]


def test_closing_always_leaves_an_active_and_a_primary_tab(http, session):
    open_tab(http, "https://a.example/")
    for closed in reversed(tabs(http)):
        ok(http.delete(f"{TABS}/{closed['target_id']}"), 204)
        (left,) = tabs(http)
        assert left["target_id"] != closed["target_id"]
        assert (left["active"], left["primary"]) == (True, True)


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_another_sessions_tab_is_not_found(project, http, session, method):
    theirs = Session(project, "other").info["browser"]["primary_tab_id"]
    problem(http.request(method, f"{TABS}/{theirs}", json={"label": "a"}), 404, "not-found")


def test_nothing_is_fetched(http, session):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        open_tab(http, url)
        ok(use(http, action="navigate", url=url))
        observe(http)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_observation_describes_the_active_tab(http, session):
    open_tab(http, "https://a.example/")
    seen = observe(http)
    picture = Image.open(io.BytesIO(base64.b64decode(seen.pop("screenshot"))))
    size = {"width": picture.width, "height": picture.height}
    assert picture.format == "PNG"
    assert type(seen.pop("page_epoch")) is int
    assert seen == {
        "schema_version": 1,
        "observed_at": START,
        "seq": 1,
        "url": "https://a.example/",
        "viewport": size,
        "screenshot_size": size,
        "device_scale_factor": 1,
        "scroll": {"x": 0, "y": 0},
        "elements": [],
    }


@pytest.mark.parametrize("field", ["url", "text"])
def test_navigating_changes_the_tab_and_its_picture(http, session, field):
    before = observe(http)
    assert ok(use(http, action="screenshot")) == {"screenshot": before["screenshot"]}
    ok(use(http, action="navigate", **{field: "https://b.example/"}))
    after = observe(http)
    assert after["url"] == tabs(http)[0]["url"] == "https://b.example/"
    assert after["screenshot"] != before["screenshot"]
    assert (after["seq"], after["page_epoch"]) == (before["seq"] + 1, before["page_epoch"] + 1)


@pytest.mark.parametrize(
    "url", ["no url", "http://[", "a\0b\nc", "报告🙂", pytest.param("@" * 500_000, id="long")]
)
def test_any_address_can_be_pictured(http, session, url):
    assert open_tab(http, url)["url"] == observe(http)["url"] == url


def test_scrolling_moves_the_page_and_stops_at_its_edge(http, session):
    for direction, amount in (("down", 5), ("up", 2), ("left", 1)):
        ok(use(http, action="scroll", scroll_direction=direction, scroll_amount=amount))
    assert observe(http)["scroll"] == {"x": 0, "y": 300}


def test_every_other_action_is_acknowledged(http, session):
    for action in ACTIONS:
        assert ok(use(http, **action), 200) == {"ok": True}, action


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        (TABS, {}, "url"),
        (f"{V1}/computer-use", {}, "action"),
        (f"{V1}/computer-use", {"action": "dance"}, "action"),
        (f"{V1}/computer-use", {"action": "type"}, "text"),
        (f"{V1}/computer-use", {"action": "navigate"}, "url"),
        (f"{V1}/computer-use", {"action": "scroll"}, "scroll_direction"),
        (f"{V1}/computer-use", {"action": "mouse_move"}, "coordinate"),
        (f"{V1}/computer-use", {"action": "left_click", "coordinate": [1]}, "coordinate"),
        (f"{V1}/computer-use", {"action": "left_click", "coordinate": ["1", 2]}, "coordinate.0"),
        (f"{V1}/upload_file", {"file": "a"}, "selector"),
        (f"{V1}/upload_file", {"selector": "input", "file": "../a"}, "file"),
    ],
)
def test_a_bad_field_is_named(http, session, path, body, field):
    assert f"`{field}`" in problem(http.post(path, json=body), 400, "invalid-field")


def test_only_a_file_that_exists_can_be_staged(http, session):
    def stage(file):
        return http.post(f"{V1}/upload_file", json={"selector": "input", "file": file})

    problem(stage("attachments/a"), 404, "file-not-found")
    ok(http.put(f"{V1}/files?path=a", content="a"))
    folder = session.info["session_dir"]
    for file in ("attachments/a", f"{folder}/files/attachments/a", f"{folder}/attachments/a"):
        assert ok(stage(file), 200) == {"staged": True}


def test_under_a_persons_control_a_caller_can_look_but_not_act(http, session):
    before = tabs(http)
    tab = f"{TABS}/{before[0]['target_id']}"
    session.sh("touch a")
    session.set_controller("human")
    for response in (
        http.post(TABS, json={"url": "https://a.example/"}),
        http.patch(tab, json={"label": "a"}),
        http.delete(tab),
        http.post(f"{V1}/upload_file", json={"selector": "input", "file": "a"}),
        *(use(http, **action) for action in ACTIONS),
    ):
        problem(response, 409, "control-not-held")
    assert tabs(http) == before
    assert ok(use(http, action="screenshot"))["screenshot"] == observe(http)["screenshot"]


def test_a_session_without_a_browser_has_no_tabs_and_says_so(project, http):
    session = Session(project, browser=False)
    assert tabs(http) == []
    for response in (
        http.post(TABS, json={"url": "https://a.example/"}),
        http.post(f"{V1}/observe"),
        use(http, action="screenshot"),
    ):
        assert "browser" in problem(response, 403, "feature-disabled")
    events = session.play("steps: [{visit: 'https://a.example/'}, {screenshot: }]")
    assert events[-1]["payload"]["status"] == "ok"
