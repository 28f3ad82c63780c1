import re

from tests.support import cli


def test_the_demo_shows_a_lost_run_and_a_question():
    done = cli("demo")
    assert (done.returncode, done.stderr) == (0, "")
    story = "/agent/run.*disconnected.*/agent/turns.*needs_input.*/agent/answer.*result.*0 errors"
    assert re.search(story, done.stdout, re.DOTALL)
    assert done.stdout.count("/agent/run") == 1
