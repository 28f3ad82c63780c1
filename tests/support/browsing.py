"""Shorthands for using the page."""

import os

import pytest


def not_in_firefox(what):
    is_firefox = os.environ.get("TEST_BROWSER") == "firefox"
    return pytest.mark.skipif(is_firefox, reason=f"Playwright can't {what} in Firefox")


def expect(subject):
    from playwright import sync_api

    sync_api.expect.set_options(timeout=15_000)
    return sync_api.expect(subject)


def watch(page, project, name="main"):
    page.goto(f"{project.url}/__mock/ui#/{project.id}/{name or ''}")
    expect(page.locator("#connection")).to_have_text("Live")


def rows(page, text=None):
    return page.locator("#rows .row", has_text=text)


def selected_row(page):
    return page.locator("#rows [aria-selected=true]")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def follow(page, name):
    page.get_by_role("link", name=name).click()


def say(page, label, text):
    page.get_by_role("textbox", name=label, exact=True).fill(text)
    page.keyboard.press("Enter")


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def run_scenario(page, name):
    page.get_by_label("Scenario", exact=True).select_option(name)
    press(page, "Run")


def pasted(page):
    """What is on the clipboard, read as a person would: by pasting it."""
    page.evaluate(
        "document.body.append(Object.assign(document.createElement('textarea'), {id: 'pad'}))"
    )
    pad = page.locator("#pad")
    pad.press("ControlOrMeta+v")
    expect(pad).not_to_have_value("")
    text = pad.input_value()
    pad.evaluate("pad => pad.remove()")
    return text


def is_uncovered(locator):
    """Whether its middle is in the window, with nothing on top of it."""
    return locator.evaluate(
        """element => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )
