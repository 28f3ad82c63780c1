"""A page in Chromium, or with `TEST_BROWSER=firefox` in Firefox."""

import os
import re
import shutil

import pytest

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def missing(what):
    give_up = pytest.fail if os.environ.get("REQUIRE_BROWSER") == "1" else pytest.skip
    give_up(f"{what} isn't installed")


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


# For a module only: while Playwright runs, its event loop keeps asyncio.run from working.
@pytest.fixture(scope="module")
def browser():
    try:
        from playwright import sync_api
    except ImportError:
        missing("Playwright")
    with sync_api.sync_playwright() as playwright:
        if os.environ.get("TEST_BROWSER") == "firefox":
            path = installed("firefox", "firefox-esr")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            path = installed("chromium", "chromium-browser", "google-chrome")
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the policy or a call outside `/__mock`."""
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        page, errors, logged, asked = context.new_page(), [], [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: logged.append(message.text))
        page.on("request", lambda request: asked.append(request.url))
        page.asked = asked
        yield page
    assert not errors
    assert [text for text in logged if "Failed to load resource" not in text] == []
    own = re.compile(r"http://127\.0\.0\.1:\d+/(__mock/|$)|data:|blob:")
    assert [url for url in asked if not own.match(url)] == []
