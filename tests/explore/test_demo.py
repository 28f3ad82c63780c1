import re

import pytest

from tests.support import cli


@pytest.mark.slow
def test_the_demo_shows_a_lost_run_and_a_question():
    done = cli("demo")
    assert done.returncode == 0
    story = "/agent/run.*disconnected.*/agent/turns.*needs_input.*/agent/answer.*result.*0 errors"
    assert re.search(story, done.stdout, re.DOTALL)
    assert done.stdout.count("> POST /v1/sessions/demo/agent/run") == 1
    assert re.search(r'work-repeated \(agent.run.*\n.*"Pay the invoice" twice', done.stdout)
