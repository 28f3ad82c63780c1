"""The `browser` fixture: Chromium, or Firefox with `TEST_BROWSER=firefox`."""

import os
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


def installed(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} isn't installed")


# For a module only: while Playwright runs, its event loop keeps asyncio.run from working.
@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="Playwright isn't installed")
    with sync_api.sync_playwright() as playwright:
        if os.environ.get("TEST_BROWSER") == "firefox":
            path = installed("firefox", "firefox-esr")
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        else:
            path = installed("chromium", "chromium-browser", "google-chrome")
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
