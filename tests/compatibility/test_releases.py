"""Programs written against a release, and what they stored, work on this version."""

import json

import pytest

from mock_computer import MockComputer
from tests.compatibility import surface
from tests.compatibility.probes import (
    HERE,
    RELEASES,
    known_part,
    play,
    read,
    read_everything,
    stored_projects,
)
from tests.runtime.samples.make import unpack
from tests.support import ROOT, admin, ok
from tests.support.restarts import Server

# Each break that we made on purpose, and the words with which CHANGELOG.md names it.
DELIBERATE_BREAKS = {
    "mock-computer sweep is gone": "`sweep`",
    "mock-computer explore lost `--budget: = 5m`": "`--budget",
}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def current():
    return surface.describe()


def test_names_flags_routes_and_scenario_keys_are_all_still_there(release, current):
    found = surface.breaks(read(release / "surface.jsonl"), current)
    assert [each for each in found if each not in DELIBERATE_BREAKS] == []


@pytest.mark.parametrize("deliberate", DELIBERATE_BREAKS)
def test_a_deliberate_break_is_real_and_in_the_changelog(deliberate, current):
    surfaces = (read(release / "surface.jsonl") for release in RELEASES)
    assert any(deliberate in surface.breaks(released, current) for released in surfaces)
    assert DELIBERATE_BREAKS[deliberate] in (ROOT / "CHANGELOG.md").read_text()


def test_losses_and_new_demands_are_breaks_and_additions_are_not(current):
    def breaks_with(owner, add=(), drop=()):
        changed = current | {owner: {*current[owner], *add} - set(drop)}
        return surface.breaks(current, changed)

    assert surface.breaks(current | {"GET /old": []}, current) == ["GET /old is gone"]
    assert breaks_with("POST /sessions", drop=["body.name: string"])
    assert breaks_with("POST /sessions", add=["needs body.label"])
    assert breaks_with("Project.fault", add=["needs reason"])
    assert breaks_with("mock-computer serve", drop=["--port: from MOCK_COMPUTER_PORT"])
    assert not breaks_with("POST /sessions", add=["body.new: object", "needs body.new.field"])
    assert not breaks_with("Project.fault", drop=["needs effect"])


@pytest.mark.slow
def test_a_users_tests_pass(pytester):
    pytester.makeini(f"[pytest]\nmock_computer_scenarios = '{HERE / 'every_key'}'")
    pytester.makepyfile((HERE / "users_tests.py").read_text())
    pytester.runpytest_subprocess("--strict-markers", "--strict-config").assert_outcomes(passed=3)


def test_fault_rules_are_accepted_and_mean_the_same(release, project):
    for rule, before in read(release / "fault-rules.jsonl").items():
        now = ok(admin(project, "POST", "/faults", content=rule), 201)
        assert known_part(now, before) == before
        project.add_scenario("faulty", json.dumps({"faults": [json.loads(rule)]}))


def test_scenario_files_play_to_the_same_events(release):
    plays = read(release / "plays.jsonl")
    assert len(plays) == 2 * len(list(release.glob("scenarios/*/*.yaml"))) > 0
    with MockComputer(release / "scenarios", clock="manual") as server:
        for title, before in plays.items():
            name, generation = title.split(" v")
            now = play(server.project(), name, int(generation))
            assert known_part(now, before) == before, title


def test_a_data_directory_gives_the_same_answers_and_can_be_worked_on(release, tmp_path):
    unpack(release / "data", tmp_path)
    before = read(release / "data-answers.jsonl")
    with Server(tmp_path) as server:
        assert known_part(read_everything(server.start()), before) == before
        server.restart()
        assert known_part(read_everything(server), before) == before

        project = stored_projects(server)[0]
        for agent in ("/v1/sessions/v1-finished/agent", "/v2/sessions/v2-finished/agent"):
            ok(project.http.post(f"{agent}/run", json={"goal": "[scenario:recall]"}))
            project.advance(0)
            events = ok(project.http.get(f"{agent}/events/page"))["events"]
            assert events[-1]["payload"]["summary"] == "teal"
