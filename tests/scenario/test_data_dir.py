"""Scenarios that a release stored in a data directory still load."""

import sqlite3
from contextlib import closing

from tests.compatibility.probes import RELEASES, stored_projects
from tests.runtime.samples.make import DATABASE, unpack
from tests.support import ok
from tests.support.restarts import Server


def test_a_stored_scenario_with_truncated_text_plays_as_before(tmp_path):
    unpack(RELEASES[0] / "data", tmp_path)
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database, database:
        edit = "UPDATE records SET body = replace(body, ?, ?)"
        database.execute(edit, ("{summary: '{{ memory.colour }}'}", r"\n  summary: Paid #1001"))
    with Server(tmp_path) as server:
        project, agent = stored_projects(server.start())[0], "/v1/sessions/v1-finished/agent"
        ok(project.http.post(f"{agent}/run", json={"goal": "[scenario:recall]"}))
        project.advance(0)
        events = ok(project.http.get(f"{agent}/events/page"))["events"]
    assert events[-1]["payload"]["summary"] == "Paid"
