"""The README runs as printed, and the reference pages miss nothing."""

import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest

from mock_computer import MockComputer
from mock_computer.cli.explore import explore
from mock_computer.cli.serve import serve
from mock_computer.dispatch import ROUTER
from mock_computer.domain.options import ProjectConfig
from mock_computer.explore.judging.harm import harms
from mock_computer.explore.planning.kinds import KINDS
from tests.support import CLEAN_ENV, ROOT

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_walk_through_works(tmp_path):
    with MockComputer() as server:
        # curl's own setting sends the printed port to the free one.
        detour = f"connect-to = 127.0.0.1:7463:127.0.0.1:{urlsplit(server.url).port}\nnoproxy = *\n"
        (tmp_path / ".curlrc").write_text(detour)
        done = subprocess.run(
            ["bash", "-c", next(block for block in blocks("bash") if "pine()" in block)],
            env=CLEAN_ENV | {"CURL_HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert done.stderr == ""
    assert "/errors/" not in done.stdout
    for expected in ("event: needs_input", "Wrote the Q3 report.", "\nQ3,42\n", '2 report.csv"'):
        assert expected in done.stdout


def test_the_pytest_example_passes(pytester):
    pytester.makepyfile(blocks("python")[0])
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_ci_runs_the_readmes_test_command():
    command = next(block for block in blocks("bash") if "pytest" in block)
    assert command in (ROOT / ".ci" / "run").read_text()


def test_every_flag_option_and_admin_route_is_documented():
    server, admin = ((ROOT / "docs" / name).read_text() for name in ("server.md", "admin-api.md"))
    assert [
        flag for option in serve.params for flag in option.opts if f"`{flag}" not in server
    ] == []
    assert [name for name in ProjectConfig.model_fields if f"| `{name}` |" not in admin] == []
    routes = (o.path for o in ROUTER.operations if o.documented and o.name.startswith("admin."))
    assert [path for path in routes if "/" + path.rpartition("/")[2] + "`" not in admin] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
            assert anchor in slugs, (target, anchor)


def test_every_harm_has_a_page_and_every_kind_and_flag_of_explore_is_named():
    page = (ROOT / "docs/explore.md").read_text()
    assert [name for name in harms() if f"(harms/{name}.md)" not in page] == []
    own = ("--scenarios", *(f"--{name.replace('_', '-')}" for name in ProjectConfig.model_fields))
    flags = [flag for option in explore.params for flag in option.opts if flag.startswith("--")]
    assert [name for name in (*KINDS, *flags) if f"`{name}" not in page and name not in own] == []
