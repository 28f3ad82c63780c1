"""A browser page for the inspector's tests."""

import re

import pytest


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
