"""The rules that this test suite keeps for itself."""

import re
import subprocess
import sys

import pytest

from tests.support import CLEAN_ENV, ROOT
from tests.support.nested_pytest import ONLY_NAMED_PLUGINS

SKIPPING = """
import pytest
from tests.support.skips import NOT_ROOT

@pytest.mark.skipif(True, reason="by a mark")
def test_marked(): pass

def test_called(): pytest.skip("in the body")

def test_allowed(): pytest.skip(NOT_ROOT)

@pytest.mark.xfail
def test_expected_to_fail(): assert False
"""


@pytest.mark.parametrize(
    ("ci", "flags", "status", "summary"),
    [
        ("", [], 0, "4 skipped, 1 xfailed in"),
        ("true", [], 1, "1 failed, 1 skipped, 1 xfailed, 2 errors in"),
        pytest.param(
            "true",
            ["-p", "xdist.plugin", "-n", "1"],
            1,
            "1 failed, 1 skipped, 1 xfailed, 2 errors in",
            marks=pytest.mark.slow,
        ),
    ],
    ids=["local", "ci", "ci with xdist"],
)
def test_in_ci_a_skip_fails_unless_its_reason_is_listed(tmp_path, ci, flags, status, summary):
    (tmp_path / "test_skipping.py").write_text(SKIPPING)
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('no_such_module')")
    command = [sys.executable, "-m", "pytest", "-p", "tests.support.skips", *flags]
    done = subprocess.run(
        [*command, "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=CLEAN_ENV | ONLY_NAMED_PLUGINS | {"CI": ci, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert summary in done.stdout.splitlines()[-1]


def test_no_file_imports_a_test_module_or_a_conftest():
    importing = re.compile(r"^\s*(from|import) tests\b.*\b(test_\w+|conftest)\b", re.MULTILINE)
    files = list((ROOT / "tests").rglob("*.py"))
    assert files
    assert [path for path in files if importing.search(path.read_text())] == []
