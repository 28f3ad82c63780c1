import json

from tests.support import ROOT, cli


def test_list_shows_yours_before_the_bundled_ones(tmp_path):
    (tmp_path / "mine.yml").write_text("description: Pays an invoice.")
    lines = cli("scenarios", "list", "--scenarios", tmp_path).stdout.splitlines()
    assert lines[0].split(None, 1) == ["mine", f"Pays an invoice. ({tmp_path / 'mine.yml'})"]
    bundled = sorted(path.stem for path in (ROOT / "scenarios").iterdir())
    assert sorted(line.split()[0] for line in lines[1:]) == bundled


def test_check_passes_valid_files():
    done = cli("scenarios", "check", ROOT / "scenarios" / "report.yaml")
    assert (done.returncode, done.stdout) == (0, "1 scenario is valid.\n")


def test_check_prints_every_error(tmp_path):
    (tmp_path / "a.yaml").write_text("steps:\n  - wiat: 2s\n  - wait: soon\n")
    (tmp_path / "b.yaml").write_text("steps: []\nsteps: []\n")
    (tmp_path / "c.yaml").write_text('steps:\n  - step: "{{ gaol }}"\n')
    done = cli("scenarios", "check", ".", cwd=tmp_path)
    assert done.returncode == 1
    assert [line.split()[0] for line in done.stdout.splitlines()] == [
        "a.yaml:2:",
        "a.yaml:3:",
        "b.yaml:2:",
        "c.yaml:2:",
    ]


def test_schema_prints_json():
    assert "steps" in json.loads(cli("scenarios", "schema").stdout)["properties"]


def test_import_prints_a_scenario_that_replays_the_turn(session):
    session.play("steps: [{reasoning: 报告}]\nresult: {summary: Done}")
    done = cli("scenarios", "import", "-", input=session.get("/events").text)
    replayed = session.play(done.stdout)
    assert replayed[2]["payload"] == {"text": "报告"}
    assert replayed[-1]["payload"]["summary"] == "Done"


def test_import_names_what_is_wrong_with_a_capture(tmp_path):
    (tmp_path / "empty.sse").write_text(": ka\n\n")
    done = cli("scenarios", "import", "empty.sse", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("mock-computer: empty.sse: ")
