"""A plugin that fails a skipped test in CI, so that a missing program can't hide tests."""

import os

import pytest

NOT_ROOT = "only root can act as another user"
# .ci/run runs these tests in a second environment, which has the extra.
NO_BESIDE_EXTRA = "needs the test-beside extra"
ALLOWED_IN_CI = {NOT_ROOT, NO_BESIDE_EXTRA}


def fail_if_skipped(report):
    if not os.environ.get("CI") or not report.skipped or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[-1].removeprefix("Skipped: ")
    if reason not in ALLOWED_IN_CI:
        report.outcome = "failed"
        report.longrepr = (
            f"Skipped in CI: {reason}. Install what the test needs, "
            "or add the reason to tests/support/skips.py."
        )


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_skipped((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_skipped((yield).get_result())
