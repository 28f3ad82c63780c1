"""The README, the tutorial and the guides run as printed, and every link leads somewhere."""

import re
import shlex
from urllib.parse import urlsplit

import pytest
import yaml

from mock_computer import MockComputer
from mock_computer.cli.explore import explore
from mock_computer.scenario.language.loader import load
from mock_computer.scenario.library import Library
from tests.support import ROOT
from tests.support.commands import paste
from tests.support.wire import needs

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [text for kind, text in BLOCK.findall((ROOT / page).read_text()) if kind == language]


def prose(page):
    return BLOCK.sub("", page.read_text())


@needs("curl")
def test_the_walk_through_works(tmp_path):
    [walk_through] = (block for block in blocks("README.md", "bash") if "pine()" in block)
    with MockComputer() as server:
        # curl's own setting sends the printed port to the free one.
        detour = f"connect-to = 127.0.0.1:7463:127.0.0.1:{urlsplit(server.url).port}\nnoproxy = *\n"
        (tmp_path / ".curlrc").write_text(detour)
        done = paste(f"export CURL_HOME={shlex.quote(str(tmp_path))}\n{walk_through}")
    assert done.stderr == ""
    assert "/errors/" not in done.stdout
    for expected in ("event: needs_input", "Wrote the Q3 report.", "\nQ3,42\n", '2 report.csv"'):
        assert expected in done.stdout


def test_ci_runs_the_readmes_test_command():
    [command] = (block for block in blocks("README.md", "bash") if "pytest" in block)
    assert command in (ROOT / ".ci/run").read_text()


def test_the_readmes_finding_is_the_one_that_the_tutorial_gets():
    [finding] = blocks("README.md", "text")
    assert finding in blocks("docs/tutorial.md", "text")


@pytest.mark.slow
def test_the_tutorial_runs_as_printed(tmp_path):
    client, test, fix = blocks("docs/tutorial.md", "python")
    fixed = re.sub(r"def start_turn.*\n(?: .*\n)+", lambda _: fix, client)
    commands, outputs = (blocks("docs/tutorial.md", kind) for kind in ("bash", "text"))
    steps = [(client, 0), (client, 1), (client, 1), (client, 1), (fixed, 0)]
    (tmp_path / "test_pay.py").write_text(test)
    for command, output, (source, status) in zip(commands, outputs, steps, strict=True):
        (tmp_path / "pay.py").write_text(source)
        done = paste(command, cwd=tmp_path)
        printed = done.stdout + done.stderr
        assert done.returncode == status, printed
        assert [line for line in output.splitlines() if line not in printed] == [], printed


@pytest.mark.slow
@needs("curl")
@needs("jq")
def test_the_test_in_bash_passes(tmp_path):
    [script] = blocks("docs/guides/other-languages.md", "bash")
    (tmp_path / "test.sh").write_text(script)
    done = paste("mock-computer run -- bash test.sh", cwd=tmp_path)
    assert (done.returncode, "No response." in done.stdout) == (0, True), done.stderr
    assert '"type":"result"' in done.stdout


def test_the_guides_scenarios_load():
    examples = blocks("docs/guides/scenarios.md", "yaml")
    assert examples
    assert all(load("example", example.encode()).script.steps for example in examples)


def test_the_guides_faults_are_accepted_and_its_scenarios_exist(project):
    page = "docs/guides/faults.md"
    for block in blocks(page, "python"):
        exec(block, {"mock_computer": project})
    text = prose(ROOT / page)
    faults = re.findall(r"`(fault\(.*?\))`", text)
    assert faults
    for call in faults:
        exec(call, {"fault": project.fault})
    named = set(re.findall(r"\[scenario:([\w-]+)\]", text))
    assert named and named <= {scenario.name for scenario in Library([]).listing(None)}


def test_the_workflow_gives_explore_flags_that_it_has():
    [workflow] = blocks("docs/guides/ci.md", "yaml")
    steps = yaml.safe_load(workflow)["jobs"]["test"]["steps"]
    [command] = (step["run"] for step in steps if " explore " in step.get("run", ""))
    used = set(re.findall(r"--\w[\w-]*", command))
    assert used and used <= {flag for option in explore.params for flag in option.opts}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
            assert anchor in slugs, (target, anchor)


def test_the_readme_links_to_every_page():
    linked = {ROOT / target for target in re.findall(r"\]\(([^)#]*)", prose(ROOT / "README.md"))}
    assert set(PAGES) - linked == {ROOT / "README.md"}
