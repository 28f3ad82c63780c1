"""The HTML report, in a browser."""

import pytest

from tests.support.commands import BLIND_RETRY, script
from tests.support.reports import explore
from tests.support.wire import needs

pytestmark = needs("curl")
MARKUP = "<img src=x onerror=alert(1)></pre>{{7*7}}"


@pytest.fixture
def report(tmp_path):
    own = f"""made=$(call /__mock/projects -d '{{"name": "{MARKUP}"}}')
        MOCK_COMPUTER_TOKEN=$(grep -o 'ct_[0-9a-f]*' <<<"$made")"""
    command = script(own + BLIND_RETRY.replace("Pay", MARKUP))
    done = explore("--family", "network", "--html", tmp_path / "report.html", command=command)
    return done.report, (tmp_path / "report.html").as_uri()


def test_the_map_leads_to_timelines_and_callers_text_stays_text(browser, report):
    written, address = report
    with browser.new_context() as context:
        page, asked = context.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        finding = page.locator(".finding").first.inner_text()
        assert f'The agent did "{MARKUP}" twice.' in finding
        assert written["findings"][0]["replay"].split()[-1] in finding
        assert page.locator("th[scope=row]").all_inner_texts() == [
            "sessions.create#1",
            "agent.run#1",
        ]
        for outcome, tone in (("harmed", "bad"), ("survived", "good")):
            cases = [case for case in written["cases"] if case["outcome"] == outcome]
            assert page.locator(f"td .{tone}").count() == len(cases) > 0

        assert page.locator(".case:visible").count() == 0
        page.get_by_label(f"{MARKUP} agent.run#1:lose_response: harmed").click()
        disturbed, clean = page.locator(".case:visible .sides pre").all_inner_texts()
        assert (disturbed.count("/agent/run"), clean.count("/agent/run")) == (2, 1)
        assert "lose_response" in page.locator(".case:visible mark").first.inner_text()
        assert (page.locator("img, script").count(), set(asked) - {address}) == (0, set())
