"""A finished run in a browser: its history, its requests in full, and the address of each view."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from mock_computer import MockComputer
from tests.support import CLEAN_ENV, CLI, CUT, ROOT, Session, admin, bearer, ok, sdk
from tests.support.browsing import (
    expect,
    follow,
    is_uncovered,
    pasted,
    press,
    rows,
    selected_row,
    tab,
    watch,
)

BIG = 2**63 + 1


def details(page):
    return page.locator("#details")


def lose_a_run_and_resend_it(project, session):
    project.fault("agent.run", "lose_response")
    with suppress(*CUT):
        session.post("run", goal="Pay the invoice")
    project.advance(0)
    session.run("Pay the invoice")
    project.advance(0)


def test_it_opens_on_the_run_that_has_just_finished(page):
    with MockComputer() as server:
        project = server.project()
        variables = {"MOCK_COMPUTER_URL": server.url, "MOCK_COMPUTER_TOKEN": project.token}
        command = [sys.executable, ROOT / "examples/careful.py"]
        subprocess.run(command, check=True, env=os.environ | variables | {"no_proxy": "127.0.0.1"})
        project.delete()
        page.goto(f"{server.url}/__mock/ui")
        expect(page.locator("#title")).to_have_text("reviewended/v1project deleted")
        expect(rows(page, "sessions.destroy")).to_be_in_viewport()
        page.get_by_label("Filter the timeline").fill("completed")
        expect(rows(page, "result")).to_have_count(3)
        tab(page, "Files")
        expect(page.locator("#files li", has_text="customer-report.md")).to_contain_text("read")


def test_it_keeps_up_with_a_client_that_attaches_works_and_ends(page, project):
    watch(page, project, None)
    computer = sdk.Sdk(project).create()
    computer.session()
    computer.wait(computer.agent("run", goal="[scenario:report]"))
    expect(rows(page, "agent.run")).to_be_visible()
    ok(computer.call("DELETE", "/sessions/main"))
    computer.sandbox.stop()
    expect(page.locator("#activity")).to_have_text("1 Computer running, 1 ended")
    page.locator("#projects section", has_text=project.id).get_by_text("main").click()
    expect(rows(page, "Wrote the report")).to_be_visible()
    expect(rows(page).last).to_contain_text("sandboxended")
    expect(page.locator("#projects")).to_contain_text(f"{computer.sandbox.id} ended")
    expect(page.locator("#message-box")).to_be_hidden()


def test_it_goes_along_with_an_app_that_starts_again(page, project, session):
    session.play("steps: [step: First life]")
    watch(page, project)
    ok(project.http.delete(session.root))
    expect(page.locator("#title")).to_contain_text("ended")
    expect(rows(page, "First life")).to_be_visible()

    ok(admin(project, "POST", "/reset"))
    Session(project).play("steps: [step: Second life]")
    expect(rows(page, "Second life")).to_be_visible()
    expect(rows(page, "First life")).to_have_count(0)
    page.go_back()
    expect(rows(page, "First life")).to_be_visible()
    follow(page, "Show that one")
    ok(admin(project, "DELETE"))
    expect(page.locator("#title")).to_contain_text("project deleted")
    expect(rows(page, "Second life")).to_be_visible()


def test_an_open_row_stays_the_same_request_through_a_reset(page, project, session):
    session.run("The first goal")
    watch(page, project)
    rows(page, "agent.run").click()
    ok(admin(project, "POST", "/reset"))
    Session(project).run("The second goal")
    expect(page.locator("#banners")).to_contain_text("A later session has this name")
    page.reload()
    expect(details(page)).to_contain_text("The first goal")
    rows(page, "sessions.create").click()
    rows(page, "agent.run").click()
    expect(details(page)).to_contain_text("The first goal")


def test_a_link_to_a_run_that_is_gone_selects_nothing_in_its_place(page, project, session):
    page.goto(f"{project.url}/__mock/ui#/{project.id}/main?history=gone&session=1&row=r1")
    expect(page.locator("#banners")).to_contain_text("no longer keeps what that link names")
    expect(rows(page, "sessions.create")).to_be_visible()
    expect(details(page)).to_be_hidden()
    page.goto(f"{project.url}/__mock/ui#/{project.id}/later")
    expect(page.locator("#banners")).to_contain_text("No session later")
    Session(project, "later")
    expect(rows(page, "#2")).to_be_visible()
    page.goto(f"{project.url}/__mock/ui#/nobody")
    expect(page.locator("#banners")).to_contain_text("no project nobody")


def test_open_details_follow_their_row(page, project, session):
    session.start("steps: [hold: go, step: Later]")
    with session.stream() as events:
        events.until("status")
        watch(page, project)
        rows(page, "agent.events").click()
        expect(details(page)).to_contain_text("2 events")
        project.open_gate("go")
        total = 2 + len(list(events))
    expect(details(page)).to_contain_text(f"{total} events")
    expect(details(page).locator(".tag", has_text="open")).to_have_count(0)
    follow(page, re.compile(r"\d+ step"))
    expect(selected_row(page)).to_contain_text("Later")


def test_reload_back_and_a_pasted_link_keep_the_place(page, project, session):
    session.play("steps: [{repeat: 300, steps: [step: 'Item {{ index }}.']}]")
    session.sh("mkdir deep && echo inside > deep/a.txt")
    watch(page, project)
    page.get_by_label("Show", exact=True).select_option("Events")
    page.get_by_label("Filter the timeline").fill("item")
    page.locator("#rows").evaluate("rows => rows.scrollTo(0, 3000)")
    rows(page, "Item 140.").click()
    link = page.url

    def expect_the_row(page):
        expect(selected_row(page)).to_contain_text("Item 140.")
        expect(selected_row(page)).to_be_in_viewport()
        expect(details(page)).to_contain_text("Item 140.")
        expect(page.get_by_label("Filter the timeline")).to_have_value("item")
        expect(page.get_by_label("Show", exact=True)).to_have_value("events")

    page.reload()
    expect_the_row(page)
    tab(page, "Files")
    press(page, "deep/")
    press(page, "a.txt")
    page.reload()
    expect(details(page).locator("pre")).to_have_text("inside\n")
    for _ in range(3):
        page.go_back()
    expect_the_row(page)
    other = page.context.new_page()
    other.goto(link)
    expect_the_row(other)


def test_a_held_arrow_key_leaves_the_last_row_in_the_address(page, project, session):
    session.play("steps: [{repeat: 300, steps: [step: 'Item {{ index }}.']}]")
    watch(page, project)
    rows(page, "Item 300.").click()
    page.locator("#rows").evaluate(
        """rows => {
            for (let n = 0; n < 250; n++)
                rows.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowUp"}));
        }"""
    )
    expect(details(page)).to_contain_text(re.compile(r"Item 5\d\."))
    expect(page).to_have_url(re.compile(f"row={selected_row(page).get_attribute('id')}$"))


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_a_request_is_read_and_copied_exactly(page, project, session, has_clipboard_api):
    if not has_clipboard_api:  # as on plain HTTP to a host that isn't localhost
        page.add_init_script("delete Navigator.prototype.clipboard")
    session.play(f"steps: [emit: {{type: odd, payload: {{id: {BIG}}}}}]", context={"id": BIG})
    watch(page, project)
    rows(page, "odd").click()
    expect(details(page)).to_contain_text(f'"id": {BIG}')
    rows(page, "agent.run").click()
    expect(details(page)).to_contain_text("authorization: Bearer ct_***")
    press(page, "Copy Request body")
    assert f'"id":{BIG}' in pasted(page)
    press(page, "Copy as curl")
    variables = {"COMPUTER_TOKEN": project.token, "no_proxy": "127.0.0.1"}
    subprocess.run(["sh", "-c", pasted(page)], check=True, env=os.environ | variables)
    expect(rows(page, "Turn 2")).to_be_visible()


def test_the_filter_finds_each_text_that_a_row_shows(page, project, session):
    lose_a_run_and_resend_it(project, session)
    session.follow()
    session.follow()
    project.incident("reject_tokens")
    session.get()
    page.set_viewport_size({"width": 1360, "height": 1400})
    watch(page, project)
    expect(rows(page, "unauthorized")).to_be_visible()
    texts = set(filter(None, page.locator("#rows .row :not(:has(*))").all_text_contents()))
    assert {"fault: lose_response", "⚑ blind-run-retry", "Turn 2", "reject_tokens"} < texts
    for text in texts:
        page.get_by_label("Filter the timeline").fill(text)
        found = rows(page).all_text_contents()
        assert found and all(text.lower() in row.lower() for row in found), text


def test_a_finding_leads_to_its_requests_and_they_to_it(page, project, session):
    lose_a_run_and_resend_it(project, session)
    watch(page, project, None)
    tab(page, "Audit")
    follow(page, "#2 agent.run")
    expect(page.get_by_role("heading", level=1)).to_have_text("main")
    expect(selected_row(page)).to_contain_text("⚑ blind-run-retry")
    expect(details(page)).to_contain_text("responded with 202. The client never saw")
    follow(page, "#3 agent.run")
    expect(selected_row(page)).to_contain_text("#3")
    follow(page, "blind-run-retry")
    expect(page.locator("#audit [aria-current]")).to_contain_text("pay the invoice twice")


def test_a_replay_that_is_kept_opens_on_its_finding(page):
    replay = ["explore", "--replay", "agent.run#2:lose_response", "--keep", "--"]
    command = [*CLI, *replay, sys.executable, ROOT / "examples/careless.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=CLEAN_ENV) as exploring:
        try:
            page.goto(next(line for line in exploring.stdout if "/__mock/ui" in line).split()[-1])
            finding = page.locator("#pinned .finding", has_text="work-repeated")
            expect(finding).to_contain_text("Fix: Read the turns")
            expect(selected_row(page)).to_contain_text("fault: lose_response")
            expect(selected_row(page)).to_be_in_viewport()
            finding.get_by_role("link").last.click()
            expect(selected_row(page)).to_contain_text("agent.run202")
            expect(selected_row(page)).not_to_contain_text("fault")
        finally:
            exploring.send_signal(signal.SIGINT)


def test_requests_with_a_wrong_token_are_found(page):
    with MockComputer() as server, httpx.Client(base_url=server.url) as http:
        page.goto(f"{server.url}/__mock/ui")
        http.get("/sessions", headers=bearer("ct_mistyped"))
        follow(page, "1 request")
        rows(page, "401").click()
        expect(details(page)).to_contain_text("Refused as unauthorized")


def test_in_a_narrow_window_the_details_leave_the_row_and_the_focus_in_view(page, project, session):
    session.play("steps: [{repeat: 80, steps: [step: 'Item {{ index }}.']}]")
    page.set_viewport_size({"width": 700, "height": 700})
    watch(page, project)
    rows(page, "agent.events").click()
    for key in ("End", "ArrowUp", "PageUp", "ArrowDown"):
        page.keyboard.press(key)
        expect(selected_row(page)).to_be_in_viewport(ratio=1)
        assert is_uncovered(selected_row(page))
    expect(details(page)).to_contain_text("Item")
    for _ in range(2):
        page.keyboard.press("Tab")
        assert is_uncovered(page.locator(":focus"))
    page.keyboard.press("Escape")
    expect(page.locator("#rows")).to_be_focused()
