"""Acting from the page, in a browser: as the client, as the agent, and on the project."""

import re
from pathlib import Path

import pytest

from mock_computer import MockComputer
from tests.support import Session, admin, ok, types
from tests.support.browsing import (
    button,
    expect,
    follow,
    is_uncovered,
    not_in_firefox,
    press,
    rows,
    run_scenario,
    say,
    watch,
)


def faults(project):
    return ok(admin(project, "GET", "/faults"))["faults"]


def slow_double_click(page, name, until):
    """With the page redrawn between its two clicks."""
    box = button(page, name).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.up()
    until()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def test_a_lost_run_is_lost_from_the_page_too(page, project, session):
    watch(page, project)
    page.get_by_label("Scenario", exact=True).select_option("lost-run-request")
    expect(page.locator("#picked")).to_contain_text("no turn starts until it is sent again")
    press(page, "Run")
    expect(page.locator("#notice")).to_contain_text("got no response")
    expect(rows(page, "fault: lose_request")).to_contain_text("by the inspector")
    assert project.turns() == []
    press(page, "Run")
    expect(rows(page, "Paid the invoice in turn 1.")).to_be_visible()

    run_scenario(page, "lost-run-response")
    expect(rows(page, "fault: lose_response")).to_contain_text("lost")
    expect(rows(page, "Paid the invoice in turn 2.")).to_be_visible()
    assert project.audit() == []


@pytest.mark.parametrize("generation", ["/v1", "/v2"])
def test_a_stream_breaks_as_its_scenario_says_each_time(page, project, session, generation):
    page.set_viewport_size({"width": 1360, "height": 1400})
    watch(page, project)
    page.get_by_label("API generation").select_option(label=generation)
    for times in (1, 2):
        run_scenario(page, "dropped-stream")
        expect(rows(page, "fault: drop_stream")).to_have_count(times)
        expect(rows(page, "agent.events")).to_have_count(2 * times)
        expect(rows(page, re.compile("agent.events.*open"))).to_have_count(0)
    run_scenario(page, "duplicate-events")
    expect(rows(page, "duplicated")).to_be_visible()
    assert project.audit() == []


