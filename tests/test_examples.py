import sys

import pytest
from careful import mistakes
from careless import CarelessSession
from client import Refused, Session

from tests.support import ROOT, cli, ok
from tests.support.reports import explore, found
from tests.support.wire import fired

EFFECTS = [
    ("*", "lose_response", {"how": "reset"}),
    ("*", "lose_request", {}),
    ("*", "error", {"problem": "internal", "applied": True}),
    ("*", "delay", {"by": "1ms"}),
    ("*", "truncate", {"after_bytes": 20}),
    ("*", "fragment", {"bytes": 500}),
    ("agent.events", "drop_stream", {"after_events": 1, "mid_event": True}),
    ("agent.events", "duplicate_events", {}),
    ("agent.events", "rewind_stream", {}),
]


def assert_all_is_well(project, rule=None):
    assert mistakes(project.http) == [], rule
    assert project.audit() == [], rule
    assert ok(project.http.get("/sessions")) == {"sessions": []}, rule


@pytest.mark.parametrize(("operation", "effect", "options"), EFFECTS, ids=[e[1] for e in EFFECTS])
def test_the_correct_client_stands_a_fault_on_every_third_request(
    project, operation, effect, options
):
    # The first of its four streams has nothing to rewind, so a third of them would be only one.
    for skip in range(0, 60, 1 if effect == "rewind_stream" else 3):
        project.fault(operation, effect, skip=skip, **options)
    assert mistakes(project.http) == []
    assert sum(fired(project)) >= 2
    assert {finding["rule"] for finding in project.audit()} == {"unused-fault"}


@pytest.mark.parametrize(
    ("operation", "effect"), [("agent.run", "hang"), ("agent.events", "stall_stream")]
)
def test_the_correct_client_stands_silence(project, operation, effect):
    project.fault(operation, effect)
    project.http.timeout = Session.patience
    assert_all_is_well(project)


def test_the_client_collects_a_late_download_once_and_no_upload(project, tmp_path):
    session = Session(project.http, "main", print)
    session.create()
    ok(project.http.post("/v1/sessions/main/artifacts?filename=input.txt", content=b"Mine"))
    for text in ("first", "second"):
        project.incident("download", session="main", filename="invoice.csv", text=text)
        session.collect(tmp_path)
    assert sorted(path.read_text() for path in tmp_path.glob("*/*")) == ["first", "second"]
    assert len(project.journal(operation="artifacts.read")) == 2


def test_the_client_takes_a_refusal_for_a_refusal_unless_it_was_repeating_itself(project):
    Session(project.http, "main", print).create()
    with pytest.raises(Refused, match="session-name-taken"):
        Session(project.http, "main", print).create()


def test_the_careless_client_passes_plainly(project):
    assert (mistakes(project.http, CarelessSession), project.audit()) == ([], [])


def test_the_correct_client_runs_as_a_program():
    done = cli("run", "--", sys.executable, "examples/careful.py", cwd=ROOT)
    assert (done.returncode, "0 errors, 0 warnings" in done.stderr) == (0, True)


@pytest.mark.slow
def test_explore_finds_nothing_in_the_correct_client():
    done = explore(command=[sys.executable, "examples/careful.py"], cwd=ROOT)
    assert (done.returncode, found(done), done.report["left_out"]) == (0, set(), [])
    assert done.report["runs"] < len(done.report["cases"]) * 0.6


@pytest.mark.slow
def test_the_page_alone_shows_all_three_bugs_of_the_careless_client(tmp_path):
    flags = ["--only", "agent.run", "--only", "agent.events", "--html", tmp_path / "report.html"]
    flags += ["--family", "network", "--family", "legal"]
    done = explore(*flags, command=[sys.executable, "examples/careless.py"], cwd=ROOT)
    assert found(done) == {("work-repeated", "agent.run"), ("brittle", "agent.events")}
    assert "Audit warning resume-without-cursor" in (tmp_path / "report.html").read_text()
