"""The inspector's main flows, in a browser."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import CUT, Session, admin, bearer, ok
from tests.support.browsing import (
    button,
    expect,
    follow,
    not_in_firefox,
    press,
    rows,
    say,
    tab,
    watch,
)

MARKUP = "<img src=x onerror=document.title='ran'>"
SCRIPT = "<script>localStorage.ran = 1</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{SCRIPT}</svg>'


def test_the_first_visit_offers_curl_lines_that_work(page):
    with MockComputer() as server:
        page.goto(server.url)
        page.get_by_role("link", name="Open the inspector").click()
        lines = page.locator("#empty pre").inner_text()
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        subprocess.run(["sh", "-ec", lines], check=True, capture_output=True, env=environment)
        expect(page.get_by_role("heading", level=1)).to_have_text("demo")
        expect(rows(page, "Wrote the report")).to_be_visible()


@pytest.mark.parametrize("generation", ["/v1", "/v2"])
def test_a_person_plays_a_whole_turn(page, project, generation):
    project.add_scenario(
        "talk",
        """
        steps:
          - ask: {question: Which quarter, as: quarter}
          - wait_for_steer: {as: direction}
          - hold: sign off
          - wait: 10m
        result: {summary: "{{ quarter }}, {{ direction }}"}
        """,
    )
    watch(page, project, None)
    press(page, "Make a session")
    page.get_by_label("API generation").select_option(label=generation)
    page.get_by_label("Scenario", exact=True).select_option("talk")
    say(page, "Goal", "Total the ledger")
    expect(page.locator("#question")).to_have_text("Which quarter")
    expect(page.locator("#heading")).to_contain_text("Turn 1 plays talk")
    expect(page.locator("#title")).to_contain_text(generation)
    say(page, "Answer", "Q2")
    say(page, "Steer", "in euros")
    press(page, "Open gate sign off")
    expect(page.locator("#heading")).to_contain_text("waiting for 10m to pass")
    say(page, "Advance by", "10m")
    expect(rows(page, "Q2, in euros")).to_contain_text("completed")
    expect(page.locator("#now")).to_contain_text("2026-01-01 00:10:00")
    assert project.journal() == []


def test_a_person_picks_an_option_takes_over_and_cancels(page, project, session):
    watch(page, project)
    session.start("steps: [ask: {question: Which, options: [Q1, Q2]}, hold: never]")
    press(page, "Q2")
    expect(rows(page, "Q2")).to_contain_text("answer")
    press(page, "Take control")
    expect(page.locator("#heading")).to_contain_text("a person has control")
    assert session.status()["reason"] == "human_control"
    press(page, "Release control")
    press(page, "Cancel turn")
    expect(rows(page, "The turn was canceled")).to_be_visible()


def test_the_timeline_shows_faults_gaps_repeats_and_pictures(page, project, any_session):
    watch(page, project)
    page.get_by_label("Operation").fill("agent.events")
    page.get_by_label("Effect").select_option("drop_stream")
    page.get_by_label("After events").fill("2")
    press(page, "Arm fault")
    expect(page.locator("#faults")).to_contain_text("fired 0/1")

    any_session.start("steps: [screenshot: ]")
    project.advance(0)
    with suppress(*CUT):
        any_session.follow()
    repeated = any_session.cursor
    any_session.follow()
    expect(rows(page, "fault: drop_stream")).to_contain_text("2 events")
    expect(page.locator("#faults")).to_contain_text("fired 1/1")
    expect(rows(page, "redelivered")).to_contain_text(f"Event {repeated} sent again on #4")
    expect(rows(page, "running")).to_contain_text("↻ 1")
    expect(rows(page, "skipped").first).to_have_text(re.compile(rf"ids? (2.)?{repeated - 1} "))
    expect(page.get_by_alt_text("Screenshot")).to_have_js_property("naturalWidth", 1280)
    order = page.locator("#rows [role=option]").evaluate_all("rows => rows.map(row => row.id)")
    assert order[:5] == ["r1", "r2", "t1", "e1", f"e{repeated}"]
    assert order[-3:] == ["r3", "r4", "redelivered4"]

    rows(page, "fault: drop_stream").click()
    expect(page.locator("#details")).to_contain_text('"after_events": 2')
    page.get_by_label("Show", exact=True).select_option("Trouble")
    expect(rows(page)).to_have_count(2)


def test_refusals_incidents_and_the_audit_are_shown(page, project, session):
    watch(page, project)
    say(page, "Goal", "[scenario:reprt]")
    expect(page.locator("#notice")).to_contain_text("Did you mean report")
    expect(page.get_by_label("Goal")).to_have_value("[scenario:reprt]")

    session.run("Use hunter2 [scenario:long-running]", secrets={"PASSWORD": "hunter2"})
    press(page, "Cause incident")
    expect(rows(page, "coordinator_restarted")).to_be_visible()
    tab(page, "Audit")
    expect(page.locator("#audit")).to_contain_text("secret-in-text")
    follow(page, "#2 agent.run")
    expect(page.locator("#details")).to_contain_text("Use $PASSWORD")
    assert "hunter2" not in page.content()


def test_the_forms_send_their_options(page, project, session):
    watch(page, project)
    page.get_by_label("Effect").select_option("error")
    page.get_by_label("Status").fill("502")
    page.get_by_label("Applied").check()
    page.get_by_label("This session").check()
    say(page, "Times", "always")
    expect(page.locator("#faults")).to_contain_text("status 502")
    (rule,) = ok(admin(project, "GET", "/faults"))["faults"]
    assert (rule["applied"], rule["session"], rule["times"]) == (True, "main", "always")
    press(page, "Clear all")
    expect(page.locator("#faults")).to_be_empty()

    page.get_by_label("Kind").select_option("download")
    say(page, "Contents", "Pay 42")
    tab(page, "Files")
    press(page, "invoice.txt")
    expect(page.locator("#details pre")).to_have_text("Pay 42")


def test_the_project_shows_requests_without_a_session(page, project, session):
    ok(project.http.get("/sessions"))
    watch(page, project, None)
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Show", exact=True).select_option("Without a session")
    expect(rows(page)).to_have_text([re.compile("sessions.list")])


def test_what_callers_send_stays_text(page, project):
    session = Session(project, label=MARKUP)
    session.play("steps: [ask: {question: '{{ goal }}', options: ['{{ goal }}']}]", MARKUP)
    for name, content in {f"{MARKUP}.html": SCRIPT, "drawing.svg": SVG}.items():
        ok(project.http.post(f"{session.v1}/artifacts", params={"filename": name}, content=content))
    watch(page, project)
    expect(rows(page, MARKUP)).to_have_count(3)
    expect(page.locator("#question button")).to_contain_text(MARKUP)
    expect(page.locator("#heading")).to_contain_text(MARKUP)

    tab(page, "Files")
    press(page, f"{MARKUP}.html")
    expect(page.locator("#details pre")).to_have_text(SCRIPT)
    press(page, "drawing.svg")
    picture = page.locator("#details img")
    expect(picture).to_have_js_property("naturalWidth", 9)
    assert picture.get_attribute("src").startswith("data:image/svg+xml")
    assert page.evaluate("localStorage.ran") is None
    assert page.title() == "main · mock-computer"


@not_in_firefox("see a download")
def test_a_download_is_whole_and_never_runs(page, project, session):
    name = {"filename": f"{MARKUP}.html"}
    ok(project.http.post(f"{session.v1}/artifacts", params=name, content=SCRIPT))
    watch(page, project)
    tab(page, "Files")
    with page.expect_download() as started:
        press(page, f"Download {MARKUP}.html")
    assert Path(started.value.path()).read_text() == SCRIPT
    with page.expect_download():  # even a visit to its blob: URL only downloads it
        page.evaluate("url => { location.href = url }", started.value.url)
    assert page.evaluate("localStorage.ran") is None


def test_folders_are_browsed_and_large_files_are_previewed_in_part(page, project, session):
    session.sh("mkdir deep && seq 100000 > deep/long.txt && head -c 9 /dev/zero > deep/raw.bin")
    watch(page, project)
    tab(page, "Files")
    press(page, "deep/")
    press(page, "long.txt")
    expect(page.locator("#details p")).to_contain_text("the first 256.0 KiB")
    assert len(page.locator("#details pre").text_content()) == 256 * 1024
    press(page, "raw.bin")
    expect(page.locator("#details")).to_contain_text("not text")
    session.sh("rm -r deep && touch left.txt")
    expect(page.get_by_role("button", name="left.txt", exact=True)).to_be_visible()


def test_ten_thousand_events_are_windowed_and_followed(page, project, session):
    session.start(
        "steps: [screenshot: , {repeat: 10000, steps: [step: 'Item {{ index }}.']}, hold: go]"
    )
    project.advance(0)
    watch(page, project)
    expect(rows(page, "Item 10000.")).to_be_in_viewport()
    assert rows(page).count() < 100
    assert [url for url in page.asked if "/events/" in url] == []
    project.open_gate("go")
    expect(rows(page, "Done.")).to_be_in_viewport()

    page.locator("#rows").evaluate("rows => rows.scrollTo(0, 0)")
    expect(page.get_by_alt_text("Screenshot")).to_be_visible()
    session.start("result: {summary: Once more.}")
    project.advance(0)
    Session(project, "later")
    expect(page.get_by_role("link", name="later")).to_be_visible()
    expect(rows(page, "Item 1.")).to_be_in_viewport()  # a reader who scrolled up is left there
    press(page, "↓ Latest")
    expect(rows(page, "Once more.")).to_be_in_viewport()

    page.get_by_label("Filter the timeline").fill("item 4321.")
    expect(rows(page)).to_have_count(1)


def test_the_keyboard_reaches_rows_tabs_and_the_filter(page, project, session):
    session.play("steps: [step: Looking]")
    watch(page, project)
    page.keyboard.press("/")
    expect(page.get_by_label("Filter the timeline")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("listbox", name="Timeline")).to_be_focused()
    expect(page.locator("#rows")).to_have_css("outline-style", "solid")
    for key in ("Home", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#rows")).to_have_attribute("aria-activedescendant", "e1")
    expect(page.locator("#details")).to_contain_text('"kind": "run"')
    page.keyboard.press("Escape")
    expect(page.locator("#details")).to_be_hidden()

    page.get_by_role("tab", name="Timeline").press("ArrowRight")
    expect(page.get_by_role("tabpanel", name="Files")).to_be_visible()
    page.get_by_role("button", name="Take control").press("Enter")
    expect(page.get_by_role("button", name="Release control")).to_be_focused()


@not_in_firefox("set the system's theme")
def test_the_theme_follows_the_system_until_one_is_picked(page, project):
    page.emulate_media(color_scheme="dark")
    watch(page, project, None)
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 28)")
    press(page, "Theme: auto")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_narrow_window_needs_no_sideways_scrolling(page, project, session):
    session.play("steps: [{repeat: 60, steps: [step: Again]}, ask: '{{ goal }}']", "long" * 100)
    watch(page, project)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(rows(page, "needs_input")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_outlives_the_server(page, tmp_path):
    with MockComputer(data_dir=tmp_path) as server:
        project, port = server.project(), httpx.URL(server.url).port
        Session(project).start("steps: [step: Before the restart, hold: never]")
        watch(page, project)
        expect(rows(page, "agent.run")).to_be_visible()
    expect(page.locator("#connection")).to_contain_text("Server unreachable")
    with MockComputer(data_dir=tmp_path, port=port):
        expect(rows(page, "coordinator_restarted")).to_be_visible()
        expect(rows(page, "Before the restart")).to_have_count(1)
        expect(rows(page, "agent.run")).to_have_count(0)  # the journal starts empty
        expect(page.locator("#connection")).to_have_text("Live")


def test_a_session_is_followed_to_a_fresh_server(page):
    def play_on(server, text):
        with httpx.Client(base_url=server.url, headers=bearer("ct_local")) as http:
            ok(http.post("/sessions", json={"name": "main"}))
            ok(http.post("/v1/sessions/main/agent/run", json={"goal": text}))

    with MockComputer() as server:
        play_on(server, "First start")
        page.goto(f"{server.url}/__mock/ui")
        expect(rows(page, "First start").first).to_be_visible()
        port = httpx.URL(server.url).port
    with MockComputer(port=port) as server:
        play_on(server, "Second start")
        expect(rows(page, "Second start").first).to_be_visible()
        expect(rows(page, "First start")).to_have_count(0)


def test_it_asks_for_the_key_once(page):
    with MockComputer(api_key="pk_sesame") as server:
        page.goto(f"{server.url}/__mock/ui")
        say(page, "Server key", "pk_wrong")
        expect(page.get_by_text("The server refused that key.")).to_be_visible()
        say(page, "Server key", "pk_sesame")
        press(page, "Make a session")
        say(page, "Goal", "[scenario:report]")
        page.reload()
        expect(page.get_by_alt_text("Screenshot")).to_have_js_property("naturalWidth", 1280)
        assert page.evaluate("[sessionStorage.length, localStorage.length]") == [1, 0]
        assert [url for url in page.asked if "sesame" in url] == []


def test_what_is_shown_is_exact_and_current(page, project, session):
    content = '{"price": 19.90, "env": {"STAGE": "test"}, "n": 1e3}'
    session.sh(f"printf %s '{content}' > prices.json; exit 0")
    project.http.get(f"{session.v1}/files", params={"path": "prices.json"})
    body = '{"goal":"a, b: {c}","context":{"n":[1.50,{}]},"secrets":{"PIN":"4711"}}'
    ok(project.http.post(f"{session.agent}/run", content=body))
    watch(page, project)
    details = page.locator("#details")
    rows(page, "agent.run").click()
    expect(details).to_contain_text("Some values are masked")
    shown = details.locator("section", has_text="Request body").locator("pre").text_content()
    masked = json.loads(body) | {"secrets": {"PIN": "***"}}
    assert shown == json.dumps(masked, indent=2).replace("1.5", "1.50")
    page.get_by_label("Filter the timeline").fill("prices.json")
    expect(rows(page)).to_have_text([re.compile("exec.*exit 0"), re.compile("files.read")])
    rows(page, "files.read").click()
    expect(details.locator("pre", has_text="STAGE")).to_have_text(content)
    expect(details).not_to_contain_text("masked")

    tab(page, "Files")
    press(page, "prices.json")
    expect(details).to_contain_text("19.90")
    session.sh(f"printf %s '{content.replace('19', '29')}' > prices.json")
    expect(details).to_contain_text("29.90")

    watch(page, project)
    command = (
        "echo 1st; until [ -e ../attachments/go ]; do sleep 0.1; done; echo $((1+1))nd; sleep 60"
    )
    with project.http.stream("POST", f"{session.root}/exec", json={"command": command}):
        rows(page, "until").click()
        expect(details).to_contain_text('"text":"1st"')
        ok(project.http.put(f"{session.v1}/files", params={"path": "go"}, content="x"))
        expect(details).to_contain_text('"text":"2nd"')


@not_in_firefox("see a download")
def test_the_place_the_focus_and_the_forms_stay_usable(page, server):
    project = server.project(name="tests/test_pay.py::test_pay[a::b]", clock="manual")
    session = Session(project)
    steps = "steps: [screenshot: , {repeat: 300, steps: [step: 'Item {{ index }}.']}]"
    session.play(steps, "Use hunter2 ", secrets={"PASSWORD": "hunter2"})
    for _ in range(30):
        project.fault("exec", "error", status=503)
    watch(page, project)
    expect(button(page, "Arm fault")).to_be_in_viewport()
    page.locator("#rows").evaluate("rows => rows.scrollTo(0, 3000)")
    expect(button(page, "↓ Latest")).to_be_visible()
    page.reload()
    expect(page.locator("#rows")).to_have_js_property("scrollTop", 3000)

    expect(page.locator("option", has_text="age_sandbox")).to_have_js_property("disabled", True)
    expect(page.locator("#obstacles")).to_contain_text("age_sandbox: The sandbox has no time limit")
    for effect in ("end_stream", "split_events", "keep_alives", "half_body", "incident"):
        page.get_by_label("Effect").select_option(effect)
        press(page, "Arm fault")
        expect(page.locator("#faults li").first).to_contain_text(effect)

    tab(page, "Audit")
    page.get_by_role("link", name="#2 agent.run").press("Enter")
    expect(page.locator("#rows")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_label("Scenario name")).to_be_visible()
    hidden = """forms => forms
        .flatMap(form => Object.getOwnPropertyNames(form))
        .filter(name => name in HTMLFormElement.prototype)"""
    assert page.locator("form").evaluate_all(hidden) == []

    page.get_by_alt_text("Screenshot").click()
    expect(page.get_by_alt_text("Screenshot at full size")).to_be_visible()
    with page.expect_download() as started:
        press(page, "Download")
    assert started.value.suggested_filename.endswith(".png")
    assert Path(started.value.path()).read_bytes().startswith(b"\x89PNG")

    ok(admin(project, "POST", "/verdict", json={"outcome": "failed"}))
    findings = len(project.audit())
    project.delete()
    expect(page.locator("#projects .project", has_text="test_pay")).to_have_text(
        f"test_pay[a::b]failed⚑ {findings}"
    )