def test_a_broken_scenario_file_shows_its_line(page, tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("steps:\n  - step: Fine\n")
    with MockComputer(scenarios=[tmp_path]) as server:
        watch(page, server.project(), None)
        file.write_text("steps:\n  - step: Fine\n  - stpe: Typo\n")
        expect(page.locator("#banners")).to_contain_text(re.compile(r"mine\.yaml:3:.*stpe"))
        file.write_text("steps:\n  - step: Mended\n")
        expect(page.locator("#banners")).to_be_empty()


@pytest.mark.parametrize("kind", ["lose_sandbox", "fail_sandbox", "reject_tokens", "spend_limit"])
def test_a_dead_end_offers_a_reset(page, project, session, kind):
    page.on("dialog", lambda dialog: dialog.accept())
    watch(page, project)
    page.get_by_label("Kind").select_option(kind)
    press(page, "Cause incident")
    expect(rows(page, kind)).to_be_visible()
    press(page, "Reset project")
    press(page, "Make a session")
    say(page, "Goal", "Hello again")
    expect(rows(page, "completed")).to_be_visible()


@not_in_firefox("say how a click is counted")
def test_a_double_click_acts_once(page, project, session):
    project.add_scenario("gates", "steps: [hold: one, hold: two]")
    watch(page, project)
    button(page, "Arm fault").dblclick()
    expect(page.locator("#faults li")).to_have_count(1)
    slow_double_click(
        page, "Arm fault", lambda: expect(page.locator("#faults li")).not_to_have_count(1)
    )
    page.get_by_label("Scenario", exact=True).select_option("default")
    button(page, "Run").dblclick()
    expect(rows(page, "completed")).to_be_visible()

    run_scenario(page, "gates")
    slow_double_click(page, "Open gate one", expect(button(page, "Open gate two")).to_be_visible)
    press(page, "Take control")  # by its end, the page has sent whatever it was going to
    expect(button(page, "Release control")).to_be_visible()
    assert [turn.state for turn in project.turns()] == ["ended", "running"]
    expect(page.locator("#gates")).to_have_text("twoawaitedOpenoneopenClose")
    assert len(faults(project)) == 2


@pytest.mark.parametrize(
    ("then", "label", "offer", "kind"),
    [("ask: Which", "Answer", "the answer", "answer"), ("step: Done", "Goal", "a goal", "run")],
)
def test_a_half_typed_steer_is_not_sent_as_something_else(
    page, project, session, then, label, offer, kind
):
    session.start(f"steps: [hold: go, {then}]")
    watch(page, project)
    page.get_by_label("Steer").fill("Use eur")
    project.open_gate("go")
    expect(page.locator("#overtaken")).to_contain_text("you began this text as a steer")
    page.keyboard.type("os")
    page.keyboard.press("Enter")
    expect(page.get_by_label(label)).to_have_value("Use euros")
    assert types(session.history()).count("input") == 1
    press(page, f"Use it as {offer}")
    page.keyboard.press("Enter")
    expect(rows(page, f"{kind}Use euros")).to_be_visible()


def test_a_picked_scenario_is_for_one_run_and_yields_to_no_tag(page, project, session):
    watch(page, project)
    run_scenario(page, "agent-error")
    expect(rows(page, "Turn 1")).to_contain_text("agent-error")
    say(page, "Goal", "Hello")
    expect(rows(page, "Turn 2")).to_contain_text("default")
    page.get_by_label("Scenario", exact=True).select_option("question")
    say(page, "Goal", "[scenario:report]")
    expect(page.locator("#notice")).to_contain_text("has [scenario:report], and question is picked")
    assert len(project.turns()) == 2


def test_a_wait_counts_down_and_can_be_skipped(page, project, session):
    session.start("steps: [wait: 87600h]", constraints={"max_wall_ms": 2**40})
    watch(page, project)
    for by, left in [(0, "10y"), ("87570h", "1d 6h"), ("29h58m30s", "1m 30s")]:
        project.advance(by)
        expect(page.locator("#activity")).to_contain_text(f"waiting for {left} to pass")
    press(page, "Skip the wait")
    expect(page.locator("#activity")).to_have_text("Turn 1 ended: completed")


def test_one_fault_rule_is_removed_alone(page, project, session):
    for operation in ("agent.run", "exec", "agent.status"):
        project.fault(operation, "error", status=503)
    watch(page, project)
    press(page, "Remove error on agent.run")
    expect(page.locator("#faults li")).to_have_count(2)
    assert [rule["operation"] for rule in faults(project)] == ["exec", "agent.status"]
    session.run()


def test_a_fault_is_armed_for_requests_that_contain_a_text(page, project, session):
    watch(page, project)
    say(page, "Contains", "2026")
    expect(page.locator("#faults li")).to_contain_text("2026")
    assert [rule["contains"] for rule in faults(project)] == ["2026"]


def test_canceling_a_v2_question_adds_a_row(page, project, session_v2):
    session_v2.play("steps: [ask: Which]")
    watch(page, project)
    press(page, "Cancel turn")
    expect(rows(page).last).to_contain_text("The question of turn 1 was canceled")


def test_names_are_trimmed_and_refusals_speak_of_the_form(page, project, session):
    session.start("steps: [hold: sign off]")
    watch(page, project)
    say(page, "Gate name", "  sign off ")
    expect(rows(page, "completed")).to_be_visible()
    for label, text, refusal in [
        ("Gate name", "  ", "Enter the name of a hold step's gate."),
        ("Skip", "many", "“Skip” must be a whole number."),
        ("Advance by", "soon", "“Advance by” must be a duration such as 250ms"),
        ("Goal", " ", "“Goal” must not be empty."),
    ]:
        say(page, label, text)
        expect(page.locator("#notice")).to_contain_text(refusal)
        expect(page.get_by_role("textbox", name=label, exact=True)).to_be_focused()


@pytest.mark.parametrize("width", [1360, 700])
def test_the_notice_covers_no_button(page, project, session, width):
    session.start("steps: [hold: go]")
    page.set_viewport_size({"width": width, "height": 900})
    watch(page, project)
    for label, text in [("Advance by", "soon"), ("Steer", " ")]:
        say(page, label, text)
        expect(page.locator("#notice")).to_contain_text(label)
        assert is_uncovered(page.locator("#notice"))
        for control in page.locator("button:visible, input:visible, select:visible").all():
            control.scroll_into_view_if_needed()
            assert is_uncovered(control)


@pytest.mark.mock_computer(agent="live")
def test_a_person_plays_the_agent_and_saves_the_turn(page, project, any_session):
    watch(page, project)
    expect(page.locator("#agent-box")).to_be_hidden()
    any_session.run("Total the ledger")
    say(page, "What the agent says", "Two quarters are {{ open }}.")
    expect(rows(page, "Two quarters are {{ open }}.")).to_be_visible()
    page.get_by_role("radio", name="Ask").check()
    say(page, "Question", "Which quarter?")
    expect(button(page, "Ask")).to_be_disabled()
    say(page, "Answer", "Q3")
    page.get_by_role("radio", name="Write a file").check()
    expect(button(page, "Write")).to_be_enabled()
    page.get_by_label("Text of the file").fill("Q3,42\n")
    for path in ("../outside", " ", ".", "out/"):
        say(page, "Path", path)
        expect(page.locator("#agent-box #notice")).to_contain_text("“Path”")
        expect(page.get_by_label("Path")).to_have_attribute("aria-invalid", "true")
        expect(page.get_by_label("Text of the file")).to_have_value("Q3,42\n")
        press(page, "Dismiss")
    for name in ("report.csv", "scratch.txt"):
        say(page, "Path", name)
        expect(page.locator("#notice")).to_contain_text(f"Wrote {name}")
    page.get_by_role("radio", name="Finish").check()
    page.get_by_label("Deliver scratch.txt").uncheck()
    project.turns()[0].write("third.txt", "3")
    page.get_by_label("Deliver third.txt").uncheck()
    say(page, "Summary", "Totaled.")
    expect(page.locator("#agent-box")).to_be_hidden()
    played = any_session.history()
    assert played[-1]["payload"]["summary"] == "Totaled."
    (artifact,) = any_session.artifacts()
    assert project.http.get(f"{any_session.v1}/artifacts/{artifact['id']}").text == "Q3,42\n"

    follow(page, "Save as a scenario")
    page.get_by_label("Scenario name").fill("ledger")
    press(page, "Add to project")
    expect(page.locator("#notice")).to_contain_text("agent is live")
    press(page, "Add to project")
    expect(page.locator("#notice")).to_contain_text("“Scenario name” is taken")

    Session(project, "again", any_session.generation).run("[scenario:ledger]")
    follow(page, "again")
    say(page, "Answer", "Q3")
    expect(rows(page, "Totaled.")).to_be_visible()
    expect(rows(page, "Two quarters are {{ open }}.")).to_be_visible()


@not_in_firefox("see a download")
def test_a_turn_is_downloaded_as_a_scenario_after_its_project_has_gone(page, project, session):
    session.play("steps: [step: Once]")
    expected = project.turns()[0].as_scenario()
    project.delete()
    watch(page, project)
    rows(page, "Turn 1").click()
    with page.expect_download() as started:
        press(page, "Download")
    assert started.value.suggested_filename == "main-turn-1.yaml"
    assert Path(started.value.path()).read_text() == expected
